import csv
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import planted
from support.audits import assert_reproduced

from ogive.backends import BACKENDS
from ogive.lab.audit import records

ROOT = Path(__file__).parents[2]
RELU = ("audit", "relu", "--dtype", "float16", "-b", "ogive")


@pytest.fixture
def kernel(run):
    """Audit a planted sigmoid from a module in the working directory."""
    Path("mine.py").write_text(Path(planted.__file__).read_text(encoding="utf-8"), encoding="utf-8")
    return lambda name, *options: run("audit", "sigmoid", "--kernel", f"mine:{name}", *options)


def test_the_report_is_as_documented_and_every_output_agrees(run):
    result = run(*RELU, "--format", "json", "-o", "report.json", "--html", "page.html", "--max-ulp", "0")
    assert (result.status, result.err) == (0, "")
    assert Path("report.json").read_text() == result.out
    assert "ogive.relu(x)" in Path("page.html").read_text(encoding="utf-8")
    report = json.loads(result.out, parse_constant=pytest.fail)
    (record,) = report["results"]
    assert (record["function"], record["backend"], record["dtype"], record["max_ulp"]) == (
        "relu",
        "ogive",
        "float16",
        0,
    )
    assert record["hardware"] == report["backends"][0]["hardware"]
    assert len(record["gradients"]["profile"]["ulp"]) == len(report["bins"]) - 1
    page = (ROOT / "docs" / "report-format.md").read_text(encoding="utf-8")
    for part in (report, record, record["values"], record["values"]["normal"], record["conventions"][0]):
        assert [name for name in part if f"`{name}`" not in page] == []


def test_unsupported_crashed_and_unavailable_are_different_results(run, monkeypatch):
    table = BACKENDS["ogive"].table["function"]
    monkeypatch.setitem(table, "relu", "__import__('os')._exit(7)+x")
    monkeypatch.delitem(table, "tanh")
    result = run(*RELU, "tanh", "step", "-b", "torch=no-such-python", "--format", "csv")
    rows = {(row["backend"], row["function"]): row for row in csv.DictReader(result.out.splitlines())}
    assert {key: (row["status"], row["max_ulp"]) for key, row in rows.items()} == {
        ("ogive", "relu"): ("crashed", ""),
        ("ogive", "tanh"): ("unsupported", ""),
        ("ogive", "step"): ("ran", "0.0"),
        **{("torch", name): ("unavailable", "") for name in ("relu", "tanh", "step")},
    }
    assert result.status == 3
    assert ["exit status 7" in line for line in result.err.splitlines()] == [True, False]


def test_a_crash_in_the_gradient_keeps_the_values(run, monkeypatch):
    planted_line = "ogive.relu(__import__('os')._exit(7) if 'cotangent' in locals() else x)"
    monkeypatch.setitem(BACKENDS["ogive"].table["function"], "relu", planted_line)
    result = run(*RELU)
    assert (result.status, "0.00 / crashed" in result.out) == (3, True)


def test_an_absent_device_is_not_available_here(run):
    result = run(*RELU, "--device", "gpu")
    assert (result.status, "not available here" in result.out, "unsupported" in result.out) == (
        3,
        True,
        False,
    )


def test_a_run_with_nothing_available_keeps_an_earlier_report(run):
    Path("kept.json").write_text("earlier")
    assert run("audit", "relu", "-b", "torch=no-such-python", "-o", "kept.json").status == 3
    assert Path("kept.json").read_text() == "earlier"


def test_a_kernels_message_cannot_drive_the_terminal(run):
    Path("loud.py").write_text("def f(x):\n    raise ValueError('\\x1b[2J')")
    result = run("audit", "relu", "--kernel", "loud:f")
    assert ("\x1b" in result.out + result.err, "[2J" in result.err) == (False, True)


def test_a_limit_does_not_pass_when_nothing_ran(run, monkeypatch):
    monkeypatch.delitem(BACKENDS["ogive"].table["function"], "relu")
    assert run(*RELU, "--max-ulp", "1").status == 3


def test_max_ulp_exits_1_on_a_breach(run):
    result = run(
        "audit", "softsign", "--dtype", "float16", "-b", "ogive", "--max-ulp", "0.25", "--no-gradients"
    )
    assert result.status == 1
    assert "exceeds --max-ulp 0.25" in result.err


def test_a_kernel_fails_on_a_finding_until_it_is_allowed(kernel):
    result = kernel("flushing")
    assert result.status == 1
    assert kernel("flushing", *shlex.split(result.err.rpartition(":")[2])).status == 0


def test_a_kernels_reproducer_imports_it(kernel, tmp_path, monkeypatch):
    (finding,) = json.loads(kernel("cancelling", "--format", "json").out)["results"][0]["findings"]
    monkeypatch.syspath_prepend(tmp_path)
    assert_reproduced(finding, tmp_path)


def test_a_kernel_cannot_spoil_the_report_or_take_the_command_down(kernel):
    result = kernel("chatty", "--format", "json", "--dtype", "float16")
    assert (result.status, json.loads(result.out)["results"][0]["status"]) == (0, "ran")
    result = kernel("dies")
    assert (result.status, "crashed" in result.out) == (3, True)


def test_a_baseline_shows_changes_and_fails_on_a_regression(kernel):
    assert kernel("sigmoid", "-o", "good.json").status == 0
    worse = kernel("cancelling", "--allow", "lost_tail", "--baseline", "good.json", "-o", "bad.json")
    assert (worse.status, "REGRESSION" in worse.out, "new: The tail is lost" in worse.out) == (1, True, True)
    better = kernel("sigmoid", "--baseline", "bad.json", "--format", "json")
    assert (better.status, "gone: The tail is lost" in better.err) == (0, True)
    assert json.loads(better.out)["results"]


def test_a_baseline_with_none_of_the_operators_does_not_pass(run):
    result = run(*RELU, "--baseline", str(ROOT / "tests" / "lab" / "audit" / "format-1.json"))
    assert (result.status, "has none of these operators" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("sigmod", "did you mean 'sigmoid'"),
        ("--dtype float33", "did you mean 'float32'"),
        ("-b torch --entry functon", "did you mean 'function'"),
        ("--max-ulp -1", "0 or more"),
        ("--dtype float64 --exhaustive", "too many inputs"),
        ("prelu -p weight=1,2", "one number for weight"),
        ("--html nowhere/page.html", "no folder 'nowhere'"),
        ("-o same --html ./same", "a file of its own"),
        ("--baseline nothing.json", "nothing.json"),
        ("--baseline mine.py", "not an audit's report"),
        ("--allow nan", "--allow goes with --kernel"),
        ("--kernel mine:tanh", "needs the one function"),
        ("tanh --kernel mine.py", "takes module:name"),
        ("tanh --kernel mine:tanh -b torch", "takes the place of --backend"),
        ("tanh --kernel mine:nothing", "cannot import name 'nothing'"),
        ("tanh --kernel mine:SINGLE", "not a function"),
    ],
)
def test_a_slip_exits_2_with_one_line(run, kernel, arguments, reason):
    result = run("audit", *arguments.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert reason in result.err


@pytest.mark.parametrize("whole_group", [True, False], ids=["ctrl-c", "kill -INT"])
def test_an_interruption_keeps_finished_results_and_leaves_no_worker(kernel, whole_group):
    arguments = "audit sigmoid --kernel mine:hangs_in_float64 --dtype float16 --dtype float64 -o kept.json"
    code = "import sys, ogive.cli; sys.exit(ogive.cli.main())"
    command = [sys.executable, "-c", code, *arguments.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as child:
        while not (Path("pid").exists() and Path("pid").read_text().endswith("\n")):
            assert child.poll() is None
            time.sleep(0.02)
        (os.killpg if whole_group else os.kill)(child.pid, signal.SIGINT)
        out, err = child.communicate(timeout=60)
    assert (child.returncode, b"sigmoid float16" in out, b"Traceback" in err) == (130, True, False)
    report = json.loads(Path("kept.json").read_text())
    assert (report["interrupted"], [each["dtype"] for each in report["results"]]) == (True, ["float16"])
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_the_manual_names_every_kind_and_its_python_runs():
    page = (ROOT / "docs" / "auditing.md").read_text(encoding="utf-8")
    assert [kind for kind in records.KINDS if f"`{kind}`" not in page] == []
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(program, {})
