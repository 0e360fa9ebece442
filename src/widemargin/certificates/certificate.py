"""The statement that comes with a model."""

import math
from dataclasses import dataclass

from widemargin.bounds.tails import binomial_upper_limit

ASSUMPTION = (
    "The rows were drawn independently from the same source as the rows that the model will meet, "
    "and the sealed ones played no part in preparing the data or choosing the model."
)


@dataclass(frozen=True)
class Certificate:
    """With probability at least 1 - `delta` over the data, the true error is at most `bound`."""

    bound: float
    delta: float
    method: str
    errors: int
    rows: int
    seed: int
    rows_digest: str
    model_digest: str
    assumption: str = ASSUMPTION

    @classmethod
    def from_holdout(
        cls, errors: int, rows: int, *, delta: float, seed: int, rows_digest: str, model_digest: str
    ) -> "Certificate":
        """Return the exact binomial bound for this many errors on sealed rows."""
        bound = binomial_upper_limit(errors, rows, delta=delta)
        return cls(bound, delta, "holdout", errors, rows, seed, rows_digest, model_digest)

    def __str__(self) -> str:
        return (
            f"With {1 - self.delta:.0%} confidence, the true error is at most "
            f"{math.ceil(self.bound * 1000) / 10:.1f}%.\n"
            f"The model got {self.errors:,} of {self.rows:,} sealed rows wrong "
            f"({self.errors / self.rows:.1%}).\nThis assumes: {self.assumption}"
        )
