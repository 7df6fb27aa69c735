"""The tools behind the performance page and the README's chart, on a grid with made-up times."""

import importlib
import re
import shlex
from pathlib import Path

import pytest
from support.benchmarks import scripted_grid

from ogive.cli import main
from ogive.lab.bench.job import Benchmark

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "benchmarking.md").read_text(encoding="utf-8")


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module


def test_the_tables(tool):
    measured = scripted_grid(seconds=lambda cell: 6.0 if str(cell) == "gelu float16 backward 4k" else 1.0)
    lines = tool("summarise_bench").page(measured).splitlines()
    count = sum((cell["part"], cell["interface"]) == ("smooth", "numpy") for cell in measured.results)
    assert f"| Smooth | every cell ≥ 1× | **0.50×** (1 of {count} miss; mean 2.99×) | 3.00× |" in lines
    assert f"| tanh |{' 3.00 |' * 10}" in lines
    assert any(
        re.fullmatch(r"\| gelu (\| 3.00 ){4}\| [12]\.\d\d (\| 3.00 ){3}\| 0.50 \| 3.00 \|", s) for s in lines
    )
    assert f"| classes | 100000x3 | PyTorch | 1.00 s |{' 3.00 / 3.00 |' * 4}" in lines
    assert f"| PyTorch |{' 3.00 (3.00) |' * 8}" in lines
    assert "| tanh | 0.95 | 0.95 | 0.95 | – |" in tool("summarise_bench").page(scripted_grid("gpu"))


def test_the_chart_takes_the_error_of_the_form_that_was_timed(tool):
    chart, cells = tool("draw_speed"), scripted_grid().results
    results = [
        {
            "function": name,
            "backend": backend,
            "entry": entry,
            "dtype": "float32",
            "status": "ran",
            "max_ulp": ulp,
        }
        for name in chart.FUNCTIONS
        for backend, entry, ulp in [
            ("ogive", "function", 1),
            ("torch", "function", "inf"),
            ("torch", "nn", 2),
        ]
    ]
    exhaustive = {"gelu": {"value": {"float32": {"ulp": 1.5}}}}
    ours, theirs = chart.points("gelu", cells, {"results": results}, exhaustive)
    assert ours == ("ogive", 1.5, pytest.approx(2**16 / 1e9))
    assert theirs == ("torch", float("inf"), pytest.approx(2**16 / 3e9))
    assert len(chart.draw(scripted_grid(), {"results": results}).axes) == len(chart.FUNCTIONS)
    with pytest.raises(SystemExit, match="the audit lacks ogive's gelu"):
        list(chart.points("gelu", cells, {"results": []}, exhaustive))


@pytest.mark.parametrize(
    "command", re.findall(r"^ogive (bench(?! --merge).*?) *(?:#.*)?$", PAGE, re.MULTILINE)
)
def test_the_manuals_commands_are_accepted(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Benchmark, "run", lambda *arguments: None)
    assert main(shlex.split(command)) == 0
