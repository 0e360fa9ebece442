"""Fits a `LinearSVC` to rows in pieces."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sklearn.exceptions import ConvergenceWarning

from widemargin.data.arrays import Floats
from widemargin.data.pieces import Pieces
from widemargin.errors import ParameterError
from widemargin.learners.classifier import balancing
from widemargin.learners.streamed import train_streamed_linear
from widemargin.progress import Progress
from widemargin.solvers.streamed import StreamOptions

if TYPE_CHECKING:
    from widemargin.estimators.linear import LinearSVC


def learn_linear_in_pieces(
    model: LinearSVC, pieces: Pieces, class_weights: Floats, progress: Progress | None
) -> list[Warning]:
    """Set the attributes that a fit in memory sets, and return any warnings."""
    if model.multi_class != "ovr":
        raise ParameterError(
            f"multi_class={model.multi_class!r} needs all the rows in memory. On a Dask array or "
            "frame, use multi_class='ovr'."
        )
    objective, options = model._objective(model.penalty), model._options()
    if model.class_weight == "balanced":  # by weight, as in scikit-learn's LinearSVC
        class_weights = balancing(pieces.census.weights.sum(axis=0))
    fit = train_streamed_linear(
        pieces,
        float(model.C),
        StreamOptions(options.tol, max(options.max_iter, 1), options.deadline, options.threads),
        loss="hinge" if model.loss == "hinge" else "squared_hinge",
        penalty="l1" if objective.l1 else "l2",
        class_weights=class_weights,
        intercept_scaling=objective.constant,
        progress=progress,
    )
    model._scorer, model.n_iter_ = fit.scorer, fit.solution.rounds
    model.objective_, model.duality_gap_ = fit.objective, fit.gap
    return [] if fit.shortfall is None else [ConvergenceWarning(fit.shortfall)]
