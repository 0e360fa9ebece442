"""Seals some of a file's rows, and learns from the others how to read them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from widemargin.certificates.seal import split_groups, split_rows
from widemargin.data.arrays import Indices
from widemargin.data.dataset import Dataset
from widemargin.data.indexed import IndexedRows
from widemargin.data.schema import Column, Inputs, Kind, Positions, Spelling
from widemargin.data.words import spelling_with
from widemargin.errors import InputError
from widemargin.progress import Progress
from widemargin.tables.dates import settle_order
from widemargin.tables.survey import survey
from widemargin.tables.table import Table
from widemargin.tables.target import Target, read_target, survey_target
from widemargin.training import intake

_LEAST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the user says about a table's columns."""

    target: str | None = None
    groups: str | None = None
    task: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    spelling: Spelling = field(default_factory=spelling_with)


@dataclass(frozen=True)
class Prepared:
    """All the labelled rows as numbers, and which of them may be learnt from."""

    inputs: Inputs
    classes: tuple[str, ...]  # none for regression
    data: Dataset
    work: Indices
    sealed: Indices
    # If `data` is a sample of a big file, this reads all of that but the sealed rows, in pieces.
    rest: Callable[[Progress | None], Iterator[Dataset]] | None = None


def prepare(rows: intake.Rows, wishes: Wishes, seed: int, cautions: list[str]) -> Prepared:
    """Return the rows ready for training. Nothing about the features owes to the sealed ones."""
    spelling, place = wishes.spelling, _target_place(rows, wishes)
    rows = intake.with_labels_only(rows, place, spelling, cautions)
    groups = intake.group_codes(rows, wishes.groups, spelling)
    units = len(rows) if groups is None else int(groups.max()) + 1
    if units < _LEAST_ROWS:
        raise InputError(
            f"{rows.source}: There are {units} {'rows' if groups is None else 'groups'}. Training "
            f"and certifying need at least {_LEAST_ROWS}."
        )
    work, sealed = split_rows(len(rows), seed) if groups is None else split_groups(groups, seed)

    unsealed = rows.take(np.sort(work))
    target = survey_target(intake.target_cells(unsealed, place), spelling, wishes.task)
    cautions += target.cautions
    inputs: Inputs
    if isinstance(rows, Table) and isinstance(unsealed, Table):
        for column in range(len(rows.names)):
            settle_order(rows.cells(column))
        inputs = survey(unsealed, spelling, _settled(rows, wishes, place, target))
    else:
        assert isinstance(rows, IndexedRows)
        first = int(rows.features.indices.min(initial=1))  # 0 or 1
        inputs = Positions(max(rows.largest_index + 1 - first, 1), first)

    labels = read_target(intake.target_cells(rows, place), spelling, target)
    data = Dataset(intake.features_of(inputs, rows), labels, rows.lines, groups)
    if not target.classes and (gaps := np.isnan(labels)).any():
        cautions.append(f"{rows.source}: {gaps.sum():,} more rows with no target were left out.")
        work, sealed = ((np.cumsum(~gaps) - 1)[part[~gaps[part]]] for part in (work, sealed))
        if min(len(work), len(sealed)) < 2:
            raise InputError(f"{rows.source}: too few rows have a target.")
        data = data.take(np.flatnonzero(~gaps))
    return Prepared(inputs, target.classes, data, work, sealed)


def _target_place(rows: intake.Rows, wishes: Wishes) -> int:
    """By default it is the last column that is not spoken for."""
    if isinstance(rows, IndexedRows):
        named = (*wishes.ignore, *wishes.categorical, *wishes.numeric)
        intake.refuse_names(rows, wishes.target, wishes.groups, *named)
        return 0
    if len(rows.names) < 2:
        raise InputError(
            f"{rows.source} has only one column, but training needs features and a target. If "
            "there are more, name their separator with --separator."
        )
    if wishes.target is not None:
        return rows.place_of(wishes.target)
    aside = {rows.place_of(name) for name in (*wishes.ignore, wishes.groups) if name is not None}
    return max(set(range(len(rows.names))) - aside, default=0)


def _settled(table: Table, wishes: Wishes, place: int, target: Target) -> dict[int, Kind | Column]:
    settled: dict[int, Kind | Column] = {
        place: Column(table.names[place], "target", unit=target.unit)
    }
    roles: list[tuple[Sequence[str], Kind, str]] = [
        ([] if wishes.groups is None else [wishes.groups], "unused", "the groups"),
        (wishes.ignore, "unused", "--ignore"),
        (wishes.categorical, "category", ""),
        (wishes.numeric, "number", ""),
    ]
    for names, kind, note in roles:
        for column in dict.fromkeys(map(table.place_of, names)):
            if column in settled:
                raise InputError(
                    f"Column {table.names[column]!r} was given two roles. A column is the target, "
                    "the groups, ignored, categorical or numeric. For the target's kind, use "
                    "--task."
                )
            settled[column] = Column(table.names[column], kind, note=note) if note else kind
    return settled
