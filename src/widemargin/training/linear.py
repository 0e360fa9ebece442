"""Chooses a linear classifier's C by cross-validation along a warm-started path."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.data.arrays import Indices, Matrix, row_chunks, squared_norms
from widemargin.learners.classifier import LabelledRows
from widemargin.learners.linear import one_vs_rest_paths
from widemargin.models.hyperplane import Hyperplane
from widemargin.models.outputs import largest
from widemargin.progress import Progress
from widemargin.solvers.dual import SolverOptions, Stop
from widemargin.solvers.linear import LinearObjective

# For rows of length 1. Scaling the rows by s has the effect of scaling C by s².
_UNIT_CS = 4.0 ** np.arange(-3, 5)
_SEARCH_TOL = 1e-3
_SAMPLE_ROWS = 1000


class TunedLinear(NamedTuple):
    """The smallest of the best values of C, and each value's mean accuracy."""

    C: float
    accuracies: dict[float, float]
    cut_short: bool


def tune_linear(
    points: Matrix,
    data: LabelledRows,
    splits: Sequence[tuple[Indices, Indices]],
    *,
    threads: int,
    deadline: float = math.inf,
    progress: Progress | None = None,
) -> TunedLinear:
    """Tune the default `LinearObjective`, one-vs-rest, on the splits' training and held-out rows.

    A deadline drops the folds that it leaves unfinished or, if that is all, the larger values of C.
    If nothing could be tried, C is the middle of the range and there are no accuracies.
    """
    Cs = _candidates(points)
    folds = [(_only(data, train), held) for train, held in splits if data.weights[held].any()]
    folds = [(rest, held) for rest, held in folds if rest.present.sum() > 1]
    options = SolverOptions(tol=_SEARCH_TOL, max_iter=1000, deadline=deadline, threads=threads)
    samples = [rest for rest, _ in folds]
    paths = one_vs_rest_paths(points, samples, LinearObjective(), Cs, options, progress)
    curves: list[list[float]] = []
    for (_, held), path in zip(folds, paths, strict=False):
        in_time = next((k for k, fit in enumerate(path) if fit.stop is Stop.TIME_LIMIT), len(path))
        if in_time == len(Cs) or not curves:
            scorers = [fit.scorer for fit in path[:in_time]]
            curves.append(_accuracies(scorers, points, data, held, threads))
        if in_time < len(Cs) or time.monotonic() > deadline:
            break
    accuracies = dict(zip(Cs, np.mean(curves, axis=0).tolist(), strict=False)) if curves else {}
    best = max(accuracies, key=accuracies.__getitem__, default=Cs[len(Cs) // 2])
    return TunedLinear(best, accuracies, sum(map(len, curves)) < len(folds) * len(Cs))


def _candidates(points: Matrix) -> list[float]:
    square = float(squared_norms(points[:: 1 + points.shape[0] // _SAMPLE_ROWS]).mean())
    return [C * 2.0 ** -round(math.log2(max(square, 1e-100))) for C in _UNIT_CS.tolist()]


def _only(data: LabelledRows, rows: Indices) -> LabelledRows:
    return replace(data, weights=data.weights * np.bincount(rows, minlength=len(data.weights)))


def _accuracies(
    scorers: Sequence[Hyperplane], points: Matrix, data: LabelledRows, held: Indices, threads: int
) -> list[float]:
    right = np.zeros(len(scorers))
    for chunk in row_chunks(len(held), points.size // points.shape[0] + len(data.names)):
        part = held[chunk]
        rows, labels, weights = points[part], data.labels[part], data.weights[part]
        right += [weights @ (largest(s.scores(rows, threads)) == labels) for s in scorers]
    return [float(total / data.weights[held].sum()) for total in right]
