"""The audit finds the real frameworks' known faults, and its reproducers show them without ogive."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from support.audits import audit_backend, covers, found

from ogive.backends import BACKENDS
from ogive.lab.audit.job import Audit, plan
from ogive.lab.audit.records import KINDS

RUN_REPRODUCERS = """
import json, pathlib, sys
from support.audits import assert_reproduced
for finding in json.load(sys.stdin):
    assert_reproduced(finding, pathlib.Path.cwd())
"""


def assert_all_reproduced(results, folder, kinds=KINDS):
    """In a process of their own, since they load a framework and change its settings."""
    findings = [each for result in results for each in result["findings"] + result["conventions"]]
    findings = [each for each in findings if each["kind"] in kinds]
    assert findings
    assert not [each for each in findings if "import ogive" in each["reproducer"]]
    code = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})" + RUN_REPRODUCERS
    child = subprocess.run(
        [sys.executable, "-c", code], input=json.dumps(findings), cwd=folder, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr[-3000:]


def assert_row_faults(results):
    assert found(results["softmax"], "inaccurate", rows="ordinary rows")["example"]["ulp"] >= 20
    assert covers(found(results["log_softmax"], "lost_tail"), 0)
    assert results["log_softmax"]["values"]["rows"]["confident rows"]["output"] == 0


def slopes(result):
    kinks = [each["example"] for each in result["conventions"] if each["kind"] == "kink"]
    return {kink["input"]: kink["output"] for kink in kinks}


@pytest.fixture(scope="module")
def mindspore():
    narrow = ["log_softmax float64", "mish float64", "selu float64", "log_sigmoid float16"]
    names = ["tanh", "softplus", "mish", "relu", "softsign", "softmax", "log_softmax", *narrow]
    return audit_backend("mindspore", *names, gradients=False) | audit_backend(
        "mindspore", "log_sigmoid", "hardswish", modes=["eager"]
    )


@pytest.mark.mindspore
def test_mindspore(mindspore):
    assert covers(found(mindspore["tanh"], "out_of_range"), 4.999)
    assert found(mindspore["tanh"], "out_of_range")["example"]["output"] == pytest.approx(1.0000098, abs=2e-7)
    assert covers(found(mindspore["softplus"], "lost_tail"), -17)
    assert found(mindspore["softplus"], "swallowed_nan")["example"]["output"] == math.inf
    assert covers(found(mindspore["softplus"], "position_dependent"), -20)
    assert covers(found(mindspore["mish"], "nan"), 44.5)
    assert covers(found(mindspore["log_sigmoid"], "infinite"), -88.75)
    assert covers(found(mindspore["log_sigmoid float16"], "infinite"), -11.25)
    assert covers(found(mindspore["log_sigmoid"], "nan", "gradients"), -100)
    assert found(mindspore["relu"], "swallowed_nan")["example"]["output"] == 0
    assert covers(found(mindspore["softsign"], "wrong_limit"), math.inf)
    for name in ("log_softmax", "mish", "selu"):
        assert "accuracy of float32" in found(mindspore[f"{name} float64"], "inaccurate")["text"]
    assert_row_faults(mindspore)
    assert slopes(mindspore["hardswish"]) == {-3: -0.5, 3: 1.5}


@pytest.mark.mindspore
def test_mindspore_reproducers(mindspore, tmp_path):
    # Other kinds can turn on which of its threads took a subnormal.
    kinds = ("lost_tail", "swallowed_nan", "nan", "infinite", "wrong_limit", "masked_row", "kink")
    results = [mindspore[name] for name in ("softplus", "mish", "log_softmax", "hardswish")]
    assert_all_reproduced(results, tmp_path, kinds)


@pytest.mark.mindspore
def test_every_entry_point_and_mode_of_mindspore_is_an_operator_of_its_own():
    cases, depth = plan(["relu6"], ["float64"], {}, False, None)
    job = Audit(cases, depth, ["mindspore"], entries=["all"], modes=["graph", "eager"])
    job.run()
    every = [(mode, entry) for mode in ("graph", "eager") for entry in BACKENDS["mindspore"].entries("relu6")]
    assert [(result["mode"], result["entry"]) for result in job.results] == every
    assert (job.results[0]["status"], job.results[0]["max_ulp"]) == ("unsupported", None)


@pytest.mark.frameworks
def test_onnxruntime(tmp_path):
    results = audit_backend("onnxruntime", "sigmoid", "tanh", "softmax", "log_softmax", "prelu")
    assert covers(found(results["sigmoid"], "lost_tail"), -20)
    assert results["sigmoid"]["max_ulp"] >= 5e7
    assert covers(found(results["sigmoid"], "out_of_range"), 17.844)
    assert covers(found(results["tanh"], "out_of_range"), 8.26)
    assert results["tanh"]["gradients"]["status"] == "unsupported"
    assert_row_faults(results)
    assert_all_reproduced(results.values(), tmp_path)


@pytest.mark.frameworks
def test_onnxruntime_reproducers_carry_bfloat16(monkeypatch, tmp_path):
    # No activation takes it on a CPU.
    monkeypatch.setitem(BACKENDS["onnxruntime"].table["operator"], "relu", "op.Identity(x)")
    assert_all_reproduced(audit_backend("onnxruntime", "relu bfloat16").values(), tmp_path)


@pytest.mark.frameworks
def test_torch(tmp_path):
    results = audit_backend(
        "torch", "gelu", "silu", "softmax", "log_softmax", "swiglu bfloat16", "hardswish float16"
    )
    assert found(results["gelu"], "lost_tail")["intervals"][0][1] == pytest.approx(-5.5, abs=0.1)
    assert covers(found(results["silu"], "lost_tail"), -90)
    assert slopes(results["hardswish float16"]) == {-3: 0, 3: 1}
    assert_row_faults(results)
    assert_all_reproduced(results.values(), tmp_path)


@pytest.mark.frameworks
def test_jax(tmp_path):
    results = audit_backend("jax", "leaky_relu") | audit_backend(
        "jax", "softmax", "log_softmax", gradients=False
    )
    assert slopes(results["leaky_relu"]) == {0: 1}
    assert covers(found(results["leaky_relu"], "flushed_subnormals"), -1e-37)
    assert_row_faults(results)
    assert_all_reproduced(results.values(), tmp_path)


@pytest.mark.frameworks
def test_tensorflow(tmp_path):
    results = audit_backend("tensorflow", "tanh bfloat16", "softmax", "log_softmax")
    assert covers(found(results["tanh bfloat16"], "lost_tail", "gradients"), 10)
    assert_row_faults(results)
    assert_all_reproduced(results.values(), tmp_path)


@pytest.mark.frameworks
def test_scipy(tmp_path):
    results = audit_backend("scipy", "softmax", "log_softmax", "sigmoid float16")
    assert "comes back as float" in found(results["sigmoid float16"], "changed_dtype")["text"]
    assert_row_faults(results)
    assert_all_reproduced(results.values(), tmp_path)
