"""The main job: seal some rows, learn everything from the others, then measure."""

import time
from dataclasses import dataclass, replace

import numpy as np

from widemargin.certificates import assumptions
from widemargin.certificates.certificate import Certificate
from widemargin.certificates.request import Request
from widemargin.certificates.seal import explaining_the_seal, split_groups, split_rows
from widemargin.data.dataset import Dataset
from widemargin.data.row_hashes import hash_rows
from widemargin.data.scaling import Scaler
from widemargin.errors import InputError
from widemargin.kernels.kernel import Kernel
from widemargin.learners.classifier import LabelledRows, Loss, train_classifier
from widemargin.learners.cross_validation import stratified_splits
from widemargin.learners.trainer import Trainer
from widemargin.models.model import Model
from widemargin.progress import Progress, part_of
from widemargin.solvers.dual import SolverOptions
from widemargin.training.bench import Bench, Family
from widemargin.training.criteria import CrossValidation
from widemargin.training.grid import Setting
from widemargin.training.measure import measure
from widemargin.training.tuning import FOLDS, deadlines, make_grid, tune

_LEAST_ROWS = 10
_MOST_CLASSES = 1000
_CACHE_MEGABYTES = 1000


@dataclass(frozen=True)
class Learnt:
    """A model, and how it came about."""

    model: Model
    setting: Setting
    settings_tried: int
    rows: int
    cautions: tuple[str, ...]


def train_certified(
    data: Dataset,
    request: Request,
    *,
    seed: int,
    threads: int,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> tuple[Learnt, Certificate]:
    """Return the model trained on the unsealed rows. Refitting it would void its certificate."""
    grouped = data.groups is not None
    units = len(data) if data.groups is None else int(data.groups.max()) + 1
    if units < _LEAST_ROWS:
        raise InputError(
            f"There are {units} {'groups' if grouped else 'rows'}. Training and certifying need "
            f"at least {_LEAST_ROWS}."
        )
    work, sealed = map(
        data.take,
        split_rows(len(data), seed) if data.groups is None else split_groups(data.groups, seed),
    )
    classes = np.unique(work.labels).tolist()
    _require_classes(classes, work)
    if request.max_miss_rate is not None:
        request.positive_class(classes)  # a misspelt label should not cost a whole search

    learnt = _learn(
        work,
        classes,
        seed,
        SolverOptions(cache_size=_CACHE_MEGABYTES, threads=threads),
        time_limit,
        progress,
    )
    with explaining_the_seal(grouped=grouped):
        model, certificate = measure(learnt.model, sealed, request, threads)
    repeats = (
        []
        if grouped
        else assumptions.repeated_rows(hash_rows(sealed.features), learnt.model.known_rows)
    )
    return replace(learnt, model=model), replace(
        certificate,
        evidence={**certificate.evidence, "seed": seed},
        assumptions=(*certificate.assumptions, assumptions.NO_EARLIER_LOOK),
        cautions=tuple(repeats),
    )


def _learn(
    work: Dataset,
    classes: list[str],
    seed: int,
    options: SolverOptions,
    time_limit: float | None,
    progress: Progress | None,
) -> Learnt:
    deadline, time_left = deadlines(time_limit)
    scaler = Scaler.fit(work.features)
    if len(scaler.columns) == 0:
        raise InputError("No feature varies among the rows left for training.")
    data = LabelledRows.unweighted(np.searchsorted(classes, work.labels), classes)
    bench = Bench(Family(Kernel("rbf")), scaler.transform(work.features), data, options)
    rng = np.random.default_rng([seed, 1])
    tuned = tune(
        bench,
        make_grid(bench.family, bench.points),
        CrossValidation(stratified_splits(data, FOLDS, rng, work.groups)),
        rng,
        groups=work.groups,
        deadline=deadline,
        progress=part_of(progress, 0, 0.95),
    )
    options = replace(options, deadline=time.monotonic() + time_left())
    trainer = Trainer(bench.family.kernel_at(tuned.best.gamma), bench.points, options)
    fitted = train_classifier(
        trainer, data, Loss("hinge", tuned.best.C), progress=part_of(progress, 0.95, 0.05)
    )
    model = Model(
        work.schema, scaler, fitted.scorer, tuple(classes), np.unique(hash_rows(work.features))
    )
    tried = sum(map(bool, tuned.search.trials.values()))
    return Learnt(model, tuned.best, tried, len(work), (*tuned.cautions, *fitted.shortfalls[:1]))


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
