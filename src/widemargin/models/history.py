"""How `train` came by a model. It explains the model, and plays no part in its answers."""

from dataclasses import dataclass

from widemargin.data.arrays import Indices
from widemargin.data.dataset import Dataset


@dataclass(frozen=True)
class Attempt:
    """A setting that the search tried, and its mean score on the folds that it was given."""

    settings: dict[str, float]
    score: float  # accuracy or, for regression, about R²
    folds: int


@dataclass(frozen=True, kw_only=True)
class History:
    """The rows and the search behind a model."""

    rows: int  # that it learnt from
    rows_digest: str  # of all the labelled rows, to know the same file again
    sealed: Indices  # places among those
    settings: dict[str, float]  # those chosen; for regression, epsilon is in the target's units
    remark: str = ""  # on how the learner or its settings were chosen, or on what it found
    attempts: tuple[Attempt, ...]

    def is_of(self, data: Dataset) -> bool:
        """Return whether these are the rows that were split, so that `sealed` applies to them."""
        return self.rows_digest == data.digest() and int(self.sealed.max()) < len(data)
