"""Rows with their repeats merged into weights."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.data.arrays import Indices, Matrix
from widemargin.data.row_hashes import hash_rows
from widemargin.learners.classifier import LabelledRows


class Distinct(NamedTuple):
    """Points with their labels and weights, and the row that each was first found in."""

    points: Matrix
    data: LabelledRows
    rows: Indices


def distinct(points: Matrix, data: LabelledRows) -> Distinct:
    """Return each weighted row once, in an order that its values decide.

    So a random learner gives the same model for any order of the rows, and for a weight of 2 as
    for a row that comes twice. Repeats also stay on one side of a split.
    """
    rows = np.flatnonzero(data.full_weights > 0)
    hashes = hash_rows(points)[rows]
    order = np.lexsort((data.labels[rows], hashes))
    rows, hashes = rows[order], hashes[order]
    is_first = np.concatenate([[True], (np.diff(hashes) != 0) | (np.diff(data.labels[rows]) != 0)])
    weights = np.add.reduceat(data.weights[rows], np.flatnonzero(is_first))
    rows = rows[is_first]
    return Distinct(points[rows], replace(data, labels=data.labels[rows], weights=weights), rows)
