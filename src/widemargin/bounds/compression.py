"""The error of a model that a few of its training rows determine."""

import math

from scipy.special import betainc, betaln

from widemargin.bounds.tails import require_count, upper_root


def compression_limit(kept: int, rows: int, *, delta: float) -> float:
    """Return a limit on the chance that a new row would change a compression of `kept` rows.

    It holds with probability 1 - `delta` for any compression with *preference*: deleting rows that
    were not kept leaves the kept ones as they were (Campi and Garatti, JMLR 2023). It is the root
    in (k/n, 1) of delta · P(Bin(n, ε) > k) = ε · n · P(Bin(n, ε) = k).

    Examples
    --------
    >>> round(compression_limit(10, 1000, delta=0.05), 6)
    0.021663
    """
    require_count(kept, rows, delta)
    if kept == rows:
        return 1.0
    log_choose = -math.log1p(rows) - float(betaln(kept + 1, rows - kept + 1))

    def is_beyond(rate: float) -> bool:
        log_mass = log_choose + kept * math.log(rate) + (rows - kept) * math.log1p(-rate)
        above = float(betainc(kept + 1, rows - kept, rate))
        return above > 0 and math.log(delta) + math.log(above) > math.log(rate * rows) + log_mass

    return upper_root(is_beyond, kept / rows)
