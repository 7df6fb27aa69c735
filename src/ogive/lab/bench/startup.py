"""The time from starting Python to a first result, beside that of importing NumPy."""

import subprocess
import sys
import tempfile
import time
from typing import Final

from ogive.backends import BackendError

#: Each key of the result, and whose first result it times. A row's gradient is the slowest to compile.
FIRST_RESULTS: Final = {
    "ogive_seconds": "tanh(x)",
    "softmax_seconds": "softmax(x)",
    "softmax_vjp_seconds": "vjp(ogive.softmax)(x, x)",
}
_PROGRAMS: Final = {"numpy_seconds": "import numpy"} | {
    key: f"import numpy, ogive; x = numpy.ones(5, 'float32'); ogive.{call}"
    for key, call in FIRST_RESULTS.items()
}
_ROUNDS: Final = 3


def time_startup() -> dict[str, float]:
    """The best of a few interleaved runs of each program."""
    with tempfile.TemporaryDirectory() as empty:  # Where no user's file can shadow a module.
        rounds = [{name: _time(code, empty) for name, code in _PROGRAMS.items()} for _ in range(_ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in _PROGRAMS}


def first_results(startup: dict[str, float] | None) -> dict[str, float]:
    """The times by the names of the calls."""
    names = {key: call.partition("(x")[0].replace("ogive.", "") for key, call in FIRST_RESULTS.items()}
    return {names[key]: seconds for key, seconds in (startup or {}).items() if key in names}


def _time(code: str, directory: str) -> float:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", code], cwd=directory, capture_output=True, check=False)
    if run.returncode:
        raise BackendError(f"a fresh Python failed on `{code}` with exit status {run.returncode}")
    return time.perf_counter() - start
