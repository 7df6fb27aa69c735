"""format-1.json is a real report from the first release. It is never regenerated."""

import copy
import json
from pathlib import Path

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
        ([], "not an audit's report"),
    ],
)
def test_another_file_is_refused(content, reason, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=reason):
        Baseline(tmp_path / "old.json")
