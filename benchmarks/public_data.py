"""The public data sets that the benchmarks use, from a folder that holds them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_files

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"

_LIBSVM_FILES = {"a9a": ["a9a.gz"], "svmguide1": ["svmguide1", "svmguide1.t"]}


def load(name: str, folder: Path) -> tuple[Any, Any]:
    """Return dense X and y. Categories are one-hot, and svmguide1's two files are pooled."""
    if name in _LIBSVM_FILES:
        parts = load_svmlight_files([str(folder / file) for file in _LIBSVM_FILES[name]])
        return np.vstack([X.toarray() for X in parts[::2]]), np.concatenate(parts[1::2])
    table = pd.read_csv(next(folder.glob(f"{name}.csv*")))
    X = pd.get_dummies(table.iloc[:, :-1]).to_numpy(float)
    return X, pd.factorize(table.iloc[:, -1], sort=True)[0]


def load_binary(name: str, folder: Path) -> tuple[Any, Any]:
    """As `load`, with letter as A-M against N-Z, and shuttle's largest class against the rest."""
    X, y = load(name, folder)
    return X, y < 13 if name == "letter" else y == pd.Series(y).mode()[0]
