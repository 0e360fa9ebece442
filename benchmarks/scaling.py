"""How the engine's speed changes with the threads, the instruction set, the rows and the batch.

    python benchmarks/scaling.py [hardware|rows|one-row ...] [--data FOLDER] [--fashion FOLDER]

Run it on an idle machine. A time is the best of up to five runs, in a fresh process.
"""

import argparse
import os
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import sklearn.svm

import widemargin
from widemargin.native._core import cpu_info

from kernel import Workload, in_fresh_process, measure, public, ratio, waves
from public_data import FASHION_FOLDER, FOLDER


def seconds_with(workload: Workload, threads: int, isa: str) -> tuple[float, float]:
    """Return the seconds to fit and to predict."""
    os.environ["WIDEMARGIN_ISA"] = isa
    try:
        own = replace(workload, parameters=workload.parameters | {"n_jobs": threads})
        return in_fresh_process(measure, "widemargin", own)[:2]
    finally:
        del os.environ["WIDEMARGIN_ISA"]


def hardware(workloads: dict[str, Workload]) -> None:
    """Two threads against one, and the best instruction set against the next."""
    best, supported = cpu_info()
    slower = supported[max(supported.index(best) - 1, 0)]
    print(
        f"| Workload | Fit on two threads | Predict on two | Fit with {slower} | Predict with "
        f"{slower} |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, workload in workloads.items():
        # The ratios are small beside a shared machine's drift, so the three take turns.
        ways = ((2, best), (1, best), (2, slower))
        turns = [[seconds_with(workload, *way) for way in ways] for _ in range(3)]
        usual, alone, narrow = np.min(turns, axis=0)
        gains = [f"{one / two:.2f}x" for one, two in zip(alone, usual, strict=True)]
        shares = [f"{wide / slow:.0%}" for wide, slow in zip(usual, narrow, strict=True)]
        print(f"| {name} | {' | '.join(gains + shares)} |", flush=True)


def rows(_: dict[str, Workload]) -> None:
    """Ten times the rows of one made-up problem, with the default cache."""
    print("| Rows x features | Fit, s | On one thread | MB |\n|---|--:|--:|--:|")
    for features, counts in ((10, (20_000, 200_000)), (300, (5000, 50_000))):
        for count in counts:
            load = partial(waves, count, features, 2)
            (fit, _, memory, _), (alone, *_) = (
                in_fresh_process(measure, "widemargin", Workload("SVC", load, {"n_jobs": threads}))
                for threads in (2, 1)
            )
            print(
                f"| {count * 4 // 5:,} x {features} | {fit:.3g} | {alone:.3g} | {memory:.0f} |",
                flush=True,
            )


def one_row(workloads: dict[str, Workload]) -> None:
    """`predict` on a single row, for models of up to 5,000 rows."""
    print("| Workload | One row, µs | Speed-up |\n|---|--:|--:|")
    for name, workload in workloads.items():
        X, y = workload.load()
        models = (
            module.SVC(**workload.parameters).fit(X[:5000], y[:5000])
            for module in (widemargin, sklearn.svm)
        )
        ours, theirs = (
            min(timeit.repeat(partial(model.predict, X[-1:]), number=100)) / 100 for model in models
        )
        print(f"| {name} | {1e6 * ours:.0f} | {ratio(theirs, ours)} |", flush=True)


def main() -> None:
    """Run the parts that are named, or all."""
    parts = {"hardware": hardware, "rows": rows, "one-row": one_row}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--data", type=Path, default=FOLDER)
    parser.add_argument("--fashion", type=Path, default=FASHION_FOLDER)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](public(arguments.data, arguments.fashion))
        print()


if __name__ == "__main__":
    main()
