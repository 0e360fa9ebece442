"""Rows as they were read from a file."""

from __future__ import annotations

from dataclasses import dataclass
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
    groups: Indices | None = None  # numbered from 0; rows of one group are not independent

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Indices) -> Dataset:
        """Return the chosen rows, in that order."""
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        return Dataset(self.features[rows], self.labels[rows], self.schema, groups)
