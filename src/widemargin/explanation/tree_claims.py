"""The claims of the bounds for votes of small trees, and for trees of hyperplanes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widemargin.data.arrays import Floats, Indices, Matrix, squared_norms
from widemargin.explanation.claims import Claim, Claims, need
from widemargin.models.tree import Tree, depths
from widemargin.models.vote import Vote

_ROUNDING = 1e-12
_THETAS = 2.0 ** -np.arange(0, 8, 0.5)
_SHARES_TOO_NEAR = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class VoteEvidence:
    """A vote among its rows. Its class is all the trees of its depth, not just those it holds."""

    vote: Vote
    features: int
    leads: Floats  # of each row's own class

    @property
    def margins(self) -> Floats:
        """The leads once the votes' sizes sum to 1, less what rounding may have added."""
        return np.asarray(self.leads / np.abs(self.vote.votes).sum() - _ROUNDING)

    @cached_property
    def depth(self) -> int:
        """That of its deepest tree. The rows may have chosen it, so it has a share of δ."""
        return int(depths(self.vote.links).max())

    def bits(self, m: int) -> float:
        """Return lg of the most labelings of m rows by such trees."""
        if self.depth == 1:
            return math.log2(2 * self.features * m)
        leaves = 2.0 ** min(self.depth, 200)
        return (leaves - 1) * math.log2(self.features * m) + leaves

    def measurements(self) -> dict[str, float]:
        """Return what `explain` lists."""
        return {"trees": len(self.vote.votes), "depth": self.depth, **spread_of(self.margins)}


def _vote_cost(e: VoteEvidence) -> Claims:
    need(e.vote.classes == 2, "it is for two classes")
    share = 1 / (e.depth * (e.depth + 1) * len(_THETAS))
    for theta in _THETAS.tolist():
        ramp = float(np.clip(1 - e.margins / theta, 0, 1).mean())
        yield Claim({"lipschitz": 1 / theta, "cost": ramp}, share, e.bits)


def _finite_vote(e: VoteEvidence) -> Claims:
    need(e.vote.classes == 2, "it is for two classes")
    need(e.depth == 1, "only the stumps are few enough to count")
    need(bool((e.margins > 0).any()), "the model has no margin on any row")
    size = 2 * e.features * 2**64  # a threshold is a float64, so the class is finite and fixed
    for theta in np.quantile(e.margins[e.margins > 0], np.linspace(0, 0.5, 11)).tolist():
        yield Claim(
            {"size": size, "theta": 0.999 * theta, "errors": int((e.margins < theta).sum())}
        )


@dataclass(frozen=True)
class TreeEvidence:
    """A perceptron tree among its rows."""

    tree: Tree
    points: Matrix
    leads: Floats  # of each row's own class

    @cached_property
    def radius(self) -> float:
        """The largest norm of a row."""
        return math.sqrt(squared_norms(self.points).max()) * (1 + 1e-9)

    @cached_property
    def passages(self) -> list[tuple[Indices, Floats]]:
        """For each node, the rows that reach it and their distances, rounded down."""
        found = {
            node: (rows, np.abs(distances))
            for node, rows, distances in self.tree.visits(self.points)
        }
        nowhere = np.zeros(0, np.intp), np.zeros(0)
        blurs = _ROUNDING * (self.radius + np.abs(self.tree.biases))
        return [
            (rows, distances * (1 - 1e-9) - blur)
            for node, blur in enumerate(blurs)
            for rows, distances in [found.get(node, nowhere)]
        ]

    def gammas(self, share: float) -> list[float]:
        """Return for each node the margin that all but this share of its rows clear."""
        clear = (distances[distances > 0] for _, distances in self.passages)
        return [
            min(float(np.quantile(d, share, method="lower")), self.radius)
            if len(d)
            else self.radius
            for d in clear
        ]

    def errors(self, gammas: list[float]) -> int:
        """Return how many rows are wrong, or pass closer to some node than its margin."""
        failed = self.leads <= 0
        for (rows, distances), gamma in zip(self.passages, gammas, strict=True):
            failed[rows[distances < gamma]] = True
        return int(failed.sum())

    def measurements(self) -> dict[str, float]:
        """Return what `explain` lists."""
        found: dict[str, float] = {"hyperplanes": len(self.passages), "radius": self.radius}
        return found | (spread_of(np.array(self.gammas(0))) if self.passages else {})


def _classic_tree(e: TreeEvidence) -> Claims:
    need(bool(e.passages), "the tree has no hyperplane")
    need(e.tree.outputs == 1, "it is for two classes")
    errors = e.errors(gammas := e.gammas(0))
    need(errors == 0, f"the model makes training errors ({errors:,})")
    yield Claim({"radius": e.radius, "gammas": gammas})


def _tree_margins(e: TreeEvidence) -> Claims:
    need(bool(e.passages), "the tree has no hyperplane")
    classes = e.tree.counts.shape[1]
    for gammas in map(e.gammas, _SHARES_TOO_NEAR):
        yield Claim(
            {"radius": e.radius, "gammas": gammas, "classes": classes, "errors": e.errors(gammas)}
        )


def spread_of(margins: Floats) -> dict[str, float]:
    """Return the least and the median margin."""
    return {"least_margin": float(margins.min()), "median_margin": float(np.median(margins))}


VOTE_CLAIMS: dict[str, Callable[[VoteEvidence], Claims]] = {
    "boost.cost": _vote_cost,
    "boost.finite": _finite_vote,
}
TREE_CLAIMS: dict[str, Callable[[TreeEvidence], Claims]] = {
    "tree.bennett": _classic_tree,
    "tree.margin": _tree_margins,
}
