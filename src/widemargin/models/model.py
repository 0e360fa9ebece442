"""A whole classifier: from a file's columns to its labels."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Matrix
from widemargin.data.dataset import Labels, Schema
from widemargin.data.digest import digest, matrix_arrays
from widemargin.data.scaling import Scaler
from widemargin.models.expansion import Expansion


@dataclass(frozen=True)
class Model:
    """Scales a row, scores it for each pair of classes, and counts the votes."""

    schema: Schema | None
    scaler: Scaler
    scorer: Expansion
    classes: tuple[str, ...]

    def predict(self, features: Matrix, threads: int) -> Labels:
        """Return a label for each row."""
        winners = self.scorer.winners(self.scaler.transform(features), len(self.classes), threads)
        return np.array(self.classes)[winners]

    def facts(self) -> dict[str, Any]:
        """Return all of the model that is not an array, ready for JSON."""
        schema = None if self.schema is None else asdict(self.schema)
        return {"schema": schema, "kernel": asdict(self.scorer.kernel), "classes": self.classes}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the rest of the model."""
        offsets = {} if self.scaler.offsets is None else {"scaler.offsets": self.scaler.offsets}
        return {
            "scaler.columns": self.scaler.columns.astype(np.int64),
            "scaler.spreads": self.scaler.spreads,
            **offsets,
            **matrix_arrays("vectors", self.scorer.vectors),
            **matrix_arrays("coefficients", self.scorer.coefficients),
            "intercepts": self.scorer.intercepts,
        }

    def digest(self) -> str:
        """Return a fingerprint that any change to the model changes."""
        return digest(self.facts(), self.arrays())
