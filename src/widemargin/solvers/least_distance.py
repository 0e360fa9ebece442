"""The shortest vector that meets a few linear inequalities."""

import numpy as np
from scipy.optimize import lsq_linear, nnls

from widemargin.data.arrays import Floats


def least_distance(rows: Floats, floors: Floats) -> Floats:
    """Return the shortest w with rows @ w ≥ floors. If there is none, it returns one that fails.

    Lawson and Hanson reduce this to non-negative least squares, which finds the active rows.
    """
    system, aim = np.vstack([rows.T, floors]), np.eye(rows.shape[1] + 1)[-1]
    weights = nnls(system, aim, maxiter=100 * len(rows) + 100)[0]
    slopes = system.T @ (system @ weights - aim)
    if max(-slopes.min(), abs(slopes @ weights)) > 1e-11 * np.square(system).max():
        # Among ties, as on a simplex, SciPy's quick solver can stop short without saying so.
        weights = lsq_linear(system, aim, (0, np.inf), method="bvls", tol=1e-14).x
    if not (active := weights > 0).any():
        return np.zeros(rows.shape[1])
    return np.asarray(np.linalg.lstsq(rows[active], floors[active])[0], np.float64)
