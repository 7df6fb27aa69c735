import math
import sys

import numpy as np
import pytest

import ogive
from ogive.functions import CATALOGUE
from ogive.lab import compare as lab
from ogive.lab.compare import Incomplete, compare


def column(records, name):
    return np.array([record[name] for record in records])


def test_records_hold_the_rounded_input_the_output_and_the_exact_value():
    (record,) = ogive.compare(ogive.softplus, x=0.1, parameters={"beta": 2}, backends="ogive")
    x = float(np.float32(0.1))
    assert (record["function"], record["backend"], record["label"]) == ("softplus", "ogive", "ogive")
    assert (record["dtype"], record["x"], record["parameters"]) == ("float32", x, {"beta": 2})
    assert record["exact"] == pytest.approx(math.log1p(math.exp(2 * x)) / 2, rel=1e-15)
    assert record["output"] == ogive.softplus(np.float32(x), beta=2)
    assert record["ulp"] == pytest.approx(abs(record["output"] - record["exact"]) * 2**25, abs=1e-6)


def test_covers_the_catalogue():
    records = compare(CATALOGUE, x=[-1, 0.25, 2], backends="ogive", dtype="bfloat16")
    assert list(dict.fromkeys(column(records, "function"))) == list(CATALOGUE)
    assert column(records, "ulp").max() <= 0.51


def test_a_derivative_leaves_softmax_out_of_the_defaults():
    records = compare(x=[0], derivative=1, backends="ogive")
    assert {record["function"]: record["exact"] for record in records} == {
        "tanh": 1,
        "sigmoid": 0.25,
        "softplus": 0.5,
        "softsign": 1,
    }


def test_second_operands_are_set_like_parameters():
    records = compare(
        "prelu", "reglu", x=[[-1, -2], [3, -4]], parameters={"weight": [0.5, 2], "value": 3}, backends="ogive"
    )
    assert column(records, "output").tolist() == [-0.5, -4, 3, -8, 0, 0, 9, 0]
    assert column(records, "exact").tolist() == column(records, "output").tolist()
    assert (records[1]["weight"], records[4]["value"]) == (2, 3)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_chunks_keep_each_value_in_its_place(axis, monkeypatch):
    monkeypatch.setattr(lab, "_CHUNK", 7)
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    sums = np.exp(x).sum(axis, keepdims=True)
    expected = np.concatenate([np.tanh(x), np.exp(x) / sums, np.log(sums)], axis=None)
    records = compare("tanh", "softmax", "logsumexp", x=x, axis=axis, dtype=float, backends="ogive")
    np.testing.assert_allclose(column(records, "exact"), expected, rtol=1e-13)
    assert column(records, "ulp").max() <= 4
    assert records[-1]["x"] == np.moveaxis(x, axis, -1)[-1, -1].tolist()


def test_a_failure_keeps_the_results_that_could_be_had(tmp_path):
    with pytest.raises(Incomplete, match="cannot run") as caught:
        compare("tanh", backends=[f"torch='{tmp_path}/python'", f"ogive='{sys.executable}'"])
    assert column(caught.value.records, "x").tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([], "empty"),
        (np.broadcast_to(0.0, 2**24 + 1), "limit is 16,777,216"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 2), "hidden"),
    ],
    ids=["empty", "large", "masked"],
)
def test_refuses_inputs_that_it_cannot_compare(x, cause):
    with pytest.raises(ValueError, match=cause):
        compare("tanh", x=x)
