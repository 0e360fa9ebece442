"""Millions of rows, and what a fit on a cluster sends.

    python benchmarks/large.py ringnorm        time and memory against the rows, and against a peer
    python benchmarks/large.py fashion         accuracy against time; redraws the manual's chart
    python benchmarks/large.py fashion-peer    scikit-learn's SVC on the same rows; takes minutes
    python benchmarks/large.py cluster         rounds and bytes on a LocalCluster

Fashion-MNIST comes from Debian's dataset-fashion-mnist, or from `--fashion FOLDER`.
"""

import argparse
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
import sklearn.svm
from distributed import Client, LocalCluster
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from scipy.stats import ncx2
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from widemargin import SVC, LinearSVC, LowRankSVC

from kernel import best_time, in_fresh_process, peak_megabytes
from public_data import FASHION_FOLDER, fashion

FEATURES = 20
CHART = Path(__file__).parents[1] / "docs" / "fashion-mnist.png"


def ringnorm(rows: int, seed: int) -> tuple[Any, Any]:
    """Return Breiman's ringnorm: N(0, 4I) against N(a, I), where a has length 1."""
    rng = np.random.default_rng(seed)
    y, X = rng.integers(2, size=rows), rng.standard_normal((rows, FEATURES))
    X *= (2 - y)[:, None]
    X += (y / math.sqrt(FEATURES))[:, None]
    return X, y


def bayes_error() -> float:
    """Return ringnorm's least error. The best boundary is a sphere about 4a/3."""
    squared_radius = 8 / 3 * (FEATURES * math.log(2) + 1 / 6)
    wide_inside = ncx2.cdf(squared_radius / 4, FEATURES, 4 / 9)
    return float(wide_inside + ncx2.sf(squared_radius, FEATURES, 1 / 9)) / 2


def on_ringnorm(model: Any, rows: int) -> tuple[float, float, float]:
    """Return the fit's seconds, the whole process's peak memory, and the error on fresh rows."""
    X, y = ringnorm(rows, seed=0)
    seconds, _ = best_time(lambda: model.fit(X, y))
    peak, scores = peak_megabytes(), [model.score(*ringnorm(100_000, 1 + k)) for k in range(10)]
    return seconds, peak, 1 - float(np.mean(scores))


def ringnorm_table(_: Path) -> None:
    """Print a row for each model, fitted in a process of its own."""
    gamma = 1 / (FEATURES * ringnorm(200_000, seed=0)[0].var())
    runs = [("LowRankSVC()", LowRankSVC(), rows) for rows in (2_000_000, 200_000)]
    runs += [
        (f"LowRankSVC(n_landmarks={m})", LowRankSVC(n_landmarks=m), 200_000) for m in (25, 50, 100)
    ]
    for m in (25, 50, 100, 500):
        mapping = Nystroem(gamma=gamma, n_components=m, random_state=0)
        peer = make_pipeline(mapping, sklearn.svm.LinearSVC())
        runs.append((f"Nystroem(n_components={m}) + LinearSVC", peer, 200_000))
    print(f"The Bayes error is {bayes_error():.3%}.\n")
    print("| Model | Rows | Fit, s | Peak MB | Error |\n|---|--:|--:|--:|--:|")
    for name, model, rows in runs:
        seconds, peak, error = in_fresh_process(on_ringnorm, model, rows)
        print(f"| {name} | {rows:,} | {seconds:.2f} | {peak:,.0f} | {error:.3%} |", flush=True)


def on_fashion(models: dict[str, Any], folder: Path) -> list[tuple[float, float]]:
    """Print and return each model's seconds to fit and its test accuracy, from one run."""
    train, test, results = fashion(folder, "train"), fashion(folder, "t10k"), []
    print("| Model | Fit, s | CPU, s | Predict, s | Accuracy |\n|---|--:|--:|--:|--:|")
    for name, model in models.items():
        began, used = time.perf_counter(), time.process_time()
        model.fit(*train)
        fitted, used = time.perf_counter(), time.process_time() - used
        accuracy = model.score(*test)
        times = f"{fitted - began:.1f} | {used:.1f} | {time.perf_counter() - fitted:.2f}"
        print(f"| {name} | {times} | {accuracy:.2%} |", flush=True)
        results.append((fitted - began, 100 * accuracy))
    return results


def fashion_table(folder: Path) -> None:
    """Print the low-rank models beside the exact one, and draw them."""
    budgets = (30, 100, 300, 1000)
    models = {
        f"LowRankSVC(C=10, n_landmarks={m})": LowRankSVC(C=10, n_landmarks=m) for m in budgets
    }
    *low_rank, exact = on_fashion(models | {"SVC(C=10)": SVC(C=10)}, folder)

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*low_rank, strict=True), "o-", label="LowRankSVC(C=10), by landmarks")
    axes.plot(*exact, "D", label="SVC(C=10), exact")
    for budget, point in zip(budgets, low_rank, strict=True):
        axes.annotate(f"{budget:,}", point, (6, -12), textcoords="offset points")
    axes.set(xscale="log", xlabel="Seconds to fit", ylabel="Test accuracy, %")
    axes.set_title("Fashion-MNIST, 60,000 rows")
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(CHART, dpi=110)


def fashion_peer_table(folder: Path) -> None:
    """Print scikit-learn's row for the same table."""
    on_fashion({"scikit-learn's SVC(C=10)": sklearn.svm.SVC(C=10)}, folder)


def loopback_bytes() -> int:
    """Return all that this machine's processes have sent each other over TCP."""
    return int(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)


def partitioned_ringnorm(partitions: int, rows: int) -> tuple[Any, Any]:
    """Return ringnorm in partitions of so many rows, made and held by the workers."""
    block = lambda block_id: np.column_stack(ringnorm(rows, block_id[0]))  # noqa: E731
    chunks = ((rows,) * partitions, (FEATURES + 1,))
    table = da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0)))
    return table[:, :-1].map_blocks(np.ascontiguousarray), table[:, -1].astype(np.int8)


def cluster_table(_: Path) -> None:
    """Print what each fit sends between two workers, their scheduler and the client."""
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    models = [LowRankSVC(), LinearSVC(), LinearSVC(loss="hinge"), LinearSVC(penalty="l1")]
    print("| Model | Partitions | Rows | Data, MB | Rounds | Sent, MB | Seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.ERROR, **local
        ) as cluster,
        Client(cluster) as client,
    ):
        LowRankSVC(n_landmarks=5).fit(*partitioned_ringnorm(4, 100))  # the workers' imports
        for partitions, rows in ((8, 25_000), (8, 250_000), (32, 62_500)):
            X, y = client.persist(partitioned_ringnorm(partitions, rows))
            client.gather(client.compute([X.sum(), y.sum()]))
            for model in models:
                began, before = time.perf_counter(), loopback_bytes()
                model.fit(X, y)
                print(
                    f"| {model} | {partitions} | {len(X):,} | {X.nbytes / 1e6:.0f} | "
                    f"{model.n_iter_} | {(loopback_bytes() - before) / 1e6:.1f} | "
                    f"{time.perf_counter() - began:.1f} |",
                    flush=True,
                )


PARTS: dict[str, Callable[[Path], None]] = {
    "ringnorm": ringnorm_table,
    "fashion": fashion_table,
    "fashion-peer": fashion_peer_table,
    "cluster": cluster_table,
}


def main() -> None:
    """Print the table of each part that is asked for."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--fashion", type=Path, default=FASHION_FOLDER)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.fashion)


if __name__ == "__main__":
    main()
