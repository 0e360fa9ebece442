"""The main job: seal some rows, learn everything from the others, then measure."""

from dataclasses import dataclass

import numpy as np

from widemargin.certificates.certificate import Certificate
from widemargin.certificates.seal import split_rows
from widemargin.data.dataset import Dataset
from widemargin.data.digest import digest, matrix_arrays
from widemargin.data.scaling import Scaler
from widemargin.errors import InputError
from widemargin.kernels.kernel import Kernel
from widemargin.learners.classifier import LabelledRows, Loss, train_classifier
from widemargin.learners.trainer import Trainer
from widemargin.models.model import Model
from widemargin.progress import Progress, part_of
from widemargin.solvers.dual import SolverOptions
from widemargin.training.tuning import Choice, tune

_LEAST_ROWS = 10
_MOST_CLASSES = 1000


@dataclass(frozen=True)
class Outcome:
    """A certified model, and how it came about."""

    model: Model
    certificate: Certificate
    choice: Choice
    work_rows: int
    cautions: tuple[str, ...]


def train_certified(
    data: Dataset, *, seed: int, delta: float, threads: int, progress: Progress | None = None
) -> Outcome:
    """Return the model trained on the unsealed rows. Refitting it would void its certificate."""
    if len(data) < _LEAST_ROWS:
        raise InputError(
            f"There are {len(data)} rows. Training and certifying need at least {_LEAST_ROWS}."
        )
    work, sealed = map(data.take, split_rows(len(data), seed))
    model, choice, cautions = _learn(work, seed, SolverOptions(threads=threads), progress)
    certificate = Certificate.from_holdout(
        int((model.predict(sealed.features, threads) != sealed.labels).sum()),
        len(sealed),
        delta=delta,
        seed=seed,
        rows_digest=digest(sealed.labels.tolist(), matrix_arrays("features", sealed.features)),
        model_digest=model.digest(),
    )
    return Outcome(model, certificate, choice, len(work), cautions)


def _learn(
    work: Dataset, seed: int, options: SolverOptions, progress: Progress | None
) -> tuple[Model, Choice, tuple[str, ...]]:
    classes, labels = np.unique(work.labels, return_inverse=True)
    _require_classes(classes.tolist(), work)
    scaler = Scaler.fit(work.features)
    if len(scaler.columns) == 0:
        raise InputError("No feature varies among the rows left for training.")
    points = scaler.transform(work.features)
    data = LabelledRows.unweighted(labels, classes.tolist())
    choice = tune(
        points, data, options, np.random.default_rng([seed, 1]), part_of(progress, 0, 0.9)
    )
    trainer = Trainer(Kernel("rbf", choice.gamma), points, options)
    fitted = train_classifier(
        trainer, data, Loss("hinge", choice.C), progress=part_of(progress, 0.9, 0.1)
    )
    model = Model(work.schema, scaler, fitted.scorer, tuple(classes.tolist()))
    return model, choice, fitted.shortfalls


def _require_classes(classes: list[str], work: Dataset) -> None:
    label = "The label" if work.schema is None else f"The label, column {work.schema.target!r},"
    if len(classes) < 2:
        raise InputError(
            f"{label} is {classes[0]!r} in all {len(work):,} rows left for training. "
            "Two classes are needed."
        )
    if len(classes) > min(_MOST_CLASSES, max(len(work) // 3, 10)):
        raise InputError(
            f"{label} takes {len(classes):,} values in {len(work):,} training rows: too many "
            "for classes. Name another column with --target, or use widemargin.SVR for a quantity."
        )
