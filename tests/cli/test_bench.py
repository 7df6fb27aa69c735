import csv
import json

import pytest

from ogive.lab.bench.race import Race

QUICK = ("--budget", "0.01", "--no-startup")


def test_ogive_alone_forward_and_backward_with_its_start_time(run):
    options = "--pass forward --pass backward --size 4k --dtype bfloat16 --inputs tails --format json"
    status, out, err = run("bench", "logit", "logsumexp", "-b", "ogive", "--budget", "0.01", *options.split())
    assert status == 0
    report = json.loads(out)
    assert len(report["results"]) == 4
    for record in report["results"]:
        assert record["seconds"] > 0
        assert record["copy_seconds"] > 0
        assert record["ulp"] <= 1
        assert record["peer"] is record["ratio"] is None
    assert report["startup"].keys() == {"numpy_seconds", "ogive_seconds"}
    assert "[3/4] logsumexp bfloat16 backward 4x1k tails" in err


@pytest.mark.frameworks
def test_every_peer_runs_and_the_fastest_sets_the_ratio(run):
    options = "--shape 8x16 --axis 0 --layout transposed --pass forward --pass backward --format json"
    status, out, _ = run("bench", "softmax", "glu", *QUICK, *options.split())
    assert status == 0
    for record in json.loads(out)["results"]:
        peers = {
            title: timing["seconds"] for title, timing in record["contenders"].items() if title != "ogive"
        }
        forward_only = {"ONNX Runtime", "SciPy"} if record["pass"] == "forward" else set()
        assert peers.keys() == {"PyTorch", "JAX"} | forward_only
        assert record["ratio"] == min(peers.values()) / record["seconds"]
        assert record["peer_ulp"] > 0


@pytest.mark.mindspore
def test_mindspore_is_a_peer_when_installed(run):
    status, out, _ = run("bench", "tanh", "--size", "5", "--format", "json", *QUICK)
    assert status == 0
    assert json.loads(out)["results"][0]["contenders"]["MindSpore"]["operator"] == "ops.Tanh()(x)"


def test_a_missing_peer_exits_3_after_the_results(run):
    status, out, err = run("bench", "relu", "--size", "5", "-b", "ogive", "-b", "jax=no-such-python", *QUICK)
    assert status == 3
    assert "│ relu" in out
    assert err.splitlines()[-1].startswith("ogive: JAX: cannot run 'no-such-python'")


def test_an_interrupt_keeps_the_finished_cells(run, monkeypatch):
    run_cell = Race._run_cell

    def run_then_interrupt(race, cell):
        run_cell(race, cell)
        raise KeyboardInterrupt

    monkeypatch.setattr(Race, "_run_cell", run_then_interrupt)
    status, out, _ = run("bench", "-b", "ogive", "--format", "csv", *QUICK)
    assert status == 130
    assert [(row["function"], row["size"]) for row in csv.DictReader(out.splitlines())] == [("tanh", "5")]


@pytest.mark.parametrize(
    "option", ["--threads=0", "--budget=nan", "--timeout=0", "--layout=stride", "-bpytorch"]
)
def test_a_wrong_option_exits_2_with_one_line(run, option):
    status, out, err = run("bench", option)
    assert (status, out, err.count("\n")) == (2, "", 1)
