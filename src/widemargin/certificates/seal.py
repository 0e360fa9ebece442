"""Sets rows aside before anything is learnt."""

import numpy as np

from widemargin.data.arrays import Indices


def seal_size(rows: int) -> int:
    """Return 30% of up to 2,000 rows, 20% of 3,000 or more, and at most 20,000.

    Between those shares the certificate hardly changes; beyond the cap it gains under half a point.
    """
    return min(20_000, max(-(-rows // 5), min(-(-3 * rows // 10), 600)))


def split_rows(rows: int, seed: int) -> tuple[Indices, Indices]:
    """Return the rows to work with and the rows to seal.

    The draw ignores the data. Stratifying it would break the binomial law of the error count.
    """
    order = np.random.default_rng(seed).permutation(rows)
    return order[: rows - seal_size(rows)], order[rows - seal_size(rows) :]
