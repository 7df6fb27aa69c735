"""The generated reference is current, and the tool behind its figures can fail."""

import json
import runpy
from pathlib import Path

import numpy as np
from support import errors

import ogive
from ogive import exact
from ogive.functions import CATALOGUE

TOOLS = Path(__file__).parents[2] / "tools"


def tool(name):
    return runpy.run_path(str(TOOLS / f"{name}.py"))


def test_the_reference_is_current():
    writer = tool("write_reference")
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run tools/write_reference.py"
    assert {path.stem for path in writer["PICTURES"].iterdir()} == set(CATALOGUE)


def test_measuring_records_its_figures_and_fails_on_a_broken_bound(tmp_path, monkeypatch, capsys):
    file, kept = tmp_path / "errors.json", {"relu": {"value": {}}}
    monkeypatch.setattr(errors, "MEASURED", file)
    monkeypatch.setattr(errors, "measured", lambda: kept)
    monkeypatch.syspath_prepend(TOOLS)
    main, arguments = tool("measure_errors")["main"], ["softsign", "--stride", "65521", "--effort", "1"]

    assert main(arguments) == 0
    written = json.loads(file.read_text())
    assert written["relu"] == kept["relu"]
    value = written["softsign"]["value"]
    assert [entry["coverage"] for entry in value.values()] == ["exhaustive"] * 2 + ["sampled"] * 2
    x = np.float32(value["float32"]["input"])
    error = exact.evaluate(CATALOGUE["softsign"], [x], {}).error(ogive.softsign(x))[0]
    assert error <= value["float32"]["ulp"] < error + 0.001

    monkeypatch.setattr(CATALOGUE["softsign"], "_float32_max_ulp", error * 0.99)
    assert main(arguments) == 1
    assert "BROKEN softsign value in float32" in capsys.readouterr().out
