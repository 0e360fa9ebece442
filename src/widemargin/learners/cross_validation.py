"""Scores for each row from machines that were trained without it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from widemargin.data.arrays import Floats, Indices
from widemargin.learners.classifier import LabelledRows, Loss, Pair
from widemargin.learners.trainer import Task, Trainer
from widemargin.progress import Progress


def stratified_folds(data: LabelledRows, count: int, rng: np.random.Generator) -> Indices:
    """Return each row's fold, dealing the shuffled rows of each class round the folds."""
    dealt = np.concatenate([rng.permutation(rows) for rows in data.members])
    folds = np.zeros(len(data.labels), np.intp)
    folds[dealt] = np.arange(len(dealt)) % count
    return folds


def stratified_splits(
    data: LabelledRows, count: int, rng: np.random.Generator, groups: Indices | None = None
) -> list[tuple[Indices, Indices]]:
    """Return the rows to train and to test on, for each fold. A group is never divided."""
    if groups is None:
        folds = stratified_folds(data, count, rng)
    else:
        folds = (rng.permutation(int(groups.max()) + 1) % count)[groups]
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def trainable(
    splits: list[tuple[Indices, Indices]], data: LabelledRows
) -> list[tuple[Indices, Indices]]:
    """Return the splits that leave at least two classes to train on."""
    return [split for split in splits if len(np.unique(data.labels[split[0]])) > 1]


def held_out_scores(
    trainer: Trainer,
    data: LabelledRows,
    loss: Loss,
    folds_of: Callable[[Pair], Indices],
    count: int,
    progress: Progress | None = None,
) -> list[tuple[Pair, Floats]]:
    """Return each pair, with a score for each of its rows from the other folds' machine.

    Only the first `count` folds are held out. The rows of any others score NaN.
    """
    results: list[tuple[Pair, Floats]] = []
    awaited: deque[tuple[Floats, Indices]] = deque()

    def tasks() -> Iterator[Task]:
        for pair in data.pairs():
            scores, folds = np.full(len(pair.rows), np.nan), folds_of(pair)
            results.append((pair, scores))
            for fold in range(count):
                held = folds == fold
                weights = np.where(held, 0.0, pair.weights)
                if (score := pair.only_sign(weights)) is not None:
                    scores[held] = score
                elif held.any():
                    awaited.append((scores, np.flatnonzero(held)))
                    yield replace(loss.task(pair, weights), held_out=awaited[-1][1])

    for machine in trainer.train(tasks(), data.pair_count * count, progress):
        scores, places = awaited.popleft()
        scores[places] = machine.held_out_scores
    return results
