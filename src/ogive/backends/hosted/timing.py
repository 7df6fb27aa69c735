"""Time a call, and leave the cores quiet for the next contender."""

from __future__ import annotations

import contextlib
import statistics
import time
import timeit
from typing import Iterator, Sequence

from .driver import Call

# Long enough for the clock's own cost not to show.
_BATCH_SECONDS = 2e-4
# Another thread's processor time is booked at the scheduler's tick, commonly every 4 ms or less.
_TICK_SECONDS = 5e-3
_LONGEST_REST_SECONDS = 0.5


class Timer:
    """Times the fastest of several ways to make one call."""

    def __init__(self, calls: Sequence[Call]) -> None:
        with _then_rest():
            trials = [(min(timeit.repeat(call, number=1, repeat=2)), call) for call in calls]
        seconds, call = min(trials, key=lambda trial: trial[0])
        self._timer = timeit.Timer(call)
        self._batch = max(1, int(_BATCH_SECONDS / max(seconds, 1e-7)))

    def measure(self, seconds: float) -> float:
        """The median time of one call, over the batches that fit into `seconds`: at least one."""
        times: list[float] = []
        with _then_rest():
            end = time.perf_counter() + seconds
            while not times or time.perf_counter() < end:
                times.append(self._timer.timeit(self._batch) / self._batch)
        # The first batch wakes the threads and refills the caches.
        return statistics.median(times[1:] or times)


@contextlib.contextmanager
def _then_rest() -> Iterator[None]:
    """Pools spin for up to tens of milliseconds after their last job: wait until they stop."""
    used = _time_of_other_threads()
    yield
    end = time.perf_counter() + _LONGEST_REST_SECONDS
    while _time_of_other_threads() - used > _TICK_SECONDS / 10 and time.perf_counter() < end:
        used = _time_of_other_threads()
        time.sleep(_TICK_SECONDS)


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
