"""Scores from a tree with a hyperplane at each node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Floats, Indices, Matrix
from widemargin.models.outputs import from_classes, output_count


class Visit(NamedTuple):
    """The rows that reach a node, and their signed distances from its hyperplane."""

    node: int
    rows: Indices
    distances: Floats


@dataclass(frozen=True)
class Tree:
    """A class scores its share of the training rows in the leaf that a row reaches.

    Node 0 is the root, if there is any. A row goes to a node's second child if weights @ x + bias
    exceeds 0. A child is a later node, or else ~leaf.
    """

    weights: Floats  # nodes by features; each row has norm 1
    biases: Floats
    children: Indices  # nodes by 2
    counts: Floats  # leaves by classes: the weight of the training rows

    @property
    def outputs(self) -> int:
        """The number of scores for each row."""
        return output_count(self.counts.shape[1])

    @property
    def shares(self) -> Floats:
        """The `counts`, as shares of their leaves."""
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    def scores(self, rows: Matrix, threads: int) -> Floats:
        """Return the outputs, rows by outputs."""
        return from_classes(self.shares)[self.leaves(rows)]

    def leaves(self, rows: Matrix) -> Indices:
        """Return the leaf that each row reaches."""
        places = np.full(rows.shape[0], ~0)
        for node, here, distances in self.visits(rows):
            places[here] = self.children[node, (distances > 0).astype(np.intp)]
        return ~places

    def clearances(self, rows: Matrix) -> Floats:
        """Return each row's distance from the nearest hyperplane on its way."""
        nearest = np.full(rows.shape[0], np.inf)
        for _, here, distances in self.visits(rows):
            nearest[here] = np.minimum(nearest[here], np.abs(distances))
        return nearest

    def visits(self, rows: Matrix) -> Iterator[Visit]:
        """Yield the nodes that any of the rows reach, each before its children."""
        waiting = [(0, np.arange(rows.shape[0]))] if len(self.biases) else []
        while waiting:
            node, here = waiting.pop()
            distances = signed_distances(rows[here], self.weights[node], self.biases[node])
            yield Visit(node, here, distances)
            sides = here[distances <= 0], here[distances > 0]
            for child, side in zip(self.children[node].tolist(), sides, strict=True):
                if child >= 0 and len(side):
                    waiting.append((child, side))

    def facts(self) -> dict[str, Any]:
        """Return what a file says of it, beyond its arrays."""
        return {"scorer": "tree"}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return its arrays, by their names in a file."""
        return {**vars(self), "children": self.children.astype(np.int32)}


def signed_distances(rows: Matrix, weights: Floats, bias: float) -> Floats:
    """Return rows @ weights + bias. Unlike BLAS, it rounds a row the same in any company."""
    products = (rows * weights).sum(axis=1) if isinstance(rows, np.ndarray) else rows @ weights
    return np.asarray(products + bias)


def depths(children: Indices) -> Indices:
    """Return each node's level, from 1 at a root. Children come after their parents."""
    levels = [1] * len(children)
    for node, pair in enumerate(children.tolist()):
        for child in pair:
            if child >= 0:
                levels[child] = levels[node] + 1
    return np.array(levels, np.intp)
