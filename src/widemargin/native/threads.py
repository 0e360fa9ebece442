"""How many threads a call may use."""

import os
from functools import cache

import joblib

_MOST_THREADS = 512


@cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())  # heeds CPU affinity and container quotas


def thread_count(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`, where -1 means all cores, -2 all but one, and so on.

    None means all cores too, unless OMP_NUM_THREADS says otherwise. joblib sets that in its worker
    processes, so a parallel search does not oversubscribe the machine.
    """
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_jobs = int(limit) if limit.isdecimal() and int(limit) > 0 else -1
    return (
        min(int(n_jobs), _MOST_THREADS) if n_jobs > 0 else max(_usable_cores() + 1 + int(n_jobs), 1)
    )
