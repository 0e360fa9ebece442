"""Boosting over any scikit-learn classifier."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from widemargin.data.arrays import Floats, Indices, Matrix
from widemargin.estimators.parameters import NONE, Rule
from widemargin.learners.boosting import Boosting, Rounds
from widemargin.learners.classifier import LabelledRows
from widemargin.learners.means import Means
from widemargin.models.outputs import from_classes, output_count


def _takes_weights(learner: Any) -> bool:
    is_estimator = hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type)
    return is_estimator and is_classifier(learner) and has_fit_parameter(learner, "sample_weight")


WEAK_LEARNER = Rule("a classifier whose fit takes sample_weight", _takes_weights) | NONE


@dataclass(frozen=True)
class Committee:
    """Like a `Vote`, but of fitted classifiers. They predict places among the classes."""

    members: list[Any]
    votes: Floats
    classes: int

    @property
    def outputs(self) -> int:
        """The number of scores for each row."""
        return output_count(self.classes)

    def answers(self, rows: Matrix, threads: int) -> Indices:
        """Return, rows by members, the class that each names."""
        return np.column_stack([member.predict(rows) for member in self.members])

    def scores(self, rows: Matrix, threads: int) -> Floats:
        """Return the outputs, rows by outputs."""
        totals = np.zeros((rows.shape[0], self.classes))
        for member, vote in zip(self.members, self.votes, strict=True):
            totals[np.arange(len(totals)), member.predict(rows)] += vote
        return from_classes(totals)


def boost_estimator(
    boosting: Boosting, template: Any, points: Matrix, data: LabelledRows, means: Means
) -> tuple[Committee, Rounds]:
    """Return the vote of boosted copies of the classifier."""
    rows, rng, members = np.flatnonzero(data.full_weights), np.random.default_rng(means.seed), []
    points, data = points[rows], data.take(rows)
    seeds = [name for name in template.get_params() if name.split("__")[-1] == "random_state"]

    def fit(weights: Floats) -> Indices:
        member = clone(template).set_params(**{name: int(rng.integers(2**31)) for name in seeds})
        # Weights of mean 1 leave a penalty, such as an SVM's C, with its usual meaning.
        members.append(member.fit(points, data.labels, sample_weight=weights * len(weights)))
        return np.asarray(member.predict(points))

    rounds = boosting.learner(fit, data, means)
    kept = np.flatnonzero(rounds.votes)
    votes = rounds.votes[kept] / rounds.votes.sum()
    return Committee([members[k] for k in kept], votes, len(data.names)), rounds
