"""One-vs-one bookkeeping.

Pairs run (0, 1), (0, 2), ..., (1, 2), ..., and a score of 0 or more favours a pair's second class.
"""

from functools import lru_cache

import numpy as np

from widemargin.data.arrays import Floats, Indices


@lru_cache(maxsize=16)
def class_pairs(classes: int) -> tuple[Indices, Indices]:
    """Return the first and the second class of every pair."""
    first, second = np.triu_indices(classes, 1)
    first.flags.writeable = second.flags.writeable = False
    return first, second


def class_scores(pair_scores: Floats, classes: int) -> Floats:
    """Return each class's votes, plus less than a third of a vote that grows with its scores."""
    votes, totals = np.zeros((2, classes, len(pair_scores)))
    for first, second, scores in zip(*class_pairs(classes), pair_scores.T.copy(), strict=True):
        votes[first] += scores <= 0
        votes[second] += scores > 0
        totals[first] -= scores
        totals[second] += scores
    return np.ascontiguousarray((votes + totals / (3 * (np.abs(totals) + 1))).T)


def margins(pair_scores: Floats, labels: Indices, classes: int) -> Floats:
    """Return each row's least score in favour of its own class, over the pairs that involve it."""
    first, second = class_pairs(classes)
    result = np.empty(len(labels))
    for label in np.unique(labels):
        scores = pair_scores[labels == label]
        in_favour = np.hstack([-scores[:, first == label], scores[:, second == label]])
        result[labels == label] = in_favour.min(axis=1)
    return result
