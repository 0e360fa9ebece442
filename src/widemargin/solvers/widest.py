"""The hard-margin hyperplane, however thin the margin.

The dual solver's work grows as the margin shrinks, and at a tree's node that may be a millionth of
the data's size. The least-distance method is exact, and its work depends on the features instead.
"""

import numpy as np

from widemargin.data.arrays import Dense, Floats
from widemargin.solvers.least_distance import least_distance

_MOST_ROUNDS = 200


def widest_separator(points: Dense, distances: Floats) -> tuple[Floats, float]:
    """Return the unit normal and the bias that part the points as a known hyperplane does.

    `distances` are the points' signed distances from that one. If rounding defeats the search, or
    all are on one side, the result does not part them.
    """
    sides = [np.flatnonzero(distances > 0), np.flatnonzero(distances <= 0)]
    normal, count = np.zeros(points.shape[1]), min(2 * points.shape[1] + 2, *map(len, sides))
    if count == 0:
        return normal, 0.0
    origin = points[np.abs(distances).argmin()].astype(np.float64)
    centred = points - origin
    scale = float(np.abs(centred).max())
    # Without the bias, the aim is the shortest w with w·(above - below) ≥ 1 for every two points.
    differences, outputs = np.zeros((0, len(normal))), distances
    for _ in range(_MOST_ROUNDS):
        above, below = (
            rows[np.argsort(sign * outputs[rows])[:count]]
            for rows, sign in zip(sides, (1, -1), strict=True)
        )
        nearest = [centred[above] - centred[below[0]], centred[above[0]] - centred[below[1:]]]
        tight = differences[differences @ normal < 1 + 1e-6]
        differences = np.vstack([tight, *(part / scale for part in nearest)])
        before = np.linalg.norm(normal)
        normal = least_distance(differences, np.ones(len(differences)))
        outputs = centred @ normal / scale
        low, high = outputs[sides[1]].max(), outputs[sides[0]].min()
        if high - low > 1 - 1e-9 or np.linalg.norm(normal) <= before:
            break
    length = float(np.linalg.norm(normal)) or 1.0
    return normal / length, -float((low + high) / 2 * scale + origin @ normal) / length
