"""Confidence limits for a rate, from a count."""

from scipy.special import betaincc, betainccinv

from widemargin.errors import ParameterError

# Far more than the error of a computed tail, so that rounding never works in a claim's favour.
_SAFETY = 1 - 1e-10


def binomial_upper_limit(errors: int, trials: int, *, delta: float) -> float:
    """Return the highest error rate that the observed count leaves plausible.

    The true rate exceeds this limit with probability at most `delta`, provided that the trials
    are independent and played no part in choosing the model (Clopper and Pearson, 1934).

    Examples
    --------
    >>> round(binomial_upper_limit(0, 100, delta=0.05), 4)
    0.0295
    """
    if not 0 < delta < 1:
        raise ParameterError(f"delta must lie strictly between 0 and 1, but is {delta}.")
    if not 0 <= errors <= trials:
        raise ParameterError(f"There cannot be {errors} errors in {trials} trials.")
    if errors == trials:
        return 1.0
    # Invert the upper tail directly: forming 1 - delta would round a tiny delta away.
    limit, step = float(betainccinv(errors + 1, trials - errors, delta)), 1e-12
    # The inverse is less accurate than the tail itself, which therefore has the last word.
    while limit < 1 and betaincc(errors + 1, trials - errors, limit) > delta * _SAFETY:
        limit, step = limit * (1 + step), 1.1 * step
    return min(limit, 1.0)
