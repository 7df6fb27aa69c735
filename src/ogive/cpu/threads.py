"""How many threads to use."""

from __future__ import annotations

import math
import operator
import os

MAX_THREADS = 1024


def _allowed_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        # A container may see every core of its host and have a quota of two.
        with open("/sys/fs/cgroup/cpu.max", encoding="ascii") as file:
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return cpus
    return min(cpus, math.ceil(quota / period))


def checked_thread_count(count: int, source: str = "the number of threads") -> int:
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"{source} must be a whole number, not {count!r}")
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{source} must be from 1 to {MAX_THREADS}, not {count}")
    return operator.index(count)


def default_thread_count() -> int:
    if own := os.environ.get("OGIVE_NUM_THREADS", "").strip():
        if not own.isdecimal():
            raise ValueError(f"OGIVE_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, not {own!r}")
        return checked_thread_count(int(own), "OGIVE_NUM_THREADS")
    # OpenMP's variable lists a count for each level of nesting. What it cannot use, it ignores.
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(
        _allowed_cpus(), int(openmp) if openmp.isdecimal() and int(openmp) else MAX_THREADS, MAX_THREADS
    )
