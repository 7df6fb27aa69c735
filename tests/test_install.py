"""Installed as users install it, away from the checkout and with no framework, `ogive compare` runs."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    return str(wheel)


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_compare_runs_and_says_how_to_add_a_framework(source, tmp_path):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", environment, cwd=tmp_path)
    scripts = environment / Path(sysconfig.get_path("scripts")).name
    run(shutil.which("python", path=scripts), "-m", "pip", "install", source(tmp_path), cwd=tmp_path)

    output = run(shutil.which("ogive", path=scripts), "compare", cwd=tmp_path)

    assert output.count("Equation Output") == output.count("ogive Output") == 5
    assert "0.999909204" in output
    assert "No framework is installed" in output
    assert "pip install" in output
