"""Time a call."""

from __future__ import annotations

import contextlib
import os
import statistics
import time
import timeit
from typing import Iterator

from .driver import Call

# Long enough for the clock's own cost not to show.
_BATCH_SECONDS = 2e-4
_THREADS = "/proc/self/task"


def measure(call: Call, seconds: float) -> float:
    """The median time of one call, over the batches of calls that fit into `seconds`: at least one."""
    timer, batch = timeit.Timer(call), 1
    end = time.perf_counter() + seconds
    with _threads_apart():
        call()
    # These calls find the size of a batch, and count only if no others fit.
    first = timer.timeit(batch)
    while first < _BATCH_SECONDS:
        batch *= 2
        first = timer.timeit(batch)
    times = []
    while time.perf_counter() < end:
        times.append(timer.timeit(batch))
    return statistics.median(times or [first]) / batch


@contextlib.contextmanager
def _threads_apart() -> Iterator[None]:
    """Have a pool wake on other processors than the caller's.

    Linux can wake a helper beside the caller and leave it there for many rounds, in each of which an
    OpenMP barrier then takes 8 ms a call.
    """
    allowed = sorted(os.sched_getaffinity(0)) if os.path.isdir(_THREADS) else []
    if len(allowed) < 2:
        yield
        return
    _confine_threads(allowed[1:])
    os.sched_setaffinity(0, allowed[:1])
    try:
        yield
    finally:
        _confine_threads(allowed)


def _confine_threads(processors: list[int]) -> None:
    for thread in os.listdir(_THREADS):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), processors)
