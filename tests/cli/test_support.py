import csv
import json
from itertools import product

import pytest

from ogive.backends import BACKENDS, Worker
from ogive.dtypes import DTYPES

CPU32 = ("--device", "cpu", "--dtype", "float32")
DIE = "__import__('os')._exit(9)"


def results(run, *arguments):
    status, out, err = run("support", *arguments, "--format", "json")
    return status, json.loads(out)["results"], err


def statuses(records, *fields):
    return {tuple(record[field] for field in fields): record["status"] for record in records}


def rows(out):
    return [" ".join(line.split()) for line in out.splitlines()]


@pytest.fixture
def plant(monkeypatch):
    """Put expressions in the place of some of ogive's own operators."""

    def plant(**lines):
        for function, line in lines.items():
            monkeypatch.setitem(BACKENDS["ogive"].table["function"], function, line)

    return plant


def test_the_whole_matrix_is_there_and_an_absent_device_is_not_unsupported(run):
    status, records, err = results(run, "relu", "-b", "ogive")
    assert (status, err) == (0, "")
    assert statuses(records, "device", "dtype", "pass") == {
        cell: "supported" if cell[0] == "cpu" else "not available here"
        for cell in product(("cpu", "gpu", "ascend"), DTYPES, ("forward", "backward"))
    }


def test_each_kind_of_function_gets_operands_that_fit(run):
    _, records, _ = results(run, "prelu", "logit", "swiglu", "logsumexp", "-b", "ogive", *CPU32)
    assert [record["status"] for record in records] == ["supported"] * 8


def test_unsupported_and_crashed_are_found_by_running_and_the_rest_goes_on(run, plant):
    plant(tanh=f"ogive.tanh(x if 'cotangent' not in locals() else {DIE})", sigmoid="ogive.sigmoid(x + 1j)")
    status, out, err = run("support", "tanh", "sigmoid", "relu", "-b", "ogive", *CPU32)
    assert {"tanh function F!", "sigmoid function --", "relu function FB"} <= set(rows(out))
    assert "F runs forward, B runs backward, - unsupported, ! crashed." in out
    assert "complex" in out
    assert (status, err.count("\n")) == (3, 1)
    assert "crashed on the cpu (eager, float32, backward): the worker died (exit status 9" in err


def test_an_operator_is_not_blamed_for_the_damage_that_an_earlier_one_did(run, plant):
    plant(
        tanh="ogive.tanh(vars(ogive).setdefault('damage', x))",
        relu=f"ogive.relu({DIE} if hasattr(ogive, 'damage') else x)",
    )
    status, records, err = results(run, "tanh", "relu", "-b", "ogive", *CPU32)
    assert (status, {record["status"] for record in records}) == (3, {"supported"})
    assert "not again in a fresh worker" in err


@pytest.mark.parametrize(
    ("options", "reason"),
    [(("-b", "ogive", "--device", "gpu"), "device 'gpu'"), (("-b", "torch=/no/python"), "cannot run")],
)
def test_what_was_asked_for_and_is_absent_exits_3(run, options, reason):
    status, out, err = run("support", "tanh", *options)
    assert (status, err.count("\n")) == (3, 1)
    assert reason in err
    assert "not available here" in out
    assert "unsupported" not in out


@pytest.mark.parametrize("output_format", ["csv", "table", "markdown"])
def test_an_interrupt_keeps_what_was_finished_and_ends_the_worker(run, monkeypatch, output_format):
    interrupted = []

    def interrupt(worker, *_, **__):
        interrupted.append(worker)
        raise KeyboardInterrupt

    monkeypatch.setattr(Worker, "vjp", interrupt)
    status, out, _ = run("support", "relu", "-b", "ogive", "--format", output_format)
    assert status == 130
    assert not interrupted[0]._process.alive
    if output_format == "csv":
        assert statuses(csv.DictReader(out.splitlines()), "pass") == {("forward",): "supported"}
    else:
        assert "relu function F" in rows(out.replace("|", ""))


@pytest.mark.parametrize(
    "options", [("tanh", "--all"), ("sigmod",), ("--dtype=float8",), ("--device=tpu",), ("--timeout=0",)]
)
def test_a_wrong_option_exits_2_with_one_line(run, options):
    status, out, err = run("support", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)


@pytest.mark.frameworks
def test_a_framework_without_autodiff_or_without_the_function(run):
    status, out, _ = run("support", "tanh", "mish", "-b", "scipy", "--dtype", "float32")
    assert status == 0
    assert {"tanh function F-", "mish none --", "SciPy, gpu and ascend: not available here."} <= set(
        rows(out)
    )


@pytest.mark.mindspore
def test_mindspore_in_both_modes_fits_a_terminal(run):
    status, out, _ = run("support", "relu6", "-b", "mindspore", "--device", "cpu")
    assert status == 0
    assert "graph eager" in rows(out)
    assert "relu6 primitive FB -- FB -- FB -- FB --" in rows(out)
    assert max(len(line) for line in out.splitlines() if line.startswith("  ") and "FB" in line) <= 80


@pytest.mark.mindspore
def test_a_real_crash_is_a_result(run, monkeypatch):
    for entry in BACKENDS["mindspore"].entries("logit")[1:]:  # Each crash costs two starts.
        monkeypatch.delitem(BACKENDS["mindspore"].table[entry], "logit")
    status, records, _ = results(run, "logit", "-b", "mindspore", "--mode", "eager", *CPU32)
    assert (status, statuses(records, "pass")) == (3, {("forward",): "supported", ("backward",): "crashed"})
