"""Reads a data file of any supported format, which is told by its content."""

from pathlib import Path

import numpy as np

from widemargin.data.arrays import Matrix
from widemargin.data.dataset import Dataset, Schema
from widemargin.errors import InputError
from widemargin.formats.files import read_bytes
from widemargin.formats.libsvm_data import looks_like_libsvm, read_libsvm
from widemargin.formats.tables import Table, is_number


def read_dataset(path: Path, target: str | None = None, groups: str | None = None) -> Dataset:
    """Return the labelled rows. In a table the label is the last column, unless one is named."""
    content = _read_text(path)
    if looks_like_libsvm(content):
        _refuse_names(path, target, groups)
        return read_libsvm(path, content)
    table = Table.parse(path, content)
    target = (
        [name for name in table.names if name != groups or len(table.names) == 1][-1]
        if target is None
        else target
    )
    columns = tuple(name for name in table.names if name not in (target, groups))
    labels = table.labels(target)
    if not columns:
        raise InputError(f"{path} has no column of features. Columns are separated by commas.")
    if "" in columns:
        raise InputError(
            f"{path}: column {table.names.index('') + 1} has no name. If it holds row numbers, "
            "remove "
            "it: they can give the label away."
        )
    if (
        all(map(is_number, columns))
        and (target in labels or is_number(target))
        and not _counts_up(columns)
    ):
        raise InputError(
            f"{path}, line 1: this looks like data. The first line must name the columns."
        )
    return _dataset(table, Schema(columns, target), groups)


def read_dataset_for(
    schema: Schema | None, path: Path, target: str | None, groups: str | None
) -> Dataset:
    """Return labelled rows with the columns that a model needs."""
    content = _read_text_for(schema, path)
    if schema is None:
        _refuse_names(path, target, groups)
        return read_libsvm(path, content)
    return _dataset(
        Table.parse(path, content), Schema(schema.columns, target or schema.target), groups
    )


def read_features(path: Path, schema: Schema | None) -> Matrix:
    """Return the columns that a model needs, matched by name. Any others are ignored."""
    content = _read_text_for(schema, path)
    if schema is None:
        return read_libsvm(path, content).features
    return Table.parse(path, content).numbers(schema.columns)


def _dataset(table: Table, schema: Schema, groups: str | None) -> Dataset:
    if groups == schema.target:
        raise InputError(f"Column {groups!r} cannot be both the label and the groups.")
    codes = None if groups is None else np.unique(table.words(groups), return_inverse=True)[1]
    return Dataset(table.numbers(schema.columns), table.labels(schema.target), schema, codes)


def _refuse_names(path: Path, *names: str | None) -> None:
    if any(name is not None for name in names):
        raise InputError(
            f"{path} is LIBSVM data, which has no column names for --target or --groups."
        )


def _read_text_for(schema: Schema | None, path: Path) -> bytes:
    content = _read_text(path)
    if looks_like_libsvm(content):
        if schema is not None:
            raise InputError(f"{path} is LIBSVM data, but the model was trained on a table.")
    elif schema is None and b"," in content.partition(b"\n")[0]:
        raise InputError(f"{path} is a table, but the model was trained on LIBSVM data.")
    return content


def _read_text(path: Path) -> bytes:
    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def _counts_up(names: tuple[str, ...]) -> bool:
    """Whether numeric names ascend, as positions, years or wavelengths do."""
    values = [float(name) for name in names]
    return len(values) > 2 and values == sorted(values)
