"""Comma-separated tables with a header, and numbers in every column but the label's."""

from __future__ import annotations

import csv
import difflib
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from widemargin.data.arrays import LARGEST_VALUE, Dense
from widemargin.data.dataset import Labels
from widemargin.errors import InputError

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")


@dataclass(frozen=True)
class Table:
    """A file's cells as text, so that a bad one can be named."""

    path: Path
    text: str
    names: tuple[str, ...]
    cells: pl.DataFrame

    @classmethod
    def parse(cls, path: Path, content: bytes) -> Table:
        """Split the file into cells, skipping blank lines."""
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: this is not UTF-8 text. Save it as CSV in UTF-8."
            ) from None
        records = _records(path, text)
        line, header = next(records, (1, []))
        names = tuple(name.strip() for name in header)
        _check_header(f"{path}, line {line}", names)
        rows = []
        for line, row in records:
            if len(row) != len(names):
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells, but the header has {len(names)}."
                )
            rows.append(row)
        if not rows:
            raise InputError(f"{path} has a header but no rows.")
        cells = pl.DataFrame(rows, {str(k): pl.String for k in range(len(names))}, orient="row")
        return cls(path, text, names, cells.select(pl.all().str.strip_chars()))

    def numbers(self, names: Sequence[str]) -> Dense:
        """Return these columns as a matrix."""
        matrix = np.empty((len(self.cells), len(names)))
        for place, name in enumerate(names):
            column = self._column(name)
            matrix[:, place] = column.cast(pl.Float64, strict=False).to_numpy()
            usable = np.abs(matrix[:, place]) <= LARGEST_VALUE
            if not usable.all():
                row = int(usable.argmin())
                cause = (
                    f"{column[row][:40]!r} is not a usable number"
                    if column[row]
                    else "the cell is empty"
                )
                raise self._error(row, name, f"{cause}. Every cell but the label must be a number")
        return matrix

    def words(self, name: str) -> Labels:
        """Return this column as text, with no cell missing."""
        words: Labels = self._column(name).to_numpy().astype(np.str_)
        if (missing := np.isin(words, _MISSING)).any():
            row = int(missing.argmax())
            raise self._error(
                row,
                name,
                f"the value is missing ({str(words[row])!r}). Fill it in, or drop the row",
            )
        return words

    def labels(self, name: str) -> Labels:
        """Return this column as classes, each spelt in one way."""
        labels = self.words(name)
        spellings: dict[float | str, str] = {}
        for row in np.sort(np.unique(labels, return_index=True)[1]).tolist():
            label = str(labels[row])
            if (other := spellings.setdefault(_meaning(label), label)) != label:
                raise self._error(
                    row, name, f"{label!r} looks like {other!r} above. Spell each class in one way"
                )
        return labels

    def _column(self, name: str) -> pl.Series:
        if name not in self.names:
            nearest = difflib.get_close_matches(name, self.names, 8, cutoff=0)
            raise InputError(
                f"{self.path} has no column {name!r}. It has {', '.join(map(repr, nearest))}"
                f"{' and more' if len(self.names) > len(nearest) else ''}."
            )
        return self.cells.to_series(self.names.index(name))

    def _error(self, row: int, name: str, cause: str) -> InputError:
        line, _ = next(islice(_records(self.path, self.text), row + 1, None))
        return InputError(f"{self.path}, line {line}, column {name!r}: {cause}.")


def is_number(text: str) -> bool:
    """Return whether the text is a number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def _meaning(label: str) -> float | str:
    """Return what is left of a label once the accidents of typing are taken away."""
    if is_number(label):
        return float(label)
    plain = " ".join(unicodedata.normalize("NFKC", label).split()).rstrip(".") or label
    return plain.casefold() if len(plain) > 1 else plain  # "a" and "A" may well be two classes


def _records(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}.") from None


def _check_header(place: str, names: tuple[str, ...]) -> None:
    if not names:
        raise InputError(f"{place}: the file is empty.")
    if len(names) == 1 and any(separator in names[0] for separator in ";\t|"):
        raise InputError(f"{place}: the columns must be separated by commas.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{place}: {count} columns are named {name!r}. The first line must name each column."
        )
