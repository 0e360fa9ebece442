"""Runs the core's workloads with little memory to spare: each must finish or raise `MemoryError`.

Usage: python -m reliability.allocation FIRST_SEED COUNT
"""

import warnings
from functools import cache

import numpy as np

from reliability.campaign import memory_capped, run_campaign
from reliability.problems import Dice
from reliability.workloads import workloads

# That one calls OpenBLAS from new threads, and OpenBLAS ends the process if it gets no memory.
WORKLOADS = [workload for name, workload in workloads().items() if name != "low rank"]


@cache
def _answer(workload):
    return workload(1)


def _hoard():
    """Take what the allocator has in hand, so that the cap is all that is left."""
    blocks = []
    with memory_capped(0):
        try:
            while True:
                blocks.append(np.empty(1 << 14, np.uint8))
        except MemoryError:
            return blocks


def trial(seed):
    dice, workload = Dice(seed), WORKLOADS[seed % len(WORKLOADS)]
    expected, spare, threads = _answer(workload), 2 ** dice.rng.uniform(16, 24.5), dice.pick(1, 3)
    blocks = _hoard()
    try:
        with memory_capped(int(spare)):
            answer = workload(threads)
    except MemoryError as error:
        return "MemoryError in the core" if "bad_alloc" in str(error) else "MemoryError in Python"
    finally:
        blocks.clear()
    assert np.array_equal(answer, expected), "a shortage of memory changed the answer"
    return "finished"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_campaign(trial)
