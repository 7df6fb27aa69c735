"""Time a call."""

from __future__ import annotations

import statistics
import time
import timeit

from .driver import Call

# Long enough for the clock's own cost not to show.
_BATCH_SECONDS = 2e-4


def measure(call: Call, seconds: float) -> float:
    """The median time of one call, over the batches of calls that fit into `seconds`: at least one."""
    timer, batch = timeit.Timer(call), 1
    end = time.perf_counter() + seconds
    # These first calls wake the threads and refill the caches, and count only if no others fit.
    first = timer.timeit(batch)
    while first < _BATCH_SECONDS:
        batch *= 2
        first = timer.timeit(batch)
    times = []
    while time.perf_counter() < end:
        times.append(timer.timeit(batch))
    return statistics.median(times or [first]) / batch
