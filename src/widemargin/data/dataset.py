"""Rows as they were read from a file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Indices, Matrix

Labels: TypeAlias = NDArray[np.str_]


@dataclass(frozen=True)
class Schema:
    """The names in a table. LIBSVM data has none: its columns are its indices."""

    columns: tuple[str, ...]
    target: str


@dataclass(frozen=True)
class Dataset:
    """Features, with labels as the file spells them."""

    features: Matrix
    labels: Labels
    schema: Schema | None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Indices) -> Dataset:
        """Return the chosen rows, in that order."""
        return replace(self, features=self.features[rows], labels=self.labels[rows])
