"""Turns dual problems into decision functions, and says so when it falls short."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin.data.arrays import Floats, Indices, Matrix, as_dense, in_fastest_layout
from widemargin.errors import InputError, NotSeparableError
from widemargin.kernels.gram import require_symmetric
from widemargin.kernels.kernel import Kernel
from widemargin.learners.centring import Centring
from widemargin.progress import Progress
from widemargin.solvers.dual import DualProblem, Solution, SolverOptions, Stop, solve
from widemargin.solvers.optimality import duality_gap, kkt_violation
from widemargin.solvers.restart import penalty_of, started_near, with_penalty_scaled

# Problems are written down and solved this many variables at a time, to bound their memory.
_BATCH_VARIABLES = 1 << 19


@dataclass(frozen=True, slots=True)
class Task:
    """A problem, with what is needed to read its answer."""

    problem: DualProblem
    subject: str  # what messages call it, such as "classes 'a' and 'b'"
    unit_margin: bool = False  # the answer is to be divided by its margin, as in nu-SVC
    held_out: Indices | None = None  # variables of weight 0 whose scores are wanted


@dataclass(frozen=True, slots=True)
class Machine:
    """The function f(x) = Σ coefficients · K(points[rows], x) + intercept."""

    rows: Indices
    coefficients: Floats
    intercept: float
    steps: int = 0
    shortfall: str | None = None  # why it is not the optimum, and by how much
    held_out_scores: Floats | None = None

    @classmethod
    def constant(cls, value: float) -> Machine:
        """Return the machine that gives every point this score."""
        return cls(np.zeros(0, np.int32), np.zeros(0), value)


class Trainer:
    """Trains any number of machines on one set of points."""

    def __init__(
        self, kernel: Kernel, points: Matrix, options: SolverOptions, *, symmetric: bool = False
    ) -> None:
        """`symmetric` vouches for a precomputed matrix, which is otherwise checked."""
        kernel.require_no_overflow(points)
        self._symmetry_unknown = kernel.name == "precomputed" and not symmetric
        self.kernel = kernel
        self.points = points if kernel.name == "precomputed" else in_fastest_layout(points)
        self.options = options
        self.centring = Centring.of(self.points) if kernel.name == "linear" else None

    def train(
        self, tasks: Iterable[Task], count: int, progress: Progress | None = None
    ) -> Iterator[Machine]:
        """Yield a machine for each of about `count` tasks."""
        return (machine for (machine,) in self.train_paths(tasks, (), count, progress))

    def train_paths(
        self,
        tasks: Iterable[Task],
        factors: Sequence[float],
        count: int,
        progress: Progress | None = None,
    ) -> Iterator[list[Machine]]:
        """Yield each task's machine, followed by one for its C times each ascending factor."""
        if self._symmetry_unknown:  # a pass over the whole matrix, so cheaper checks go first
            require_symmetric(as_dense(self.points))
            self._symmetry_unknown = False
        done = 0

        def report(in_batch: float) -> None:
            if progress is not None:
                progress(min((done + in_batch) / count, 1.0))

        for batch in _batches(tasks):
            solutions = iter(
                self._solve([task.problem for task in batch], self.options, report, factors)
            )
            for task in batch:
                yield [self._machine(task, next(solutions), factor) for factor in (1, *factors)]
            done += len(batch)
            report(0)

    def _solve(
        self,
        problems: list[DualProblem],
        options: SolverOptions,
        report: Progress | None = None,
        factors: Sequence[float] = (),
    ) -> list[Solution]:
        points, origin = self.points, None
        if self.centring is not None:
            problems = [self.centring.adapted(problem) for problem in problems]
            points, origin = self.centring.points, self.centring.origin
        return solve(
            self.kernel,
            points,
            problems,
            options,
            penalty_factors=factors,
            origin=origin,
            on_progress=report,
        )

    def _machine(self, task: Task, solution: Solution, factor: float) -> Machine:
        if factor != 1 and solution.stop is not Stop.CONVERGED:
            task = replace(task, problem=with_penalty_scaled(task.problem, factor))
        problem, shortfall, margin = task.problem, None, 1.0
        if task.unit_margin:
            solution, margin, shortfall = self._resolve_margin(task, solution)
        elif _is_beyond_float64(problem, solution):
            solution, shortfall = self._soften(task, solution)
        if shortfall is None and solution.stop is not Stop.CONVERGED:
            shortfall = self._describe_stop(task, solution)

        low, high = solution.multipliers
        intercept = 0.0 - (low if problem.groups is None else (low + high) / 2)
        rows, coefficients = _by_point(problem.rows, solution.beta)
        scores = None
        if task.held_out is not None:
            scores = (
                solution.gradient[task.held_out] - problem.linear[task.held_out] + intercept
            ) / margin
        return Machine(
            rows, coefficients / margin, intercept / margin, solution.steps, shortfall, scores
        )

    def _resolve_margin(self, task: Task, solution: Solution) -> tuple[Solution, float, str | None]:
        """Solve more closely while the margin is too thin for the tolerance to show it."""
        tol, effort = self.options.tol, 10 * solution.steps + 50_000
        while (
            self.options.max_iter < 0
            and solution.stop is Stop.CONVERGED
            and _margin(solution) < 10 * solution.violation
        ):
            tol = max(tol / 100, 100 * solution.noise)
            if tol >= solution.violation:
                break
            restarted = started_near(task.problem, solution.beta)
            (closer,) = self._solve([restarted], replace(self.options, tol=tol, max_iter=effort))
            if closer.stop is not Stop.CONVERGED:
                break
            solution = replace(closer, steps=closer.steps + solution.steps)
        margin = _margin(solution)
        if margin > max(solution.violation, 100 * solution.noise):
            return solution, margin, None
        if solution.stop is not Stop.CONVERGED:
            return solution, margin if margin > 1e-100 else 1.0, None
        return (
            solution,
            1.0,
            (
                f"nu is too small for {task.subject}: they overlap so much that the margin is 0 to "
                "within tol, and predictions between them mean little. Raise nu, or use SVC."
            ),
        )

    def _soften(self, task: Task, solution: Solution) -> tuple[Solution, str | None]:
        """Stand in for an optimum that does not exist, or that float64 cannot represent."""
        problem, penalty = task.problem, penalty_of(task.problem)
        if math.isinf(penalty):
            raise NotSeparableError(
                f"The data are not separable: with this kernel no hard margin (C=inf) exists for "
                f"{task.subject}, or it is too thin for float64 to find. Use a finite C."
            )
        largest = (
            self.kernel.largest_value(self.points)
            if self.centring is None
            else self.centring.largest_square()
        )
        noise_per_unit = np.finfo(float).eps * largest * math.sqrt(len(problem.rows))
        reachable = 1e-4 * float(np.ptp(problem.linear)) / noise_per_unit if largest else math.inf
        if reachable < penalty:
            softer = with_penalty_scaled(problem, reachable / penalty)
            (solution,) = self._solve([softer], self.options)
            if softer.ridge is not None:  # the gap is to be that of the problem as posed
                ridge_lost = softer.ridge * (1 - reachable / penalty)
                solution = replace(
                    solution, gradient=solution.gradient - ridge_lost * solution.beta
                )
        if solution.stop is Stop.UNBOUNDED or (
            not self.kernel.is_psd
            and problem.ridge is not None
            and _is_beyond_float64(problem, solution)
        ):
            raise InputError(
                f"The training problem for {task.subject} has no minimum, because the kernel is "
                "not positive semidefinite. Use another kernel, a smaller C, or loss='hinge'."
            )
        if reachable >= penalty:
            return solution, None
        return solution, (
            f"The optimum for {task.subject} is beyond float64: C is {penalty:.3g} and kernel "
            f"values reach {largest:.3g}. The model is that of C={reachable:.3g}, which leaves "
            f"{self._describe_gap(problem, solution)}. Scale the features, or lower C."
        )

    def _describe_stop(self, task: Task, solution: Solution) -> str:
        advice = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
        if solution.stop is Stop.ITERATION_LIMIT and solution.steps == self.options.max_iter:
            cause = f"max_iter={solution.steps}"
        elif solution.stop is Stop.ITERATION_LIMIT:
            cause = f"too slow after {solution.steps} steps"
        elif solution.stop is Stop.TIME_LIMIT:
            cause, advice = "time_limit reached", "Allow more time."
        else:
            cause, advice = "at the limit of float64", "Scale the data, lower C or raise tol."
        gap = self._describe_gap(task.problem, solution)
        return f"Solver terminated early ({cause}).  {advice} For {task.subject} that leaves {gap}."

    def _describe_gap(self, problem: DualProblem, solution: Solution) -> str:
        gap = duality_gap(problem, solution) if self.kernel.is_psd else math.inf
        violation = max(kkt_violation(problem, solution), solution.noise)
        words = f"a gap of {violation:.3g} in the optimality conditions (tol={self.options.tol:g})"
        return f"{words} and a duality gap of {gap:.3g}" if math.isfinite(gap) else words


def _batches(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    batch: list[Task] = []
    variables = 0
    for task in tasks:
        batch.append(task)
        variables += len(task.problem.rows)
        if variables >= _BATCH_VARIABLES:
            yield batch
            batch, variables = [], 0
    if batch:
        yield batch


def _margin(solution: Solution) -> float:
    return (solution.multipliers[1] - solution.multipliers[0]) / 2


def _is_beyond_float64(problem: DualProblem, solution: Solution) -> bool:
    """Whether the solver's answer is meaningless on the scale of the labels or targets."""
    if solution.stop is not Stop.STALLED:
        return solution.stop is Stop.UNBOUNDED
    return 0 < 0.01 * float(np.ptp(problem.linear)) < max(solution.noise, solution.violation)


def _by_point(rows: Indices, beta: Floats) -> tuple[Indices, Floats]:
    """Return the nonzero coefficients, with those of a point's two variables added up."""
    if len(rows) > 1 and rows[0] == rows[1]:
        rows, beta = rows[::2], beta[::2] + beta[1::2]
    (nonzero,) = beta.nonzero()
    return rows[nonzero], beta[nonzero]
