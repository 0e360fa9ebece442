"""Scores that are linear in a row's features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Floats, Matrix
from widemargin.models.overflow import require_finite
from widemargin.native import _core
from widemargin.native.arrays import as_points, contiguous


@dataclass(frozen=True)
class Hyperplane:
    """The outputs f(x) = weights @ x + intercepts.

    A row's outputs do not depend on the other rows or on the thread count.
    """

    weights: Floats  # outputs by features
    intercepts: Floats

    @property
    def outputs(self) -> int:
        """The number of scores for each row."""
        return len(self.intercepts)

    def scores(self, rows: Matrix, threads: int) -> Floats:
        """Return the outputs, rows by outputs, computed in float64."""
        weights, intercepts = (contiguous(x, np.float64) for x in (self.weights, self.intercepts))
        scores = np.empty((rows.shape[0], self.outputs))
        _core.linear_scores(weights.ravel(), intercepts, as_points(rows), threads, scores.ravel())
        return require_finite(scores)

    def facts(self) -> dict[str, Any]:
        """Return what a file says of it, beyond its arrays."""
        return {"scorer": "hyperplane"}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return its arrays, by their names in a file."""
        return {"weights": self.weights, "intercepts": self.intercepts}
