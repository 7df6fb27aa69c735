"""format-1.json is a real report from the first release. It is never regenerated."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
from support import planted
from support.audits import audit_kernel

from ogive.lab.audit.baseline import Baseline
from ogive.lab.audit.extent import BINS

STORED = Path(__file__).with_name("format-1.json")


@pytest.fixture(scope="module")
def unchanged():
    return audit_kernel(planted.cancelling, "sigmoid")


def regressions(result):
    shared, changes = Baseline(STORED).compare({"results": [result], "bins": BINS})
    assert shared == 1
    return [change.text for change in changes if change.regression]


def test_the_same_kernel_is_no_change(unchanged):
    assert Baseline(STORED).compare({"results": [unchanged], "bins": BINS}) == (1, [])


def test_a_new_error_is_seen_beneath_an_old_and_larger_one():
    result = audit_kernel(
        lambda x: planted.nudged(planted.cancelling(x), (x > 2.2) & (x < 2.3), 50), "sigmoid"
    )
    (text,) = regressions(result)
    assert "for x from 2.181 to 2.378" in text


def test_ceasing_to_run_is_a_regression():
    assert regressions(audit_kernel(lambda x: 1 // 0, "sigmoid")) == ["values: ran → unsupported"]


def test_a_larger_error_is_a_regression(unchanged):
    result = copy.deepcopy(unchanged)
    result["values"]["normal"]["ulp"] = float("inf")
    assert regressions(result) == ["values: the worst normal result went from 1.7e+07 to inf ULP"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"format_version": 2}, "a newer ogive reads it"),
        ({"format_version": 1, "results": [{"function": "tanh", "ulp": 0}]}, "not an audit's report"),
        ({"format_version": float("inf")}, "not an audit's report"),
        ([], "not an audit's report"),
    ],
)
def test_another_file_is_refused(content, reason, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=reason):
        Baseline(tmp_path / "old.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda result: result["values"].update(status=[]),
        lambda result: result["values"]["normal"].update(ulp="nan"),
        lambda result: result["findings"][0].update(kind="kink", intervals=[]),
    ],
)
def test_a_damaged_report_is_refused(damage, tmp_path):
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    damage(stored["results"][0])
    (tmp_path / "old.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="not an audit's report"):
        Baseline(tmp_path / "old.json")


def test_a_finding_at_a_new_input_is_a_regression(tmp_path):
    old, new = (
        {"format_version": 1, "bins": BINS, "results": [audit_kernel(kernel, "sigmoid", "float16")]}
        for kernel in (planted.sigmoid_but(np.isposinf, np.nan), planted.sigmoid_but(np.isinf, np.nan))
    )
    (tmp_path / "old.json").write_text(json.dumps(old))
    baseline = Baseline(tmp_path / "old.json")
    assert baseline.compare(old) == (1, [])
    (change,) = baseline.compare(new)[1]
    assert change[1:] == ("values: wrong limit: now also at the input -inf", True)


def test_an_operator_that_was_left_out_is_mentioned():
    _, changes = Baseline(STORED).compare({"results": [], "bins": BINS})
    assert [change[1:] for change in changes] == [("only in the baseline", False)]
