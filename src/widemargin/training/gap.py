"""Fits a gap-tolerant classifier: a slab for each pair of classes, and one ball."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.bounds.gap import gap_capacity
from widemargin.capacity.ball import Ball, ball_around
from widemargin.data.arrays import Floats, Matrix
from widemargin.kernels.kernel import Kernel
from widemargin.learners.classifier import LabelledRows, Loss, train_classifier
from widemargin.learners.means import Means
from widemargin.learners.trainer import Trainer
from widemargin.models.expansion import Expansion
from widemargin.solvers.dual import SolverOptions


class Gap(NamedTuple):
    """The machines, the ball, and each pair's full width and capacity."""

    scorer: Expansion
    ball: Ball
    widths: Floats
    capacities: Floats
    shortfalls: tuple[str, ...]


def fit_gap(
    points: Matrix, data: LabelledRows, kernel: Kernel, C: float, means: Means, tol: float = 1e-3
) -> Gap:
    """Return the classifier, with the SVM's margin for its slab."""
    options = SolverOptions(tol=tol, deadline=means.deadline, threads=means.threads)
    model = train_classifier(
        Trainer(kernel, points, options),
        data,
        Loss("hinge", C),
        progress=means.part(0, 0.7).progress,
    )
    ball = ball_around(
        points, kernel, replace(options, tol=tol / 1000), means.part(0.7, 0.3).progress
    )
    with np.errstate(divide="ignore"):
        widths = 2 / np.sqrt(model.scorer.squared_norms(means.threads).clip(min=0))
    dimensions = int(min(kernel.dimension_limit(points.shape[1]) - 1, 2**53))
    capacities = [
        gap_capacity(2 * ball.radius, width, max(dimensions, 1)) if ball.radius / width > 0 else 1
        for width in widths.tolist()
    ]
    return Gap(model.scorer, ball, widths, np.array(capacities), model.shortfalls[:1])
