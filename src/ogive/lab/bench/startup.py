"""The time from starting Python to a first result, beside that of importing NumPy."""

import subprocess
import sys
import tempfile
import time
from typing import Final

from ogive.backends import BackendError

# Each key of the result, with its call's name and text. A row's gradient is the slowest to compile.
_FIRST_CALLS: Final = {
    "ogive_seconds": ("tanh", "ogive.tanh(x)"),
    "softmax_seconds": ("softmax", "ogive.softmax(x)"),
    "softmax_vjp_seconds": ("vjp(softmax)", "ogive.vjp(ogive.softmax)(x, x)"),
}
_PROGRAMS: Final = {"numpy_seconds": "import numpy"} | {
    key: f"import numpy, ogive; x = numpy.ones(5, 'float32'); {call}"
    for key, (_, call) in _FIRST_CALLS.items()
}
_ROUNDS: Final = 3


def time_startup() -> dict[str, float]:
    """The best of a few interleaved runs of each program."""
    with tempfile.TemporaryDirectory() as empty:  # Where no user's file can shadow a module.
        rounds = [{name: _time(code, empty) for name, code in _PROGRAMS.items()} for _ in range(_ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in _PROGRAMS}


def first_results(startup: dict[str, float] | None) -> dict[str, float]:
    """The times by the names of the calls."""
    return {name: startup[key] for key, (name, _) in _FIRST_CALLS.items() if startup and key in startup}


def _time(code: str, directory: str) -> float:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", code], cwd=directory, capture_output=True, check=False)
    if run.returncode:
        raise BackendError(f"a fresh Python failed on `{code}` with exit status {run.returncode}")
    return time.perf_counter() - start
