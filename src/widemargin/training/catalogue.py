"""Every learner as the command line runs it: on scaled rows, and with the RBF kernel if any."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from widemargin.data.pieces import ArrayPieces
from widemargin.kernels.kernel import Kernel
from widemargin.learners.bayes_point import BayesPoint
from widemargin.learners.boosting import Boosting, depth_for
from widemargin.learners.distinct import distinct
from widemargin.learners.doom import Doom
from widemargin.learners.gaussian_process import GaussianProcess
from widemargin.learners.linear import train_linear_classifier
from widemargin.learners.low_rank import DEFAULT_LANDMARKS, train_low_rank
from widemargin.learners.lp_machine import LpMachine
from widemargin.learners.means import OUT_OF_TIME, Means
from widemargin.learners.perceptron import Lesson, Perceptron
from widemargin.learners.perceptron_tree import TreeGrowth
from widemargin.models.history import Attempt
from widemargin.models.learner_names import LearnerName
from widemargin.solvers.dual import SolverOptions
from widemargin.solvers.linear import LinearObjective
from widemargin.solvers.streamed import StreamOptions
from widemargin.training.gap import fit_gap
from widemargin.training.grid import gamma_axis, gamma_unit
from widemargin.training.learner import (
    Dial,
    Learner,
    Sample,
    Settings,
    Trained,
    Tuning,
    search_cautions,
)
from widemargin.training.linear import tune_linear
from widemargin.training.svm import Svm, fit_svm
from widemargin.training.tuning import FOLDS

_PERCEPTRON_PASSES = 10


def _powers_of_four(low: int, high: int) -> list[float]:
    return [4.0**power for power in range(low, high + 1)]


def _kernel_dials(**others: Dial) -> Callable[[Sample], dict[str, Dial]]:
    def dials(sample: Sample) -> dict[str, Dial]:
        unit = gamma_unit("rbf", sample.points)
        return {**others, "gamma": Dial(gamma_axis(unit).reach, unit)}

    return dials


def _rbf(settings: Settings) -> Kernel:
    return Kernel("rbf", settings["gamma"])


def _low_rank(sample: Sample, settings: Settings, means: Means) -> Trained:
    pieces = ArrayPieces(
        sample.points, sample.data.labels, len(sample.data.names), threads=means.threads
    )
    options = StreamOptions(deadline=means.deadline, threads=means.threads)
    landmarks = int(settings.get("landmarks", DEFAULT_LANDMARKS))
    fit = train_low_rank(
        pieces,
        _rbf(settings),
        settings["C"],
        landmarks,
        options,
        seed=means.seed,
        progress=means.progress,
    )
    return Trained(fit.scorer, shortfalls=tuple(filter(None, [fit.shortfall])))


def _linear(sample: Sample, settings: Settings, means: Means) -> Trained:
    options = SolverOptions(tol=1e-4, max_iter=1000, deadline=means.deadline, threads=means.threads)
    fit = train_linear_classifier(
        sample.points, sample.data, LinearObjective(), settings["C"], options, means.progress
    )
    return Trained(fit.scorer, shortfalls=tuple(filter(None, [fit.shortfall])))


@dataclass(frozen=True)
class _Linear(Learner):
    def tune(self, sample: Sample, means: Means) -> Tuning:
        splits = sample.splits(FOLDS, np.random.default_rng([means.seed, 1]))
        C, accuracies, cut_short = tune_linear(
            sample.points,
            sample.data,
            splits,
            threads=means.threads,
            deadline=means.deadline,
            progress=means.progress,
        )
        attempts = tuple(Attempt({"C": C}, score, len(splits)) for C, score in accuracies.items())
        return Tuning({"C": C}, attempts, search_cautions(cut_short))


def _perceptron(sample: Sample, settings: Settings, means: Means) -> Trained:
    kernel, order = _rbf(settings), np.random.default_rng(means.seed).permutation(len(sample))
    lesson = Lesson(kernel, _PERCEPTRON_PASSES, settings["margin"])
    blank = Perceptron.blank(kernel, sample.points, len(sample.data.names))
    taught, run = blank.taught(lesson, sample.points, sample.data.labels, order, means)
    remark = f"It made {len(run.rows):,} mistakes in {run.epochs} passes, and is their average."
    return Trained(
        taught.scorer(averaged=True), shortfalls=(OUT_OF_TIME,) * (means.seconds < 0), remark=remark
    )


def _gap_tolerant(sample: Sample, settings: Settings, means: Means) -> Trained:
    gap = fit_gap(sample.points, sample.data, _rbf(settings), settings["C"], means)
    remark = (
        f"The ball's diameter is {2 * gap.ball.radius:.3g} and the narrowest slab's width is "
        f"{gap.widths.min():.3g}, so the capacity is {gap.capacities.max():,}."
    )
    return Trained(gap.scorer, "vote", gap.shortfalls, remark)


def _lp_machine(sample: Sample, settings: Settings, means: Means) -> Trained:
    found = LpMachine(_rbf(settings), settings["C"]).train(
        *distinct(sample.points, sample.data)[:2], means
    )
    return Trained(found.scorer, "vote", found.shortfalls)


def _boosting(settings: Settings) -> Boosting:
    return Boosting(depth=int(settings["max_depth"]), learning_rate=settings["learning_rate"])


def _boosting_dials(sample: Sample) -> dict[str, Dial]:
    depths = [1, 2, 3, 4, 6, 9, 13]
    start = min(depths, key=lambda depth: abs(depth - depth_for(sample.data) - 1))
    return {"max_depth": Dial(depths, start), "learning_rate": Dial([0.03, 0.1, 0.3, 1], 0.3)}


def _adaboost(sample: Sample, settings: Settings, means: Means) -> Trained:
    vote, rounds = _boosting(settings).trees(sample.points, sample.data, means)
    return Trained(vote, shortfalls=rounds.shortfalls)


def _doom(sample: Sample, settings: Settings, means: Means) -> Trained:
    found = Doom(_boosting(settings)).train(*distinct(sample.points, sample.data)[:2], means)
    remark = (
        f"At theta={found.theta:g} the margins cost {found.cost:.3g}, "
        f"against {found.first_cost:.3g} with AdaBoost's votes."
    )
    return Trained(found.vote, shortfalls=found.shortfalls, remark=remark)


@dataclass(frozen=True)
class _Doom(Learner):
    def tune(self, sample: Sample, means: Means) -> Tuning:
        """Its trees are AdaBoost's, and it chooses θ itself."""
        return LEARNERS["adaboost"].tune(sample, means)


def _perceptron_tree(sample: Sample, settings: Settings, means: Means) -> Trained:
    tree, shortfalls = TreeGrowth(band=settings["band"]).train(
        *distinct(sample.points, sample.data)[:2], means
    )
    return Trained(tree, shortfalls=shortfalls)


def _bayes_point(sample: Sample, settings: Settings, means: Means) -> Trained:
    centre = BayesPoint(_rbf(settings), settings["softness"]).train(
        *distinct(sample.points, sample.data)[:2], means
    )
    return Trained(centre.scorer, shortfalls=centre.shortfalls)


def _gaussian_process(sample: Sample, settings: Settings, means: Means) -> Trained:
    process = GaussianProcess(_rbf(settings), settings["noise"])
    scorer, shortfalls = process.mean(*distinct(sample.points, sample.data)[:2], means)
    return Trained(scorer, shortfalls=shortfalls)


LEARNERS: dict[LearnerName, Learner] = {
    "svm": Svm(fit_svm, tuning_rows=30_000),
    "low-rank": Learner(_low_rank, _kernel_dials(C=Dial(_powers_of_four(-4, 5), 1)), 20_000),
    "linear": _Linear(_linear, tuning_rows=200_000),
    "perceptron": Learner(_perceptron, _kernel_dials(margin=Dial([4, 1, 0], 1)), 6000),
    "gap-tolerant": Svm(_gap_tolerant, tuning_rows=30_000),
    "lp-machine": Learner(_lp_machine, _kernel_dials(C=Dial(_powers_of_four(-2, 3), 1)), 1500),
    "adaboost": Learner(_adaboost, _boosting_dials, 10_000),
    "doom": _Doom(_doom, tuning_rows=10_000),
    "perceptron-tree": Learner(_perceptron_tree, lambda sample: {"band": Dial([0, 0.1], 0)}),
    "bayes-point": Learner(
        _bayes_point, _kernel_dials(softness=Dial(_powers_of_four(-2, 2)[::-1], 1))
    ),
    "gaussian-process": Learner(
        _gaussian_process, _kernel_dials(noise=Dial(_powers_of_four(-4, 2)[::-1], 0.25))
    ),
}
