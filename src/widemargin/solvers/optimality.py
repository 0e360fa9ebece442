"""How far a point is from a dual problem's optimum."""

import numpy as np

from widemargin.solvers.dual import DualProblem, Solution


def kkt_violation(problem: DualProblem, solution: Solution) -> float:
    """Return by how much a variable that can fall has a higher gradient than one that can rise."""
    groups = np.zeros(len(problem.rows)) if problem.groups is None else problem.groups
    can_rise, can_fall = solution.beta < problem.upper, solution.beta > problem.lower
    return max(
        0.0,
        *(
            float(solution.gradient.max(where=can_fall & group, initial=-np.inf))
            - float(solution.gradient.min(where=can_rise & group, initial=np.inf))
            for group in (groups == 0, groups == 1)
        ),
    )


def duality_gap(problem: DualProblem, solution: Solution) -> float:
    """Return a bound on how far the objective lies above its minimum, if K is semidefinite.

    By convexity the objective is at least its tangent plus the ridge term, and with the group sums
    priced at their multipliers that separates into one small problem per variable.
    """
    groups = 0 if problem.groups is None else problem.groups
    slope = solution.gradient - np.take(solution.multipliers, groups)
    ridge = np.zeros(len(slope)) if problem.ridge is None else problem.ridge
    with np.errstate(all="ignore"):
        move = np.clip(-slope / ridge, problem.lower - solution.beta, problem.upper - solution.beta)
        gain = -move * (slope + np.where(ridge > 0, ridge * move / 2, 0.0))
    return float(gain[slope != 0].sum())
