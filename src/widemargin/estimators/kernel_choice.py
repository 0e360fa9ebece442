"""From an estimator's kernel parameters to a `Kernel`."""

from typing import Any

from widemargin.data.arrays import Floats, Matrix
from widemargin.errors import ParameterError
from widemargin.estimators.parameters import one_of
from widemargin.kernels.kernel import Kernel, scale_gamma

# The rule for learners that need an inner product, and compute it themselves.
DEFINITE_KERNELS = one_of("linear", "poly", "rbf", "laplacian")


def kernel_of(estimator: Any, points: Matrix, weights: Floats | None = None) -> Kernel:
    """Return the kernel, with gamma as a number. A function counts as precomputed."""
    if not isinstance(estimator.kernel, str) or estimator.kernel == "precomputed":
        return Kernel("precomputed")
    if estimator.kernel == "linear":
        return Kernel("linear")
    gamma = estimator.gamma
    if isinstance(gamma, str):
        gamma = scale_gamma(points, weights) if gamma == "scale" else 1 / points.shape[1]
    return Kernel(estimator.kernel, float(gamma), float(estimator.coef0), int(estimator.degree))


def inner_product_of(estimator: Any, points: Matrix, weights: Floats | None = None) -> Kernel:
    """As `kernel_of`, refusing a kernel that is no inner product."""
    if not (kernel := kernel_of(estimator, points, weights)).is_inner_product:
        raise ParameterError(
            f"{type(estimator).__name__} needs a positive semidefinite kernel, and a polynomial "
            f"with coef0={kernel.coef0:g} is not one. Make coef0 at least 0, or use LPMachine."
        )
    return kernel
