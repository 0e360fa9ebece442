"""Reads a data file of any supported format, which is told by its content."""

from pathlib import Path

from widemargin.data.arrays import Matrix
from widemargin.data.dataset import Dataset, Schema
from widemargin.errors import InputError
from widemargin.formats.files import read_bytes
from widemargin.formats.libsvm_data import looks_like_libsvm, read_libsvm
from widemargin.formats.tables import Table


def read_dataset(path: Path, target: str | None = None) -> Dataset:
    """Return the labelled rows. In a table the label is the last column, unless one is named."""
    content = _read_text(path)
    if looks_like_libsvm(content):
        if target is not None:
            raise InputError(f"{path} is LIBSVM data, which has no column names for --target.")
        return read_libsvm(path, content)
    table = Table.parse(path, content)
    target = table.names[-1] if target is None else target
    labels = table.labels(target)
    columns = tuple(name for name in table.names if name != target)
    if not columns:
        raise InputError(
            f"{path} has one column. It needs features and a label, separated by commas."
        )
    if (
        all(_is_number(name) for name in columns)
        and (target in labels or _is_number(target))
        and not _counts_up(columns)
    ):
        raise InputError(
            f"{path}, line 1: this looks like data. The first line must name the columns."
        )
    return Dataset(table.numbers(columns), labels, Schema(columns, target))


def read_features(path: Path, schema: Schema | None) -> Matrix:
    """Return the columns that a model needs, matched by name. Any others are ignored."""
    content = _read_text(path)
    if schema is None:
        if b"," in content.partition(b"\n")[0] and not looks_like_libsvm(content):
            raise InputError(f"{path} is a table, but the model was trained on LIBSVM data.")
        return read_libsvm(path, content).features
    if looks_like_libsvm(content):
        raise InputError(f"{path} is LIBSVM data, but the model was trained on a table.")
    return Table.parse(path, content).numbers(schema.columns)


def _read_text(path: Path) -> bytes:
    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    return content


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _counts_up(names: tuple[str, ...]) -> bool:
    """Whether numeric names ascend, as positions, years or wavelengths do."""
    values = [float(name) for name in names]
    return len(values) > 2 and values == sorted(values)
