"""What was chosen by looking at the training rows. It decides which bounds on those rows hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from widemargin.models.learner_names import LearnerName


@dataclass(frozen=True)
class Provenance:
    """The default is that of a model whose kernel and features were fixed beforehand."""

    learnt: tuple[str, ...] = ()  # each is a reason why they were not
    candidates: int = 1  # the length of the fixed list that its settings were picked from
    # For a hinge-loss SVM with a C fixed beforehand: each class's C, or None for a hard margin.
    penalties: tuple[float | None, ...] = ()
    rows: int | None = None  # that it was fitted to, if that is known
    frozen: tuple[str, ...] = ()  # the steps that are said to have been fitted on other rows
    # For a model that some of its rows rebuild: how many, and its errors on the others.
    compression: tuple[int, int] | None = None
    learner: LearnerName = "svm"

    @property
    def is_svm(self) -> bool:
        """Whether the model rests on the rows with a margin of at most 1."""
        return self.learner in ("svm", "gap-tolerant", "linear", "low-rank")

    def within(
        self, *, learnt: Iterable[str] = (), candidates: int = 1, frozen: Iterable[str] = ()
    ) -> Provenance:
        """Return that of a pipeline or a search around this model."""
        return replace(
            self,
            learnt=(*learnt, *self.learnt),
            candidates=int(self.candidates * candidates),
            frozen=(*frozen, *self.frozen),
        )


UNKNOWN = Provenance(("it is not known how the model was made",))
