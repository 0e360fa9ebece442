"""One hold-out certificate from those of several parts of the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from widemargin.bounds.tails import binomial_upper_limit
from widemargin.certificates import assumptions
from widemargin.certificates.certificate import Certificate, ClassBound
from widemargin.certificates.holdout import mixture_bound
from widemargin.certificates.request import Request
from widemargin.data.digest import digest


def pooled(parts: Sequence[Certificate], request: Request) -> Certificate:
    """Return the certificate of all the parts' rows, from their counts and not their bounds."""
    errors: Counter[Any] = Counter()
    rows: Counter[Any] = Counter()
    for entry in (entry for part in parts for entry in part.per_class):
        errors[entry.label] += entry.errors
        rows[entry.label] += entry.rows
    delta = request.own_delta
    whole = replace(
        parts[0],
        bound=binomial_upper_limit(errors.total(), rows.total(), delta=delta),
        delta=float(request.delta),
        evidence={
            "errors": errors.total(),
            "rows": rows.total(),
            "own_delta": delta,
            "rows_digest": digest([part.evidence["rows_digest"] for part in parts], {}),
        },
        majority_error=1 - max(rows.values()) / rows.total(),
        per_class=tuple(
            ClassBound(name, k, m, binomial_upper_limit(k, m, delta=delta / len(rows)))
            for (name, m), k in zip(rows.items(), errors.values(), strict=True)
        ),
        cautions=(),
    )
    if request.priors is None:
        return whole
    bound, shares = mixture_bound(whole.per_class, request.priors)
    return replace(
        whole,
        bound=bound,
        evidence={**whole.evidence, "priors": shares},
        assumptions=(assumptions.SAME_SOURCE_BY_CLASS, *whole.assumptions[1:]),
        majority_error=1 - float(max(request.priors.values())),
    )
