"""Chooses C and gamma for an RBF machine by cross-validation."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from widemargin.data.arrays import Matrix, squared_norms
from widemargin.kernels.kernel import Kernel
from widemargin.learners.classifier import LabelledRows, Loss, train_classifier
from widemargin.learners.cross_validation import stratified_folds
from widemargin.learners.trainer import Trainer
from widemargin.progress import Progress
from widemargin.solvers.dual import SolverOptions

FOLDS = 5
_CS = (0.1, 1.0, 10.0, 100.0)
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # over the total variance
_MOST_ROWS = 6000


@dataclass(frozen=True)
class Choice:
    """The best setting. Its `error` is an estimate, flattered by having been picked."""

    C: float
    gamma: float
    error: float
    candidates: int


def tune(
    points: Matrix,
    data: LabelledRows,
    options: SolverOptions,
    rng: np.random.Generator,
    progress: Progress | None,
) -> Choice:
    """Return the setting with the fewest errors, on a sample if there are many rows."""
    variance = squared_norms(points).mean() - np.square(points.mean(axis=0)).sum()
    if len(data.labels) > _MOST_ROWS:
        sample = stratified_folds(data, -(-len(data.labels) // _MOST_ROWS), rng) == 0
        sample[[rows[0] for rows in data.members]] = True
        points = points[np.flatnonzero(sample)]
        data = replace(data, labels=data.labels[sample], weights=data.weights[sample])
    folds = stratified_folds(data, FOLDS, rng)
    settings = list(product(_CS, (float(factor / variance) for factor in _GAMMA_FACTORS)))
    errors = []
    for C, gamma in settings:
        trainer = Trainer(Kernel("rbf", gamma), points, options)
        errors.append(sum(_errors(trainer, data, C, folds == fold) for fold in range(FOLDS)))
        if progress is not None:
            progress(len(errors) / len(settings))
    return Choice(*settings[int(np.argmin(errors))], min(errors) / len(folds), len(settings))


def _errors(
    trainer: Trainer, data: LabelledRows, C: float, held: np.typing.NDArray[np.bool_]
) -> int:
    rest = replace(data, weights=data.weights * ~held)
    if rest.present.sum() < 2:
        return int(held.sum())
    scorer = train_classifier(trainer, rest, Loss("hinge", C)).scorer
    winners = scorer.winners(
        trainer.points[np.flatnonzero(held)], len(data.names), trainer.options.threads
    )
    return int((winners != data.labels[held]).sum())
