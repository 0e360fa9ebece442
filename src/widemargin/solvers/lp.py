"""The linear programme of the LP machine, by column generation around HiGHS.

    Minimise Σ|a_j| + Σ cost_i · ξ_i   over   sign_i · (Σ_j a_j · term_j(i) + b) ≥ 1 - ξ_i,   ξ ≥ 0.

HiGHS gets its dual: maximise Σu_i over 0 ≤ u ≤ cost with Σ u_i sign_i = 0 and, for each term,
|Σ u_i sign_i term_j(i)| ≤ 1. Few of those constraints matter, so they are added as they are found
broken and dropped when idle. The basis is only as large as they are many.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import highspy
import numpy as np

from widemargin.data.arrays import Floats, Indices, as_sparse

_TOLERANCE = 1e-6
_NEW_TERMS = 30


@dataclass(frozen=True)
class Terms:
    """A matrix of rows by terms, which is never held whole."""

    values: Callable[[Indices], Floats]  # some of its columns
    correlations: Callable[[Floats], Floats]  # a vector over the rows, times the matrix


class LpSolution(NamedTuple):
    """The terms in use. `gap` is the share by which the objective may exceed its least."""

    terms: Indices
    coefficients: Floats
    intercept: float
    objective: float
    gap: float
    rounds: int


def solve_lp(
    terms: Terms, signs: Floats, costs: Floats, goes_on: Callable[[float], bool]
) -> LpSolution:
    """Return the optimum, or the best so far once `goes_on`, which hears the gap, says to stop."""
    dual, rng = _Dual(signs, costs), np.random.default_rng(0)
    best = LpSolution(np.zeros(0, np.intp), np.zeros(0), 0.0, float(costs.sum()), 1.0, 0)
    floor, rounds = 0.0, 0
    while (found := dual.solve(lambda: goes_on(best.gap))) is not None:  # noqa: B023
        rounds += 1
        multipliers, coefficients, intercept = found
        pulls = np.abs(terms.correlations(multipliers * signs))
        floor = max(floor, multipliers.sum() / max(pulls.max(), 1))
        slack = (1 - coefficients @ dual.rows - signs * intercept).clip(min=0)
        objective, used = float(np.abs(coefficients).sum() + costs @ slack), coefficients != 0
        if improved := objective < best.objective * (1 - 1e-9):
            best = LpSolution(dual.terms[used], coefficients[used], intercept, objective, 1.0, 0)
        best = best._replace(gap=max(1 - floor / best.objective, 0), rounds=rounds)
        pulls[dual.terms] = 0
        if not (broken := np.flatnonzero(pulls > 1 + _TOLERANCE)).size or not goes_on(best.gap):
            break
        if improved:  # dropping terms without progress could cycle
            dual.drop_idle()
        # The worst are all neighbours, so some others bring more that is new.
        broken = broken[np.argsort(-pulls[broken], kind="stable")]
        worst = _NEW_TERMS // 3
        new = np.concatenate(
            [broken[:worst], rng.permutation(broken[worst:])[: _NEW_TERMS - worst]]
        )
        dual.add(new, terms.values(new).T * signs)
    return best


class _Dual:
    """HiGHS with the constraints so far. It starts each solve from the basis of the last."""

    def __init__(self, signs: Floats, costs: Floats) -> None:
        self.terms: Indices = np.zeros(0, np.intp)
        self.rows = np.zeros((0, len(signs)))
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {
            "output_flag": False,
            "presolve": "off",
            "threads": 1,
            "large_matrix_value": np.inf,
        }
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
        self._highs.addVars(len(signs), np.zeros(len(signs)), costs)
        self._highs.changeColsCost(
            len(signs), np.arange(len(signs), dtype=np.int32), -np.ones(len(signs))
        )
        self._constrain(signs[None], 0.0)

    def solve(self, goes_on: Callable[[], bool]) -> tuple[Floats, Floats, float] | None:
        """Return u, the terms' coefficients and the intercept, or None if there is no optimum."""
        self._highs.cbSimplexInterrupt.clear()
        self._highs.cbSimplexInterrupt.subscribe(lambda event: event.interrupt(not goes_on()))
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = self._highs.getSolution()
        prices = -np.array(solution.row_dual)
        return np.array(solution.col_value), prices[1:], float(prices[0])

    def add(self, terms: Indices, rows: Floats) -> None:
        """Add a constraint for each term."""
        self.terms, self.rows = np.concatenate([self.terms, terms]), np.vstack([self.rows, rows])
        self._constrain(rows, 1.0)

    def drop_idle(self) -> None:
        """Remove the constraints that are not tight, which leaves the basis optimal."""
        idle = np.abs(np.array(self._highs.getSolution().row_value)[1:]) < 0.95
        self._highs.deleteRows(int(idle.sum()), 1 + np.flatnonzero(idle).astype(np.int32))
        self.terms, self.rows = self.terms[~idle], self.rows[~idle]

    def _constrain(self, rows: Floats, limit: float) -> None:
        cells, limits = as_sparse(rows), np.full(len(rows), limit)
        self._highs.addRows(
            len(rows), -limits, limits, cells.nnz, cells.indptr[:-1], cells.indices, cells.data
        )
