"""Weighted votes: AdaBoost, and DOOM, which weighs AdaBoost's trees anew."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin.data.arrays import Floats, Matrix
from widemargin.errors import ParameterError
from widemargin.estimators.committee import WEAK_LEARNER, boost_estimator
from widemargin.estimators.inputs import read_known_labels
from widemargin.estimators.parameters import COUNT, SHARE, integer, list_of, number, one_of
from widemargin.estimators.scored import ScoredClassifier, warnings_of
from widemargin.estimators.state import keep_parameters
from widemargin.learners.boosting import Boosting
from widemargin.learners.classifier import LabelledRows
from widemargin.learners.distinct import distinct
from widemargin.learners.doom import THETAS, Doom
from widemargin.models import outputs
from widemargin.progress import Progress

_RULES = {
    "n_estimators": COUNT,
    "max_depth": COUNT | one_of("auto"),
    "learning_rate": number("(0.0, 2.0]", lambda x: 0 < x <= 2),
}


class AdaBoost(ScoredClassifier):
    """A weighted vote of weak classifiers, each fitted to the rows that the last ones found hard.

    With several classes it is SAMME (Zhu et al. 2009), as in scikit-learn. It goes on after the
    training error reaches 0, since the margins keep growing. It stops early at a classifier that is
    no better than chance, and one that makes no error is kept alone.

    The votes are scaled to sum to 1, so scores and margins lie between -1 and 1.

    Parameters
    ----------
    estimator : classifier, optional
        The weak learner, whose `fit` must take `sample_weight`. The default is built-in trees,
        grown by the Gini index. Only those can be saved and exported, and have bounds in `explain`.
    n_estimators : int, default=200
    max_depth : int or "auto", default="auto"
        Of the built-in trees. "auto" is the least with a leaf for each class: a stump, for two.
    learning_rate : float, default=1.0
        Multiplies each vote. A smaller one resists noisy labels, and needs more rounds.
    verbose, n_jobs
        As for `SVC`.
    random_state : int, RandomState or None, default=0
        Seeds an `estimator` that has a seed. The built-in trees need none.

    Attributes
    ----------
    estimator_errors_ : array of shape (n_rounds,)
        Each classifier's weighted error ε.
    estimator_weights_ : array of shape (n_rounds,)
        Its vote before scaling: ln((1 - ε)(n_classes - 1)/ε)/2, times the learning rate.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 1, 0]
    >>> model = AdaBoost(n_estimators=30).fit(X, y)
    >>> [float(margins.min().round(2)) for margins in model.staged_margins(X, y)][::29]
    [-1.0, 0.3...]
    """

    class_weight = None  # later rounds would undo it
    _learner = "adaboost"
    _rules: ClassVar = {**_RULES, "estimator": WEAK_LEARNER}
    _scorer: Any  # a Vote, or a Committee of the user's classifiers

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 200,
        max_depth: int | str = "auto",
        learning_rate: float = 1.0,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def _learn(
        self, points: Matrix, data: LabelledRows, progress: Progress | None
    ) -> list[Warning]:
        boosting, means = _boosting(self), self._means(progress)
        if self.estimator is None:
            self._scorer, rounds = boosting.trees(points, data, means)
        elif self.max_depth != "auto":
            raise ParameterError("max_depth is for the built-in trees. Set it on the estimator.")
        else:
            self._scorer, rounds = boost_estimator(boosting, self.estimator, points, data, means)
        kept = rounds.votes > 0
        self.estimator_errors_, self.estimator_weights_ = rounds.errors[kept], rounds.votes[kept]
        return warnings_of(rounds.shortfalls)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the class of each row, after each round."""
        for scores in self._staged_scores(X):
            yield self.classes_.take(outputs.largest(scores))

    def staged_margins(self, X: Any, y: ArrayLike) -> Iterator[Floats]:
        """Yield the rows' `margins` after each round, with the votes so far scaled to sum to 1."""
        rows = self._read_rows(X)
        labels = read_known_labels(self, y, rows.shape[0])
        for scores in self._staged_scores(X):
            yield outputs.leads(scores)[np.arange(len(labels)), labels]

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        rows = self._read_rows(X)
        answers, votes = self._scorer.answers(rows, self._threads()), self._scorer.votes
        totals = np.zeros((len(answers), len(self.classes_)))
        for said, vote, so_far in zip(answers.T, votes, votes.cumsum(), strict=True):
            totals[np.arange(len(said)), said] += vote
            yield outputs.from_classes(totals) / so_far


class DOOM(ScoredClassifier):
    """AdaBoost's trees, with votes that minimise a cost of the margins which gives up on outliers.

    The cost falls steeply between margins 0 and θ, and is nearly flat elsewhere. It is not convex,
    so it is minimised by projected subgradient descent from AdaBoost's votes and from random ones.
    The votes may be negative, and their sizes sum to 1 at most.

    Parameters
    ----------
    n_estimators, max_depth, learning_rate
        As for `AdaBoost`.
    theta : float or list of float, default=(0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45)
        The margin to aim for. From a list it is chosen on held-out rows, and all are then fitted.
    n_folds : int, default=4
        The folds for that. They are held out in turn until 1,000 rows have been judged.
    n_restarts : int, default=2
        The number of random starts.
    max_iter : int, default=300
        The steps of each descent.
    random_state, verbose, n_jobs
        As for `SVC`.

    Attributes
    ----------
    theta_ : float
    validation_errors_ : array
        The held-out error for each θ; NaN if there was no choice, or too few rows to make one.
    cost_, adaboost_cost_ : float
        The mean cost on the training rows, and that of AdaBoost's own votes, which is never less.
    estimator_weights_ : array
        The votes of the trees that kept one.

    Examples
    --------
    >>> model = DOOM(theta=0.2).fit([[0], [1], [2], [3], [4]], [0, 0, 1, 0, 1])
    >>> model.cost_ <= model.adaboost_cost_
    True
    """

    class_weight = None
    _learner = "doom"
    _rules: ClassVar = {
        **_RULES,
        "theta": SHARE | list_of(SHARE),
        "n_folds": integer("in the range [2, 1000]", lambda x: 2 <= x <= 1000),
        "n_restarts": integer("in the range [0, 1000]", lambda x: 0 <= x <= 1000),
        "max_iter": COUNT,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 200,
        max_depth: int | str = "auto",
        learning_rate: float = 1.0,
        theta: float | Sequence[float] = THETAS,
        n_folds: int = 4,
        n_restarts: int = 2,
        max_iter: int = 300,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def _learn(
        self, points: Matrix, data: LabelledRows, progress: Progress | None
    ) -> list[Warning]:
        doom = Doom(
            _boosting(self),
            np.ravel(self.theta).tolist(),
            int(self.n_restarts),
            int(self.max_iter),
            int(self.n_folds),
        )
        found = doom.train(*distinct(points, data)[:2], self._means(progress))
        self._scorer, self.estimator_weights_ = found.vote, found.vote.votes.copy()
        self.theta_, self.validation_errors_ = found.theta, found.validation_errors
        self.cost_, self.adaboost_cost_, self.n_iter_ = found.cost, found.first_cost, doom.steps
        return warnings_of(found.shortfalls)


def _boosting(estimator: AdaBoost | DOOM) -> Boosting:
    depth = None if isinstance(estimator.max_depth, str) else int(estimator.max_depth)
    return Boosting(int(estimator.n_estimators), depth, float(estimator.learning_rate))
