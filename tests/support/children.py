"""Fresh interpreters, for what happens once in a process or could bring it down."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import ogive

TESTS = Path(__file__).parents[1]
_IMPORT_FROM = (TESTS, Path(ogive.__file__).parents[1])
_SETTINGS = ("OGIVE_NUM_THREADS", "OMP_NUM_THREADS", "OGIVE_CPU")


def run_python(*arguments, python=(sys.executable,), timeout=120, **variables):
    """Return its output. It must exit cleanly; tests' support modules are importable."""
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    result = subprocess.run(
        [*python, *arguments],
        env={**environment, "PYTHONPATH": os.pathsep.join(map(str, _IMPORT_FROM)), **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def run_script(*parts, **variables):
    source = "\n".join(map(textwrap.dedent, parts))
    return run_python("-X", "faulthandler", "-W", "error", "-c", source, **variables).strip()
