"""Tunes and trains an RBF machine on scaled rows, within a time limit."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from widemargin.data.arrays import Floats, Indices, Matrix
from widemargin.kernels.kernel import Kernel
from widemargin.learners.calibration import calibrate
from widemargin.learners.classifier import LabelledRows, Loss, train_classifier
from widemargin.learners.cross_validation import stratified_splits
from widemargin.learners.means import Means
from widemargin.learners.single import train_single
from widemargin.learners.trainer import Trainer
from widemargin.models.history import Attempt
from widemargin.models.probabilities import Calibration
from widemargin.progress import Progress, part_of
from widemargin.solvers.dual import SolverOptions
from widemargin.solvers.formulations import epsilon_tube
from widemargin.training.bench import Bench, Family
from widemargin.training.criteria import CrossValidation, TubeFolds
from widemargin.training.grid import Setting
from widemargin.training.learner import (
    Learner,
    Sample,
    Settings,
    Trained,
    Tuning,
    folds_to_calibrate,
)
from widemargin.training.tuning import FOLDS, Tuned, deadlines, loosened, make_grid, tune

_CACHE_MEGABYTES = 1000

# On targets of variance 1. Where the model turns out far more exact, the tube is narrowed to suit.
_FIRST_EPSILON = 0.1
_LEAST_EPSILON = 0.01


@dataclass(frozen=True)
class Svm(Learner):
    """A learner whose scores are an SVM's, so that its search and its folds can share work."""

    def tune(self, sample: Sample, means: Means) -> Tuning:
        """Return the C and gamma that do best in cross-validation."""
        bench = Bench(Family(Kernel("rbf")), sample.points, sample.data, _options(means))
        rng = np.random.default_rng([means.seed, 1])
        tuned = tune(
            bench,
            make_grid(bench.family, bench.points),
            CrossValidation(stratified_splits(sample.data, FOLDS, rng, sample.groups)),
            rng,
            groups=sample.groups,
            deadline=means.deadline,
            progress=means.progress,
        )
        return _tuning(tuned)

    def calibrate(self, sample: Sample, settings: Settings, means: Means) -> Calibration:
        """Return a sigmoid for each pair of classes, fitted on the folds of the search."""
        rng, folds = np.random.default_rng([means.seed, 1]), np.zeros(len(sample), np.intp)
        splits = stratified_splits(sample.data, FOLDS, rng, sample.groups)
        for fold, (_, held) in enumerate(splits):
            folds[held] = fold
        options = loosened(replace(_options(means), deadline=means.deadline))
        return calibrate(
            Trainer(Kernel("rbf", settings["gamma"]), sample.points, options),
            sample.data,
            Loss("hinge", settings["C"]),
            lambda pair: folds[pair.rows],
            folds_used=min(folds_to_calibrate(sample.data), len(splits)),
            progress=means.progress,
        )


def fit_svm(sample: Sample, settings: Settings, means: Means) -> Trained:
    """Return the classifier with these settings."""
    options = replace(_options(means), deadline=means.deadline)
    trainer = Trainer(Kernel("rbf", settings["gamma"]), sample.points, options)
    model = train_classifier(
        trainer, sample.data, Loss("hinge", settings["C"]), progress=means.progress
    )
    return Trained(model.scorer, "vote", model.shortfalls[:1])


def fit_regressor(
    points: Matrix, targets: Floats, groups: Indices | None, time_limit: float | None, means: Means
) -> tuple[Trained, Tuning]:
    """Return the tuned epsilon-SVR, which answers in the targets' own units."""
    deadline, time_left = deadlines(time_limit)
    rows, centre, spread = np.arange(len(targets)), targets.mean(), float(targets.std()) or 1.0
    standard, data = (targets - centre) / spread, LabelledRows.unweighted(0 * rows, ["all"])
    bench = Bench(Family(Kernel("rbf")), points, data, _options(means))
    rng = np.random.default_rng([means.seed, 1])
    grid = make_grid(bench.family, bench.points)
    splits = stratified_splits(data, FOLDS, rng, groups)

    def search(epsilon: float, start: Setting | None, progress: Progress | None) -> Tuned:
        criterion = TubeFolds(splits, standard, epsilon)
        return tune(
            bench,
            grid,
            criterion,
            rng,
            groups=groups,
            start=start,
            deadline=deadline,
            progress=progress,
        )

    epsilon, tuned = _FIRST_EPSILON, search(_FIRST_EPSILON, None, part_of(means.progress, 0, 0.7))
    score = tuned.search.mean(tuned.best)
    if 1 - score < epsilon**2:
        narrow = max(math.sqrt(1 - score) / 3, _LEAST_EPSILON)
        closer = search(narrow, tuned.best, part_of(means.progress, 0.7, 0.25))
        if not closer.search.cut_short and closer.search.mean(closer.best) > score:
            epsilon, tuned = narrow, closer

    options = replace(_options(means), deadline=time.monotonic() + time_left())
    trainer = Trainer(bench.family.kernel_at(tuned.best.gamma), bench.points, options)
    problem = epsilon_tube(rows, standard, np.ones(len(rows)), tuned.best.C, epsilon)
    model = train_single(trainer, problem, progress=part_of(means.progress, 0.95, 0.05))
    scorer = replace(
        model.scorer,
        coefficients=replace(model.coefficients, data=spread * model.coefficients.data),
        intercepts=spread * model.scorer.intercepts + centre,
    )
    tuning = _tuning(tuned)
    tuning.settings["epsilon"] = epsilon * spread
    return Trained(scorer, "vote", model.shortfalls[:1]), tuning


def _options(means: Means) -> SolverOptions:
    return SolverOptions(cache_size=_CACHE_MEGABYTES, threads=means.threads)


def _tuning(tuned: Tuned) -> Tuning:
    attempts = tuple(
        Attempt(setting._asdict(), tuned.search.mean(setting, trials), len(trials))
        for setting, trials in tuned.search.trials.items()
        if trials
    )
    return Tuning(tuned.best._asdict(), attempts, tuned.cautions)
