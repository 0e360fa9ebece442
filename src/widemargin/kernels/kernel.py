"""The built-in kernels."""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.data.arrays import (
    LARGEST_VALUE,
    Floats,
    Matrix,
    row_chunks,
    squared_norms,
    stored_values,
)
from widemargin.errors import InputError

KERNEL_NAMES = ("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed")


@dataclass(frozen=True)
class Kernel:
    """A kernel with every parameter resolved to a number.

    ===========  ==========================
    linear       a·b
    poly         (gamma a·b + coef0)^degree
    rbf          exp(-gamma ‖a - b‖₂²)
    sigmoid      tanh(gamma a·b + coef0)
    laplacian    exp(-gamma ‖a - b‖₁)
    precomputed  the rows hold the values
    ===========  ==========================
    """

    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @property
    def is_psd(self) -> bool:
        """Whether every Gram matrix is known to be positive semidefinite."""
        if self.name == "poly":
            return self.coef0 >= 0 or self.degree <= 1  # a constant changes no machine here
        return self.name in ("linear", "rbf", "laplacian")

    @property
    def is_inner_product(self) -> bool:
        """Whether it is semidefinite as it stands, with no constant to be ignored."""
        return self.is_psd and (self.name != "poly" or self.coef0 >= 0)

    @property
    def argument(self) -> tuple[str, float, float, int, None]:
        """The kernel as the core takes it."""
        return self.name, self.gamma, self.coef0, self.degree, None

    def dimension_limit(self, features: int) -> float:
        """Return a limit on the VC dimension of its machines: the number of monomials."""
        if self.name not in ("linear", "poly"):
            return math.inf
        return math.comb(features + (self.degree if self.name == "poly" else 1), features)

    def diagonal(self, points: Matrix) -> Floats:
        """Return K(x, x) for each point, for a kernel that is computed and semidefinite."""
        if self.name in ("rbf", "laplacian"):
            return np.ones(points.shape[0])
        squares = squared_norms(points)
        return (
            squares if self.name == "linear" else (self.gamma * squares + self.coef0) ** self.degree
        )

    def largest_value(self, points: Matrix) -> float:
        """Return a bound on the size of the kernel's values among `points`."""
        if self.name == "precomputed":
            values = stored_values(points)
            return max(float(values.max()), -float(values.min()))
        if self.name not in ("linear", "poly"):
            return 1.0
        product = float(squared_norms(points).max())
        if self.name == "linear":
            return product
        try:
            return math.pow(self.gamma * product + abs(self.coef0), self.degree)
        except OverflowError:
            return math.inf

    def require_no_overflow(self, points: Matrix) -> None:
        """Refuse points on which the kernel's values leave no room for arithmetic."""
        if self.name in ("linear", "poly") and not self.largest_value(points) <= LARGEST_VALUE:
            row = int(np.argmax(squared_norms(points)))
            advice = ", or lower gamma or degree" if self.name == "poly" else ""
            raise InputError(
                f"Kernel overflow: the {self.name} kernel exceeds {LARGEST_VALUE:.0e} on row "
                f"{row}. Scale the features (for example with StandardScaler){advice}."
            )


def scale_gamma(points: Matrix, weights: Floats | None = None) -> float:
    """Return 1 / (columns · variance of all cells), or 1 if they do not vary.

    A row's cells count by its weight, which must be above 0.
    """
    values, (rows, columns) = stored_values(points).ravel(), points.shape
    cells, shares = rows * columns, np.broadcast_to(1.0, values.shape)
    if weights is not None:
        lengths = columns if isinstance(points, np.ndarray) else np.diff(points.indptr)
        shares = np.repeat(weights / weights.mean(), lengths)
    mean = float(values.sum(dtype=np.float64) if weights is None else shares @ values) / cells
    squares = 0.0 if values.size == cells else (cells - float(shares.sum())) * mean**2
    for chunk in row_chunks(values.size, 16):
        squares += float((shares[chunk] * np.square(values[chunk].astype(np.float64) - mean)).sum())
    if (
        values.size == 0
        or (values.size == cells and values.min() == values.max())
        or not values.any()
    ):
        return 1.0
    gamma = points.shape[0] / squares if squares > 0 else math.inf
    if not 0 < gamma < LARGEST_VALUE**2:
        raise InputError("gamma='scale' overflows on values of this size. Scale the features.")
    return gamma
