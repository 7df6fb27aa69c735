"""Keep a worker off the cores between requests: thread pools spin for up to 0.3 s after their last job.

A stopped process cannot see its pipe close, so a second one stops it, watches the pipe, and wakes it.
"""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from typing import IO

from . import wire

# Another thread's processor time is booked at the scheduler's tick, which is at most this long.
_TICK_SECONDS = 0.016
_LONGEST_WAIT_SECONDS = 1.0


class Pauser:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._pipes = (requests.fileno(), replies.fileno())
        self._replies = replies
        self._watcher: subprocess.Popen[bytes] | None = None

    def pause(self) -> None:
        """Answer this request once quiet, and return when the next is in the pipe.

        Only the pipe's reader may call this. A signal takes time to arrive, and a read in that time
        would take the request for which the watcher waits.
        """
        # A container's first process cannot be stopped from inside it.
        if not hasattr(signal, "SIGSTOP") or os.getpid() == 1:
            wait_for_threads_to_rest()
            wire.send(self._replies, {})
            return
        if self._watcher is None:
            command = [sys.executable, "-m", __name__, *map(str, (os.getpid(), *self._pipes))]
            pipe = subprocess.PIPE
            self._watcher = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, bufsize=0, pass_fds=self._pipes
            )
        assert self._watcher.stdin
        assert self._watcher.stdout
        self._watcher.stdin.write(b".")
        wire.await_greeting(self._watcher.stdout)


def wait_for_threads_to_rest() -> None:
    end = time.perf_counter() + _LONGEST_WAIT_SECONDS
    while time.perf_counter() < end:
        used = time.process_time()
        time.sleep(_TICK_SECONDS)
        if time.process_time() - used < _TICK_SECONDS / 10:
            return


def _watch(worker: int, requests: int, replies: int) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(ending, signal.SIG_IGN)  # The worker must be woken before these can end it.
    channel = os.fdopen(replies, "wb", buffering=0)
    while os.read(0, 1):
        os.kill(worker, signal.SIGSTOP)
        try:
            wire.send(channel, {})
            select.select([requests, 0], [], [])
        finally:
            os.kill(worker, signal.SIGCONT)
        os.write(1, wire.GREETING)


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
