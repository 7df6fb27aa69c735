"""One worker process: start it through any command, exchange messages under a time limit, and end it."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from importlib import resources
from typing import IO, Any, TypeVar

import psutil
from numpy.typing import NDArray

from ogive.backends.errors import Unavailable, WorkerFailed
from ogive.backends.hosted import wire

T = TypeVar("T")

# One argument that means `exec(input())` whether or not a shell reads it again, as ssh's does.
# A shell drops the quotes and stops at the #; Python sees a string, then the statement.
_RUN_FIRST_LINE = "'''exec(input())' #''';exec(input())"
_SECONDS_TO_LEAVE = 1.0


class Process:
    """A Python that runs the `hosted` package, which it is sent as source."""

    def __init__(self, command: Sequence[str], verbose: bool) -> None:
        self._command = shlex.join(command)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        try:
            self._child = subprocess.Popen(
                [*command, "-c", _RUN_FIRST_LINE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if verbose else self._log,
                bufsize=0,
            )
        except OSError as error:
            self._log.close()
            raise Unavailable(f"cannot run {command[0]!r}: {error.strerror}") from None
        assert self._child.stdin
        assert self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout
        #: A directory that lasts as long as the process.
        self.scratch = tempfile.mkdtemp(prefix="ogive-")
        self.stop = weakref.finalize(self, _stop, self._child, self._log, self.scratch, os.getpid())

    @property
    def alive(self) -> bool:
        return self.stop.alive and self._child.poll() is None

    def boot(self, timeout: float) -> None:
        """Send the worker its source, and wait until it listens."""

        def greet() -> None:
            wire.write_all(self._requests, _first_line(self.scratch))
            wire.await_greeting(self._replies)

        try:
            self._within(timeout, greet)
        except (EOFError, OSError):
            raise Unavailable(f"{self._command!r} did not start a worker ({self._last_words()})") from None

    def exchange(self, header: wire.Header, arrays: Sequence[NDArray[Any]], timeout: float) -> wire.Message:
        """Send a request and return its reply."""

        def talk() -> wire.Message:
            self._send(header, arrays, timeout)
            return wire.receive(self._replies)

        return self._converse(timeout, talk)

    def post(self, header: wire.Header, timeout: float) -> None:
        """Send a request, and leave its reply for `collect`."""
        self._converse(timeout, lambda: self._send(header, (), timeout))

    def collect(self, timeout: float) -> wire.Message:
        """The reply to the oldest request that was posted."""
        return self._converse(timeout, lambda: wire.receive(self._replies))

    def _send(self, header: wire.Header, arrays: Sequence[NDArray[Any]], timeout: float) -> None:
        # Killing ssh or docker does not reach the worker, so it keeps the time as well.
        wire.send(self._requests, {**header, "deadline": timeout + _SECONDS_TO_LEAVE}, arrays)

    def _converse(self, timeout: float, talk: Callable[[], T]) -> T:
        try:
            return self._within(timeout, talk)
        except (EOFError, OSError):
            raise WorkerFailed(f"the worker died ({self._last_words()})") from None
        except ValueError:
            self.stop()
            raise WorkerFailed(f"{self._command!r} garbled the worker's reply") from None

    def _within(self, timeout: float, talk: Callable[[], T]) -> T:
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(talk())
            except Exception as error:
                outcome.set_exception(error)

        try:
            # A daemon, since a process that we cannot kill may hold the pipe open.
            threading.Thread(target=run, daemon=True).start()
            if not wait([outcome], timeout).done:
                raise WorkerFailed(f"the worker gave no answer in {timeout:g} s and was stopped")
        except BaseException:
            self.stop()
            raise
        return outcome.result()

    def _last_words(self) -> str:
        """Stop a worker that has closed its pipe, and say how it ended."""
        status = _reap(self._child)
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 4096))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        self.stop()
        ending = f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"
        return f"{ending}: {lines[-1].strip()[:200]}" if lines else ending


def _first_line(scratch: str) -> bytes:
    sources = {
        file.name.removesuffix(".py"): file.read_text(encoding="utf-8")
        for file in resources.files("ogive.backends.hosted").iterdir()
        if file.name.endswith(".py")
    }
    boot = sources.pop("boot")
    return f"exec({boot!a}); boot({sources!a}, {scratch!a})\n".encode()


def _reap(child: "subprocess.Popen[bytes]") -> int:
    assert child.stdin
    child.stdin.close()  # The worker's cue to leave, wherever it runs.
    try:
        return child.wait(_SECONDS_TO_LEAVE)
    except subprocess.TimeoutExpired:
        _kill_with_descendants(child)
        return child.wait()


def _kill_with_descendants(child: "subprocess.Popen[bytes]") -> None:
    # A process group of its own would cut the command off from the terminal, where ssh asks for a password.
    descendants = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(child.pid).children(recursive=True)
    child.kill()
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()


def _stop(child: "subprocess.Popen[bytes]", log: IO[bytes], scratch: str, owner: int) -> None:
    if os.getpid() != owner:  # A forked copy of the parent does not own the worker.
        return
    _reap(child)
    assert child.stdout
    child.stdout.close()
    log.close()
    shutil.rmtree(scratch, ignore_errors=True)
