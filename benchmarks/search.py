"""The time that tuning takes, against scikit-learn.

python benchmarks/search.py [--data FOLDER]
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVCSearch

from kernel import best_time
from public_data import FOLDER, load

CS = [0.25, 1, 4, 16, 64, 256]
GAMMAS = [2.0**k for k in (-9, -7, -5, -3, -1)]


def whole_grid(name: str, folder: Path) -> None:
    """Print a row for 30 settings by 5 folds, on up to 5,000 standardised rows."""
    X, y = load(name, folder)
    rows = np.random.default_rng(0).permutation(len(y))[:5000]
    X, y = StandardScaler().fit_transform(X[rows]), y[rows]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = GridSearchCV(
        sklearn.svm.SVC(cache_size=2000), {"C": CS, "gamma": GAMMAS}, cv=folds, n_jobs=-1
    )
    seconds, ours = best_time(lambda: SVCSearch(CS, GAMMAS, cv=folds).fit(X, y))
    peer_seconds, _ = best_time(lambda: peer.fit(X, y))
    print(
        f"| {name} | {seconds:.2f} | {peer_seconds / seconds:.0f}x | {ours.best_score_:.4f} | "
        f"{peer.best_score_:.4f} |",
        flush=True,
    )


def main_job(folder: Path, seed: int) -> list[float]:
    """Return the seconds and test error of `widemargin train` on magic, then of one peer fit."""
    table = pd.read_csv(folder / "magic.csv.gz").sample(frac=1, random_state=seed)
    train, test = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]
    command = [sys.executable, "-m", "widemargin"]
    with tempfile.TemporaryDirectory() as scratch:
        train.to_csv(Path(scratch, "train.csv"), index=False)
        test.to_csv(Path(scratch, "test.csv"), index=False)
        began = time.perf_counter()
        subprocess.check_output([*command, "train", "train.csv"], cwd=scratch)
        seconds = time.perf_counter() - began
        written = subprocess.check_output(
            [*command, "predict", "train.wm", "test.csv"], cwd=scratch
        )
    error = (
        pd.read_csv(io.BytesIO(written))["prediction"].to_numpy() != test["label"].to_numpy()
    ).mean()

    peer = make_pipeline(StandardScaler(), sklearn.svm.SVC(C=10, gamma=0.1))
    began = time.perf_counter()
    peer.fit(train.iloc[:, :-1], train["label"])
    return [
        seconds,
        error,
        time.perf_counter() - began,
        1 - peer.score(test.iloc[:, :-1], test["label"]),
    ]


def main() -> None:
    """Print both comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=FOLDER)
    folder = parser.parse_args().data

    runs = np.array([main_job(folder, seed) for seed in range(5)])
    seconds, error, peer_seconds, peer_error = runs.mean(axis=0)
    print(
        f"widemargin train on magic: {seconds:.1f} s (at most {runs[:, 0].max():.1f}), test error "
        f"{error:.2%}"
    )
    print(f"One SVC(C=10, gamma=0.1): {peer_seconds:.1f} s, test error {peer_error:.2%}\n")
    print("| Data | Seconds | Speed-up | Best score | GridSearchCV's |\n|---|--:|--:|--:|--:|")
    for name in ("svmguide1", "spam", "satellite", "dna"):
        whole_grid(name, folder)


if __name__ == "__main__":
    main()
