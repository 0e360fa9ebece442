"""The public data sets that the benchmarks use, from a folder that holds them."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_files

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist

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


def fashion(folder: Path, part: str, rows: int | None = None) -> tuple[Any, Any]:
    """Return Fashion-MNIST's pixels, from 0 to 1, and the labels."""
    pixels = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784)[:rows] / 255
    return X, np.frombuffer(labels, np.uint8, offset=8)[:rows]
