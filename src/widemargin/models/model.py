"""A whole classifier: from a file's columns to its labels."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Floats, Matrix, row_chunks
from widemargin.data.dataset import Labels, Schema
from widemargin.data.digest import digest, matrix_arrays
from widemargin.data.row_hashes import Hashes
from widemargin.data.scaling import Scaler
from widemargin.models.expansion import Expansion
from widemargin.models.pairs import class_margins
from widemargin.models.rule import Rule


@dataclass(frozen=True)
class Model:
    """Scales a row, scores it for each pair of classes, and counts the votes."""

    schema: Schema | None
    scaler: Scaler
    scorer: Expansion
    classes: tuple[str, ...]
    known_rows: Hashes  # those that shaped it, so that they are not later taken for fresh ones
    rule: Rule | None = None

    def predict(self, features: Matrix, threads: int) -> Labels:
        """Return a label for each row."""
        if self.rule is not None and self.rule.kind == "miss rate":
            return np.array(self.classes)[self.rule.classes(self.class_scores(features, threads))]
        winners = self.scorer.winners(self.scaler.transform(features), len(self.classes), threads)
        return np.array(self.classes)[winners]

    def class_scores(self, features: Matrix, threads: int) -> Floats:
        """Return, rows by classes, the margin that each row would have in each class."""
        points, classes = self.scaler.transform(features), len(self.classes)
        chunks = row_chunks(points.shape[0], classes**2)
        return np.concatenate(
            [class_margins(self.scorer.scores(points[c], threads), classes) for c in chunks]
        )

    def facts(self) -> dict[str, Any]:
        """Return all of the model that is not an array, ready for JSON."""
        schema = None if self.schema is None else asdict(self.schema)
        rule = None if self.rule is None else asdict(self.rule)
        return {
            "schema": schema,
            "kernel": asdict(self.scorer.kernel),
            "classes": self.classes,
            "rule": rule,
        }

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
            "known_rows": self.known_rows,
        }

    def _digest(self) -> str:
        """Return a fingerprint that any change to the model changes."""
        return digest(self.facts(), self.arrays())
