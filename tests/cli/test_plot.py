from pathlib import Path

import pytest

from ogive.lab.plot import plot


@pytest.mark.parametrize("ends", [["--range", "-30,-10"], ["--range", "-30", "-10"], ["--range=-30:-10"]])
def test_a_range_of_negative_numbers(ends, run):
    assert run("plot", *ends, "softplus", "-p", "beta=0.5", "--derivative", "1", "-o", "a.png") == (0, "", "")
    plot("softplus", range=(-30, -10), parameters={"beta": 0.5}, derivative=1, output="b.png")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_the_gallery(run):
    assert run("plot", "--all", "-o", "all.svg") == (0, "", "")
    assert "Self-gated" in Path("all.svg").read_text(encoding="utf-8")
