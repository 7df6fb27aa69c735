import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.system
def test_the_fitter_reproduces_the_coefficients():
    fitter = Path(__file__).parents[2] / "tools" / "fit_coefficients.py"
    done = subprocess.run([sys.executable, fitter, "--check"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
