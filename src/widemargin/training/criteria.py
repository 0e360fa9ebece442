"""Ways to score a setting. Higher is better in all of them."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from widemargin.bounds.compression import compression_limit
from widemargin.certificates.geometry import count_support
from widemargin.data.arrays import Indices, Mask
from widemargin.learners.assembly import SupportModel
from widemargin.learners.classifier import LabelledRows
from widemargin.learners.trainer import Trainer
from widemargin.progress import Progress
from widemargin.training.bench import Bench
from widemargin.training.leave_one_out import radius_margin, span_error, squared_radius

Split: TypeAlias = tuple[Indices, Indices]


class Verdict(NamedTuple):
    """A model's score and, if that is an accuracy, the rows that it gets wrong."""

    score: float
    wrong: Mask | None = None


@dataclass(frozen=True)
class Trial:
    """The outcome of one setting on one part of the data."""

    scores: Mapping[str, float]
    fit_seconds: float
    score_seconds: float
    converged: bool
    wrong: Mask | None = None  # by row, where the score is an accuracy


class Criterion(Protocol):
    """Scores settings on each of several parts of the data, such as folds."""

    @property
    def parts(self) -> int:
        """How many parts there are."""

    def judge(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        Cs: Sequence[float],
        part: int,
        pulse: Progress,
    ) -> list[Trial]:
        """Return a trial for each of the ascending Cs. `pulse` must be called now and then."""


class FromPath(ABC):
    """A criterion that trains once along C, and then looks at each model."""

    parts = 1

    def judge(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        Cs: Sequence[float],
        part: int,
        pulse: Progress,
    ) -> list[Trial]:
        """Return a trial for each of the ascending Cs."""
        began, data = time.perf_counter(), self._training_rows(bench, part)
        if data.present.sum() < 2:  # a fold so lopsided that it has nothing to learn
            return [Trial({"score": 0.0}, 0, 0, True)] * len(Cs)
        models = bench.path(trainer, data, Cs, pulse)
        trained = time.perf_counter()
        scores = self._scores(
            bench, trainer, gamma, dict(zip(Cs, models, strict=True)), part, pulse
        )
        seconds = ((trained - began) / len(Cs), (time.perf_counter() - trained) / len(Cs))
        return [
            Trial({"score": s.score}, *seconds, not m.shortfalls, s.wrong)
            for s, m in zip(scores, models, strict=True)
        ]

    def _training_rows(self, bench: Bench, part: int) -> LabelledRows:
        return bench.data

    @abstractmethod
    def _scores(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        models: Mapping[float, SupportModel],
        part: int,
        pulse: Progress,
    ) -> list[Verdict]:
        """Return the score of each model, which is keyed by its C."""


class CrossValidation(FromPath):
    """Accuracy on held-out rows, counted by their weights."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self.splits, self.parts = splits, len(splits)

    def _training_rows(self, bench: Bench, part: int) -> LabelledRows:
        return bench.only(self.splits[part][0])

    def _scores(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        models: Mapping[float, SupportModel],
        part: int,
        pulse: Progress,
    ) -> list[Verdict]:
        test, classes = self.splits[part][1], len(bench.data.names)
        rows, labels, weights = (
            trainer.points[test],
            bench.data.labels[test],
            bench.data.weights[test],
        )
        if not weights.any():
            return [Verdict(0.0)] * len(models)
        winners = (
            model.scorer.winners(rows, classes, trainer.options.threads)
            for model in models.values()
        )
        return [
            Verdict(float(np.average(w == labels, weights=weights)), w != labels) for w in winners
        ]


class Span(FromPath):
    """One less the span estimate of the leave-one-out error.

    Where the free support vectors are too many to factorise, `fallback` scores the setting.
    """

    def __init__(self, fallback: CrossValidation) -> None:
        self.fallback = fallback

    def _scores(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        models: Mapping[float, SupportModel],
        part: int,
        pulse: Progress,
    ) -> list[Verdict]:
        scores = {}
        for C, model in models.items():
            pulse(0)
            if (error := span_error(bench, gamma, C, model, trainer)) is not None:
                scores[C] = 1 - error
        if rest := [C for C in models if C not in scores]:
            folds = [
                self.fallback.judge(bench, trainer, gamma, rest, k, pulse)
                for k in range(self.fallback.parts)
            ]
            for C, trials in zip(rest, zip(*folds, strict=True), strict=True):
                scores[C] = float(np.mean([trial.scores["score"] for trial in trials]))
        return [Verdict(scores[C]) for C in models]


class RadiusMargin(FromPath):
    """Minus the radius-margin quantity per row. It ranks settings, and is not an error rate."""

    def _scores(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        models: Mapping[float, SupportModel],
        part: int,
        pulse: Progress,
    ) -> list[Verdict]:
        radius = squared_radius(bench, gamma, trainer, pulse)
        return [
            Verdict(-radius_margin(bench, C, model, radius, trainer)) for C, model in models.items()
        ]


class LeastBound(FromPath):
    """One less the support-vector bound, at a `delta` that is already each setting's share."""

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def _scores(
        self,
        bench: Bench,
        trainer: Trainer,
        gamma: float,
        models: Mapping[float, SupportModel],
        part: int,
        pulse: Progress,
    ) -> list[Verdict]:
        data, scores = bench.data, []
        for C, model in models.items():
            pulse(0)
            count = count_support(
                bench.points,
                data.labels,
                C * data.class_weights,
                model.support,
                model.coefficients,
                model.scorer,
                trainer.options.threads,
            )
            scores.append(
                Verdict(1 - compression_limit(count.rows, len(data.labels), delta=self.delta))
            )
        return scores
