"""Runs the core with little memory to spare: each workload must finish or raise `MemoryError`.

Usage: python -m reliability.allocation FIRST_SEED COUNT

The cap holds only during calls to the core, since NumPy and OpenBLAS can crash when theirs fail.
"""

import warnings
from contextlib import suppress
from functools import cache, partial
from unittest import mock

import numpy as np

from widemargin.native import _core

from reliability.campaign import memory_capped, run_campaign
from reliability.problems import Dice
from reliability.workloads import workloads

# These run Python code during their calls to the core.
LEFT_OUT = ("low rank", "kernel path", "boosted learner")
WORKLOADS = [workload for name, workload in workloads().items() if name not in LEFT_OUT]
FUNCTIONS = {name: x for name, x in vars(_core).items() if callable(x) and name[0] != "_"}


@cache
def _answer(workload):
    return workload(1)


def _starved(function, spare_bytes, *arguments, **keywords):
    hoard = []  # what the allocator has in hand, which the cap does not count
    with memory_capped(0), suppress(MemoryError):
        while True:
            hoard.append(bytes(1 << 14))
    try:
        with memory_capped(spare_bytes):
            return function(*arguments, **keywords)
    finally:
        hoard.clear()


def trial(seed):
    dice, workload = Dice(seed), WORKLOADS[seed % len(WORKLOADS)]
    expected, spare_bytes = _answer(workload), int(2 ** dice.rng.uniform(14, 24.5))
    starved = {name: partial(_starved, x, spare_bytes) for name, x in FUNCTIONS.items()}
    try:
        with mock.patch.multiple(_core, **starved):
            answer = workload(dice.pick(1, 3))
    except MemoryError as error:
        return "MemoryError in the core" if "bad_alloc" in str(error) else "MemoryError in Python"
    assert np.array_equal(answer, expected), "a shortage of memory changed the answer"
    return "finished"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_campaign(trial)
