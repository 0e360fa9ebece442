"""Scores that are weighted votes of small trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.data.arrays import Floats, Indices, Matrix
from widemargin.models.outputs import from_classes, output_count
from widemargin.native import _core
from widemargin.native.arrays import as_points, contiguous


@dataclass(frozen=True)
class Vote:
    """A class scores the sum of the `votes` of the trees that name it.

    The votes' sizes sum to 1 at most.

    Tree t has the nodes from `starts[t]` on, and its root is the first. A row goes to a node's
    second child if its feature exceeds the threshold. A child is a later node, counted from the
    tree's root, or else ~class.
    """

    starts: Indices
    features: Indices
    thresholds: Floats
    children: Indices  # nodes by 2
    votes: Floats
    classes: int

    @property
    def outputs(self) -> int:
        """The number of scores for each row."""
        return output_count(self.classes)

    @property
    def links(self) -> Indices:
        """The `children`, with nodes counted from the first tree's root."""
        roots = np.repeat(self.starts[:-1], np.diff(self.starts))[:, None]
        return np.where(self.children < 0, self.children, self.children + roots)

    def scores(self, rows: Matrix, threads: int) -> Floats:
        """Return the outputs, rows by outputs."""
        totals, votes = np.empty((rows.shape[0], self.classes)), contiguous(self.votes, np.float64)
        _core.forest_tally(
            self._forest(), votes, self.classes, as_points(rows), threads, totals.reshape(-1)
        )
        return from_classes(totals)

    def answers(self, rows: Matrix, threads: int) -> Indices:
        """Return, rows by trees, the class that each tree names."""
        answers = np.empty((rows.shape[0], len(self.votes)), np.int32)
        _core.forest_poll(
            self._forest(), self.classes, as_points(rows), threads, answers.reshape(-1)
        )
        return answers

    def with_votes(self, votes: Floats) -> Vote:
        """Return the vote with these votes, less the trees that get none."""
        sizes, kept = np.diff(self.starts), votes != 0
        nodes = np.repeat(kept, sizes)
        return replace(
            self,
            starts=np.concatenate([[0], sizes[kept].cumsum()]),
            features=self.features[nodes],
            thresholds=self.thresholds[nodes],
            children=self.children[nodes],
            votes=votes[kept],
        )

    def facts(self) -> dict[str, Any]:
        """Return what a file says of it, beyond its arrays."""
        return {"scorer": "vote"}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return its arrays, by their names in a file."""
        starts, features, thresholds, children = self._forest()
        nodes: dict[str, NDArray[Any]] = {
            "features": features,
            "thresholds": thresholds,
            "children": children.reshape(-1, 2),
        }
        return {"starts": starts, **nodes, "votes": self.votes}

    def _forest(self) -> _core.Forest:
        starts, features, children = (
            contiguous(array, np.int32).reshape(-1)
            for array in (self.starts, self.features, self.children)
        )
        return starts, features, contiguous(self.thresholds, np.float64), children
