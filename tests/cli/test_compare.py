import csv
import json
import math
import sys

import numpy as np
import pandas as pd
import pytest

from ogive.cli import compare as command
from ogive.lab import hosts

PYTHON = f"'{sys.executable}'"


def table_rows(text):
    return [[cell.strip() for cell in line.split("│")[1:-1]] for line in text.splitlines() if "│" in line]


def test_with_no_framework_it_prints_five_tables_and_says_how_to_add_one(run, monkeypatch):
    monkeypatch.setattr(hosts, "installed", lambda: ["ogive"])
    result = run("compare")
    assert (result.status, result.err) == (0, "")
    rows = table_rows(result.out)
    assert rows[::6] == [["x", "ogive Output", "Equation Output", "Error (ULP)"]] * 5
    assert [row[0] for row in rows[1:6]] == list("12345")
    assert rows[5][2] == f"{math.tanh(5):.9g}"
    assert result.out.count("ULP at worst") == 5
    assert "pip install" in result.out


@pytest.mark.parametrize("x", [["--x", "-1,0.5,nan"], ["--x=-1,0.5,nan"], ["--x", "-1", "0.5", "nan"]])
def test_json(x, run):
    result = run("compare", *x, "Re_LU", "--backend", "ogive", "--format", "json")
    document = json.loads(result.out, parse_constant=pytest.fail)
    assert document["format_version"] == 1
    assert [[record[name] for name in ("x", "output", "exact", "ulp")] for record in document["results"]] == [
        [-1, 0, 0, 0],
        [0.5, 0.5, 0.5, 0],
        ["nan", "nan", "nan", 0],
    ]


def test_csv_from_a_pandas_file(run):
    pd.DataFrame([[-1.0, 2.0], [3.0, -np.inf]]).to_csv("x.csv")
    result = run("compare", "prelu", "logsumexp", "-b", "ogive", "--input", "x.csv", "--format", "csv")
    rows = list(csv.DictReader(result.out.splitlines()))
    assert [row["output"] for row in rows[:4]] == ["-0.25", "2.0", "3.0", "-inf"]
    assert (rows[5]["x"], rows[5]["exact"], rows[5]["weight"]) == ('[3.0, "-inf"]', "3.0", "")
    assert "Read 2 × 2 values" in result.err


def test_markdown_tells_two_hosts_of_one_backend_apart(run):
    result = run("compare", "tanh", "-b", "ogive", "-b", f"ogive={PYTHON} -B", "--format", "markdown")
    header = next(line for line in result.out.splitlines() if line.startswith("|"))
    assert "ogive (1) Output" in header
    assert "ogive (2) Output" in header
    assert result.out.rstrip().endswith("-B")


def test_a_narrow_terminal_gets_the_table_in_parts(run, monkeypatch):
    monkeypatch.setattr(command, "terminal_width", lambda: 80)
    result = run("compare", "tanh", "-b", "ogive", "-b", f"ogive={PYTHON}")
    assert result.out.count("Equation Output") == 2


def test_a_large_input_prints_a_summary_and_its_worst_rows(run):
    np.save("x.npy", np.random.default_rng(0).normal(size=(20, 30)))
    arguments = ["compare", "sigmoid", "-b", "ogive", "--input", "x.npy"]
    records = json.loads(run(*arguments, "--format", "json").out)["results"]
    worst = sorted(records, key=lambda record: -record["ulp"])[:10]
    _, summary, _, *rows = table_rows(run(*arguments).out)
    assert (summary[1], summary[4]) == ("600", f"{worst[0]['ulp']:.2f}")
    assert [row[0] for row in rows] == ["{}, {}".format(*record["index"]) for record in worst]


@pytest.mark.parametrize(
    ("backend", "reason"),
    [
        (f"torch={PYTHON} -I -S", "No module named"),
        ("torch=./missing-python", "cannot run"),
        (f"torch={PYTHON} -c 'raise SystemExit(7)'", "exit status 7"),
    ],
    ids=["framework", "command", "death"],
)
def test_a_failing_backend_exits_3_after_the_other_results(backend, reason, run):
    result = run("compare", "tanh", "relu", "-b", backend, "-b", "ogive", "--format", "json")
    document = json.loads(result.out)
    assert (result.status, len(document["results"])) == (3, 10)
    (line,) = result.err.splitlines()
    assert reason in line
    assert reason in document["missing"][0]["reason"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_derivative_of_two_operands_is_taken_in_the_first(dtype, run):
    arguments = ["prelu", "glu", "--x", "-1,0", "-p", "weight=0.5,3", "-p", "value=3", "--derivative", "1"]
    result = run("compare", *arguments, "-b", "ogive", "--dtype", dtype)
    assert (result.status, result.err) == (0, "")
    outputs = [row[2] for row in table_rows(result.out)]
    assert (outputs[1], outputs[5]) == ("0.5", "0.75")
    assert result.out.count("ULP at worst") == 2


@pytest.mark.frameworks
def test_only_a_framework_has_a_second_derivative_of_two_operands(run):
    result = run("compare", "glu", "prelu", "--derivative", "2", "-b", "torch", "-b", "ogive")
    assert result.status == 3
    assert result.out.count("PyTorch [") == 2
    assert result.err.count("ogive has no second derivative") == 2


def test_a_hang_exits_3(run):
    result = run("compare", "-b", f"torch={PYTHON} -c 'import time; time.sleep(60)'", "--timeout", "0.2")
    assert (result.status, result.out) == (3, "")
    assert "no answer in 0.2 s" in result.err


def test_a_missing_device_exits_3(run):
    result = run("compare", "-b", "ogive", "--device", "ascend")
    assert (result.status, result.out) == (3, "")
    assert "ascend" in result.err


@pytest.mark.frameworks
def test_the_default_runs_every_installed_framework(run):
    result = run("compare")
    assert (result.status, result.err) == (0, "")
    for title in ("ogive", "PyTorch", "JAX", "ONNX Runtime", "SciPy"):
        assert f"{title} Output" in result.out
    assert "pip install" not in result.out


@pytest.mark.frameworks
def test_a_lacking_operator_fails_only_a_backend_that_was_named(run, monkeypatch):
    monkeypatch.setattr(hosts, "installed", lambda: ["scipy"])
    result = run("compare", "mish")
    assert (result.status, result.err) == (0, "")
    assert "SciPy has no mish" in result.out
    result = run("compare", "mish", "-b", "scipy")
    assert result.status == 3
    assert "SciPy has no mish" in result.err


@pytest.mark.frameworks
def test_pytorch_takes_second_operands_and_derivatives(run):
    arguments = ["prelu", "swiglu", "--x", "-1,2", "-p", "weight=0.5,3", "-p", "value=3", "--derivative", "1"]
    records = json.loads(run("compare", *arguments, "-b", "torch", "--format", "json").out)["results"]
    assert [record["output"] for record in records[:2]] == [0.5, 1]
    assert [record["output"] for record in records] == pytest.approx([r["exact"] for r in records], rel=1e-5)


@pytest.mark.mindspore
def test_mindspore_gives_five_tables_and_a_verdict_that_follows_its_output(run):
    result = run("compare", "--backend", "mindspore")
    assert (result.status, result.err) == (0, "")
    rows = table_rows(result.out)
    assert [row[1] for row in rows[::6]] == ["MindSpore Output"] * 5
    assert "in graph mode" in result.out
    tanh_5 = rows[5][1]
    assert float(tanh_5) == pytest.approx(math.tanh(5), abs=1e-3)
    # It is above 1 in MindSpore 2.10 on x86-64; another release or processor may get it right.
    assert (f"out of range: Tanh(5) = {tanh_5}" in result.out) == (float(tanh_5) > 1)
