"""LIBSVM's data format: a row a line, as `label index:value ...`."""

import re
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from widemargin.data.arrays import Sparse, require_moderate
from widemargin.data.dataset import Dataset
from widemargin.errors import InputError
from widemargin.native import _core

_ROW = re.compile(rb"^[ \t]*[^\s,;]+[ \t]+\w+:[^\s,;]*(?:[ \t][^,;\n]*)?(?:#.*)?\r?$", re.MULTILINE)
_LABEL_ALONE = re.compile(rb"\s*(?:#.*|[-+.\deE]+)?\s*")


def looks_like_libsvm(content: bytes) -> bool:
    """Whether the first line that holds more than a label goes on with `index:value`."""
    for line in content[: 1 << 20].split(b"\n"):
        if not _LABEL_ALONE.fullmatch(line):
            return _ROW.match(line) is not None
    return False


def read_libsvm(path: Path, content: bytes) -> Dataset:
    """Return the rows, with index i as column i. A label is spelt as the shortest such number."""
    try:
        labels, values, columns, starts = _core.parse_libsvm(content)
        shape = (len(labels), int(columns.max(initial=0)) + 1)
        features: Sparse = csr_array((values, columns, starts), shape)
        require_moderate(features, "data")
    except ValueError as error:
        raise InputError(f"{path}, {str(error).rstrip('.')}.") from None
    distinct, positions = np.unique(labels + 0.0, return_inverse=True)
    names = np.array([repr(label).removesuffix(".0") for label in distinct.tolist()], np.str_)
    return Dataset(features, names[positions], None)
