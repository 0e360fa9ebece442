"""The minimum enclosing ball."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from widemargin.bounds.inputs import BELOW_ONE
from widemargin.capacity.inputs import LINEAR, read_kernel, read_matrix
from widemargin.data.arrays import Floats, Matrix, in_layout_of
from widemargin.errors import InputError
from widemargin.kernels.kernel import Kernel
from widemargin.learners.ball import least_ball
from widemargin.models.expansion import Expansion
from widemargin.native.threads import thread_count
from widemargin.progress import Progress
from widemargin.solvers.dual import SolverOptions


@dataclass(frozen=True)
class Ball:
    """The ball of this `radius` about Σ weights_i φ(x_i). It holds all the points given."""

    radius: float
    weights: Floats = field(repr=False)
    _centre: Expansion = field(repr=False)
    _squared_norm: float = field(repr=False)
    _origin: Floats | None = field(repr=False)

    def distances(self, points: Any) -> Floats:
        """Return each point's distance from the centre, in the kernel's space."""
        rows = read_matrix(points)
        if rows.shape[1] != (width := self._centre.vectors.shape[1]):
            raise InputError(f"The points have {rows.shape[1]} features, but the ball has {width}.")
        rows = rows if self._origin is None else in_layout_of(self._origin, rows) - self._origin
        products = self._centre.scores(rows, thread_count(None)).ravel()
        squares = self._centre.kernel.diagonal(rows) - 2 * products + self._squared_norm
        return np.sqrt(np.maximum(squares, 0))


def enclosing_ball(points: Any, kernel: Kernel = LINEAR, *, tol: float = 1e-9) -> Ball:
    """Return the least ball around the points, in the kernel's space.

    The radius is measured, to the farthest point. Its square exceeds the least by about `tol` times
    the largest K(x, x) at most.

    Examples
    --------
    >>> round(enclosing_ball(np.eye(4)).radius ** 2, 6)
    0.75
    """
    options = SolverOptions(tol=BELOW_ONE.read("tol", tol), threads=thread_count(None))
    return ball_around(read_matrix(points), read_kernel(kernel), options)


def ball_around(
    points: Matrix, kernel: Kernel, options: SolverOptions, progress: Progress | None = None
) -> Ball:
    """As `enclosing_ball`, for arguments that have been checked."""
    rows, _ = _near_origin(points, kernel)
    kernel.require_no_overflow(rows)
    weights, _ = least_ball(
        kernel, rows, np.arange(rows.shape[0]), kernel.diagonal(rows), options, progress
    )
    ball = ball_about(points, weights, kernel)
    return replace(ball, radius=float(ball.distances(points).max()))


def ball_about(points: Matrix, weights: Floats, kernel: Kernel) -> Ball:
    """Return the ball of radius 0 at the weighted sum of the points."""
    used = np.flatnonzero(weights)
    rows, origin = _near_origin(points[used], kernel)
    centre = Expansion.dense(kernel, rows, weights[None, used], np.zeros(1))
    return Ball(0.0, weights, centre, float(centre.squared_norms(thread_count(None))[0]), origin)


def _near_origin(points: Matrix, kernel: Kernel) -> tuple[Matrix, Floats | None]:
    """Far from the origin, a linear kernel's squared distances would cancel."""
    if kernel.name != "linear" or not isinstance(points, np.ndarray):
        return points, None
    origin = points[0].astype(np.float64)
    return points - origin, origin
