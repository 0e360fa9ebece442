"""Support vector classifiers: one machine for each pair of classes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from widemargin.data.arrays import Floats, Indices, Mask
from widemargin.errors import InputError, WidemarginWarning
from widemargin.learners.assembly import assemble, model_of
from widemargin.learners.many_pairs import train_in_bulk
from widemargin.learners.trainer import Machine, Task, Trainer
from widemargin.learners.warm_start import WarmStart
from widemargin.models.support import SupportModel
from widemargin.progress import Progress
from widemargin.solvers import formulations
from widemargin.solvers.dual import DualProblem

LossKind: TypeAlias = Literal["hinge", "squared_hinge", "nu"]


@dataclass(frozen=True)
class Loss:
    """How a classifier pays for margin errors: `strength` is C, or nu for the kind "nu"."""

    kind: LossKind
    strength: float

    def task(self, pair: Pair, weights: Floats) -> Task:
        """Return the task of separating the pair, with `weights` in place of its rows' own."""
        first, second = pair.class_weights
        if (first, second) != (1, 1):
            weights = weights * np.where(pair.signs > 0, second, first)
        if self.kind == "nu":
            problem = formulations.nu_hinge(pair.rows, pair.signs, weights, self.strength)
            return Task(problem, pair.subject, unit_margin=True)
        return Task(self.with_cost(pair.rows, pair.signs, weights), pair.subject)

    def with_cost(self, rows: Indices, signs: Floats, weights: Floats) -> DualProblem:
        """Return the problem for either kind that has a C."""
        formulate = formulations.hinge if self.kind == "hinge" else formulations.squared_hinge
        return formulate(rows, signs, weights, self.strength)


@dataclass(frozen=True, slots=True)
class Pair:
    """The rows of two classes: those of the first, signed -1, then those of the second."""

    rows: Indices
    signs: Floats
    weights: Floats
    class_weights: tuple[float, float]
    subject: str

    def only_sign(self, weights: Floats) -> float | None:
        """Return the score to give everywhere unless both classes have weight, and else None."""
        signs = self.signs[weights > 0]
        if signs.size == 0:
            return 0.0
        return float(signs[0]) if signs[0] == signs[-1] else None


@dataclass(frozen=True)
class LabelledRows:
    """Each training row's class and weight. Rows and classes of weight 0 take no part."""

    labels: Indices  # positions in `names`
    names: Sequence[object]
    weights: Floats
    class_weights: Floats

    @classmethod
    def unweighted(cls, labels: Indices, names: Sequence[object]) -> LabelledRows:
        """Return the rows with every weight 1."""
        return cls(labels, names, np.ones(len(labels)), np.ones(len(names)))

    def take(self, rows: Indices) -> LabelledRows:
        """Return these rows."""
        return replace(self, labels=self.labels[rows], weights=self.weights[rows])

    @cached_property
    def full_weights(self) -> Floats:
        """Each row's weight times its class's."""
        return self.weights * self.class_weights[self.labels]

    @cached_property
    def members(self) -> list[Indices]:
        """The rows of each class."""
        # NumPy sorts numbers of up to 16 bits by radix.
        small = self.labels.astype(np.min_scalar_type(len(self.names)))
        order = np.argsort(small, kind="stable").astype(np.int32)
        order = order[self.full_weights[order] > 0]
        ends = np.cumsum(np.bincount(self.labels[order], minlength=len(self.names))).tolist()
        return [order[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]

    @property
    def present(self) -> Mask:
        """Whether each class has any weight."""
        return np.array([len(rows) > 0 for rows in self.members])

    @property
    def pair_count(self) -> int:
        """The number of pairs of classes."""
        return len(self.names) * (len(self.names) - 1) // 2

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs, in the order of a model's outputs."""
        weights = [self.weights[rows] for rows in self.members]
        emphasis = self.class_weights.tolist()
        for first, second in combinations(range(len(self.names)), 2):
            rows = np.concatenate([self.members[first], self.members[second]])
            signs = np.ones(len(rows))
            signs[: len(self.members[first])] = -1
            subject = f"classes {self.names[first]!r} and {self.names[second]!r}"
            both = np.concatenate([weights[first], weights[second]])
            yield Pair(rows, signs, both, (emphasis[first], emphasis[second]), subject)


def train_classifier(
    trainer: Trainer,
    data: LabelledRows,
    loss: Loss,
    *,
    warm: WarmStart | None = None,
    progress: Progress | None = None,
) -> SupportModel:
    """Return the one-vs-one classifier. A class without weight loses every pair it is in."""
    return train_classifier_path(trainer, data, loss, (), warm=warm, progress=progress)[0]


def train_classifier_path(
    trainer: Trainer,
    data: LabelledRows,
    loss: Loss,
    factors: Sequence[float],
    *,
    warm: WarmStart | None = None,
    progress: Progress | None = None,
) -> list[SupportModel]:
    """Return the classifier for `loss`, then one for its C times each of the ascending factors."""
    require_two_classes(data)
    if loss.kind == "nu":
        _require_feasible_nu(data, loss.strength)
    order = np.concatenate(data.members)
    if loss.kind != "nu" and warm is None and not factors:

        def formulate(rows: Indices, signs: Floats) -> DualProblem:
            return loss.with_cost(rows, signs, data.full_weights[rows])

        if (machines := train_in_bulk(trainer, data.members, formulate, progress)) is not None:
            return [model_of(trainer, machines, order)]
    constants: dict[int, list[Machine]] = {}

    def tasks() -> Iterator[Task]:
        for index, pair in enumerate(data.pairs()):
            if (score := pair.only_sign(pair.weights)) is not None:
                constants[index] = [Machine.constant(score)] * (1 + len(factors))
                continue
            task = loss.task(pair, pair.weights)
            yield task if warm is None else replace(task, problem=warm.apply(task.problem, index))

    trained = iter(list(trainer.train_paths(tasks(), factors, data.pair_count, progress)))
    paths = [constants.get(index) or next(trained) for index in range(data.pair_count)]
    return [assemble(trainer, stage, order) for stage in zip(*paths, strict=True)]


def balancing(sizes: Floats) -> Floats:
    """Return the class weights that make these sizes equal, with 0 for a class of size 0."""
    return np.asarray(
        sizes.sum() / max(np.count_nonzero(sizes), 1) / np.where(sizes, sizes, np.inf)
    )


def require_two_classes(data: LabelledRows) -> None:
    """Refuse weights that leave nothing to tell apart."""
    present = np.flatnonzero(data.present).tolist()
    if len(present) < 2:
        raise InputError(
            "Invalid input - all samples with positive weights belong to the same class"
            f"{''.join(f', {data.names[c]!r}' for c in present)}. Check sample_weight and "
            "class_weight."
        )


def _require_feasible_nu(data: LabelledRows, nu: float) -> None:
    sizes = np.bincount(data.labels, data.weights, len(data.names)).astype(np.float64)
    weighted, _ = largest_nu(sizes * data.class_weights, data.present)
    plain, pair = largest_nu(sizes, data.present)
    if nu <= weighted:
        return
    if nu <= plain:  # scikit-learn ignores these weights, so code that sets them must go on working
        message = f"With this class_weight, nu can be at most {rounded_down(weighted)}, not {nu:g}."
        warnings.warn(
            f"{message} The largest feasible nu is used.", WidemarginWarning, stacklevel=7
        )
        return
    unit = "rows" if np.isin(data.weights, (0, 1)).all() else "in weight"
    both = " and ".join(f"{data.names[c]!r} ({sizes[c]:g} {unit})" for c in pair)
    raise InputError(
        f"The specified nu is infeasible: nu={nu:g} cannot be met for classes {both}. nu may be at "
        f"most twice the smaller class's share, here {rounded_down(max(plain, weighted))}. "
        "Lower nu, or use class_weight='balanced'."
    )


def largest_nu(sizes: Floats, present: Mask) -> tuple[float, tuple[int, int]]:
    """Return the largest nu that every pair can meet, and the pair that sets it."""
    light, heavy = int(np.where(present, sizes, np.inf).argmin()), int((sizes * present).argmax())
    return float(2 * sizes[light] / (sizes[light] + sizes[heavy])) * (1 + 1e-12), (light, heavy)


def rounded_down(value: float) -> Decimal:
    """Return a limit in four digits that still keep to it."""
    return Context(4, ROUND_FLOOR).create_decimal(value).normalize()
