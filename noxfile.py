"""`nox` runs the tests against the real frameworks. `nox --list` shows the other sessions.

MindSpore needs NumPy 1 and JAX needs NumPy 2, so there are two environments. Both are kept between runs.
Arguments after `--` go to pytest.
"""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import nox

nox.options.sessions = ["frameworks", "mindspore"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "virtualenv"
nox.options.error_on_missing_interpreters = True
nox.options.download_python = "never"

FRAMEWORK_PYTHONS = ("3.11", "3.12")
# The smaller build without CUDA exists only for x86-64.
TENSORFLOW = "tensorflow-cpu" if platform.machine().lower() in ("x86_64", "amd64") else "tensorflow"
OTHERS = ("dask[array,dataframe,distributed]", "transformers", "xarray")
FRAMEWORKS = ("torch==2.13.0", "numpy>=2", "-e", ".[test,gpu,jax,onnxruntime,scipy]", *OTHERS)
# The quick GPU tests run on the oldest Triton that ogive accepts, and the slow ones on the newest.
OLDEST_TRITON = "triton==3.6.0; sys_platform == 'linux'"
# A file's tests share kernels and workers, so they stay in one process.
PARALLEL = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")
# The tests that need no framework and nothing from the system.
PLAIN = "not (frameworks or mindspore or slow or system)"


def candidates(version: str) -> Iterator[str]:
    yield sys.executable
    for folder in os.get_exec_path():
        if found := shutil.which(f"python{version}", path=folder):
            yield found
    if pyenv := shutil.which("pyenv"):
        root = subprocess.run([pyenv, "root"], capture_output=True, text=True, check=False).stdout.strip()
        yield from map(str, Path(root).glob(f"versions/{version}.*/bin/python"))


@cache
def find_python(*versions: str) -> str | None:
    """Return an interpreter of the first version that has one. A name on PATH may be a shim that fails."""
    for version in versions:
        for python in candidates(version):
            probe = f"import sys; sys.exit(not sys.version.startswith('{version}.'))"
            if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode == 0:
                return python
    return None


def framework_python() -> str:
    # Left with a bare version, nox makes a last search of its own (the Windows launcher, say).
    return find_python(*FRAMEWORK_PYTHONS) or FRAMEWORK_PYTHONS[-1]


def run_tests(session: nox.Session, markers: str, *paths: str) -> None:
    markers = f"({markers}) and not (exhaustive or gpu)"
    session.run("python", "-m", "pytest", "-m", markers, *PARALLEL, *paths, *session.posargs)


if not find_python(*FRAMEWORK_PYTHONS):
    print(
        "The frameworks' tests need Python 3.11 or 3.12, and neither is on PATH or in pyenv. "
        "Install one, or run the tests that need no framework with `nox -s plain`.",
        file=sys.stderr,
    )


@nox.session(python=framework_python())
def frameworks(session: nox.Session) -> None:
    """Test with NumPy 2 and every framework but MindSpore."""
    session.install(TENSORFLOW, OLDEST_TRITON, *FRAMEWORKS)
    run_tests(session, "not (mindspore or slow or system)")


@nox.session(python=framework_python())
def slow(session: nox.Session) -> None:
    """Run real models, and compile every GPU kernel."""
    session.install(*FRAMEWORKS)
    run_tests(session, "slow")


@nox.session(python=framework_python())
def mindspore(session: nox.Session) -> None:
    """Test with NumPy 1.26 and MindSpore."""
    session.install("-e", ".[test,mindspore]")
    # The kernels' accuracy does not depend on NumPy, and the other environment checks it.
    run_tests(session, "not (frameworks or slow or system)", "--ignore=tests/functions")


@nox.session
def plain(session: nox.Session) -> None:
    """Run the tests that need no framework, on the Python that runs nox."""
    session.install("-e", ".[test]")
    run_tests(session, PLAIN)


@nox.session(python=framework_python())
def lint(session: nox.Session) -> None:
    """Check the style of all the code and the types of the source."""
    # The frameworks bring the annotations that the calls to them are checked against.
    session.install("mypy", "ruff", "types-tabulate", *FRAMEWORKS)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict", "src")


@nox.session(python=framework_python())
def system(session: nox.Session) -> None:
    """Run the tests that need a system package (qemu-user, Chromium), the network or another Python."""
    session.install("build", "playwright", "-e", ".[test]")
    run_tests(session, "system")


def add_core_session(version: str) -> None:
    @nox.session(name=f"core-{version}", python=find_python(version) or version, tags=["core"])
    def core(session: nox.Session) -> None:
        """Test the library and its kernels on another Python."""
        session.install("-e", ".[test]")
        run_tests(session, PLAIN, "tests/api", "tests/cpu")


for other_version in ("3.10", "3.12", "3.13"):
    add_core_session(other_version)
