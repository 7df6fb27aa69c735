"""Each planted fault is found, where it was planted, as itself and nothing else."""

import math

import numpy as np
import pytest
from support import planted
from support.audits import assert_reproduced, audit_backend, audit_kernel, covers, found, kinds

import ogive
from ogive import exact
from ogive.backends import BACKENDS
from ogive.functions import find
from ogive.lab.audit.extent import BINS

LARGEST = float(np.finfo("f4").max)


@pytest.mark.parametrize(
    ("kernel", "kind", "interval"),
    [
        (planted.sigmoid_but(lambda x: (x >= 44.5) & (x < np.inf), np.nan), "nan", [44.5, LARGEST]),
        (planted.sigmoid_but(lambda x: (x >= -3) & (x <= -2.5), np.inf), "infinite", [-3, -2.5]),
        (planted.sigmoid_but(lambda x: (x >= 18) & (x <= 19), 1 + 2**-23), "out_of_range", [18, 19]),
        (planted.sigmoid_but(lambda x: x == np.float32(17.844), 1 + 2**-23), "out_of_range", [17.844] * 2),
        (planted.sigmoid_but(lambda x: x <= -20, 0), "lost_tail", [-87.33654, -20]),
        (planted.sigmoid_but(np.isnan, 0), "swallowed_nan", [math.nan] * 2),
        (planted.sigmoid_but(np.isposinf, np.nan), "wrong_limit", [math.inf] * 2),
        (lambda x: planted.nudged(planted.sigmoid(x), (x >= 1) & (x <= 2), 50), "inaccurate", [1, 2]),
        (planted.sigmoid_but(lambda x: (x >= -96) & (x <= -95), 1e-40), "inaccurate_subnormals", [-96, -95]),
        (lambda x: planted.sigmoid(x).astype("f8"), "changed_dtype", [-math.inf, math.inf]),
        (planted.wrong_remainder, "position_dependent", None),
        (planted.wrong_beside_a_nan, "position_dependent", None),
        (planted.wrong_in_a_second_thread, "position_dependent", None),
        (planted.wrong_when_long, "length_dependent", None),
        (planted.ignores_strides, "layout_dependent", None),
    ],
)
def test_planted_fault(kernel, kind, interval, tmp_path):
    result = audit_kernel(kernel, "sigmoid")
    assert kinds(result) == {kind}
    finding = found(result, kind)
    if interval:
        np.testing.assert_allclose(finding["intervals"], [interval], rtol=1e-3 if "inacc" in kind else 1e-6)
    assert_reproduced(finding, tmp_path, kernel=kernel)


def test_a_refused_layout_is_a_finding_whose_reproducer_raises(tmp_path):
    result = audit_kernel(planted.contiguous_only, "sigmoid")
    assert kinds(result) == {"refused"}
    with pytest.raises(ValueError, match="contiguous arrays only"):
        assert_reproduced(found(result, "refused"), tmp_path, kernel=planted.contiguous_only)


def test_a_fault_that_needs_its_neighbours_is_reproduced_with_them(tmp_path):
    def kernel(x):
        return planted.nudged(planted.sigmoid(x), x > np.roll(x, 1, -1), 50)

    assert_reproduced(found(audit_kernel(kernel, "sigmoid"), "inaccurate"), tmp_path, kernel=kernel)


def test_flushing_is_a_convention_and_leaves_max_ulp_alone():
    result = audit_kernel(planted.flushing, "sigmoid")
    assert not result["findings"]
    assert covers(found(result, "flushed_subnormals"), -90)
    assert result["max_ulp"] <= 0.5001
    assert result["values"]["subnormal"]["ulp"] > 8e6


def test_a_nan_does_not_drop_out_of_a_maximum():
    result = audit_kernel(planted.sigmoid_but(lambda x: x == 2.5, np.nan), "sigmoid")
    assert (result["max_ulp"], result["worst_input"]) == (math.inf, 2.5)
    assert result["values"]["absolute"]["absolute"] == math.inf
    assert result["values"]["profile"]["ulp"][np.searchsorted(BINS, 2.5) - 1] == math.inf
    assert result["values"]["special"]["ulp"] == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_audit_is_the_equations_own_answer_on_every_input(dtype):
    result = audit_kernel(planted.sigmoid_but(lambda x: x == 0.71875, 0.75), "sigmoid", dtype)
    assert (result["values"]["exhaustive"], result["values"]["inputs"]) == (True, 2**16)
    right = 1 / (1 + math.exp(-0.71875))
    assert result["worst_input"] == 0.71875
    assert result["values"]["normal"]["exact"] == pytest.approx(right, rel=1e-15)
    assert result["max_ulp"] == pytest.approx((0.75 - right) / exact.ulp(right, dtype))


def test_refinement_climbs_a_peak_that_the_sample_only_touches():
    def kernel(x):
        height = np.nan_to_num(1000 / (1 + np.abs(x - planted.SINGLE) * 1e5)).astype("u4")
        return (planted.sigmoid(x).view("u4") + height).view("f4")

    assert audit_kernel(kernel, "sigmoid")["max_ulp"] > 990


def test_float64_errors_are_certified_even_where_the_screen_is_the_kernel():
    result = audit_kernel(ogive.sigmoid, "sigmoid", "float64")
    x = np.array([result["worst_input"]])
    assert result["max_ulp"] == exact.evaluate(find("sigmoid"), [x], {}).error(ogive.sigmoid(x))[0] > 0.5


def test_the_equation_overrules_a_wrong_screen(monkeypatch):
    right = ogive.sigmoid
    monkeypatch.setattr(ogive, "sigmoid", lambda x: right(x) * np.where((x > 1) & (x < 1.002), 1.001, 1))
    result = audit_kernel(planted.sigmoid, "sigmoid", "float16")
    assert not result["findings"]
    assert result["max_ulp"] <= 0.5


def test_a_narrow_intermediate_is_named():
    result = audit_kernel(lambda x: np.tanh(x).astype("f4").astype("f8"), "tanh", "float64")
    assert "accuracy of float32" in found(result, "inaccurate")["text"]


def test_findings_are_ranked_by_how_often_a_model_meets_them():
    def kernel(x):
        y = planted.sigmoid_but(lambda x: (x > 1000) & (x < 2000), np.nan)(x)
        return np.where(np.isnan(x) | (x < -20), np.float32(0), y)

    findings = audit_kernel(kernel, "sigmoid")["findings"]
    assert [(each["rank"], each["kind"]) for each in findings] == [
        (1, "lost_tail"),
        (2, "swallowed_nan"),
        (3, "nan"),
    ]
    assert findings[0]["likelihood"] == pytest.approx((6**-3 - (1 + 87.34 / 4) ** -3) / 2, rel=0.01)


def test_a_gated_kernel_is_tried_with_many_values(tmp_path):
    def kernel(gate, value):
        return planted.glu(gate, np.clip(value, -7, 7))

    result = audit_kernel(kernel, "glu")
    assert abs(result["worst_input"][1]) > 7
    assert_reproduced(found(result, "inaccurate"), tmp_path, kernel=kernel)
    assert not audit_kernel(kernel, "glu", value=3)["findings"]


@pytest.mark.parametrize(
    ("kernel", "function", "dtype", "fitted"),
    [
        (ogive.gelu_tanh, "gelu", "float32", "gelu_tanh"),
        (ogive.gelu_tanh, "gelu", "float16", "gelu_tanh"),
        (ogive.gelu_tanh, "gelu", "bfloat16", "gelu_tanh"),
        (ogive.geglu_tanh, "geglu", "float32", "geglu_tanh"),
        (lambda x: np.maximum(x, x / 5), "leaky_relu", "float32", "leaky_relu with negative_slope=0.2"),
        (lambda x: np.clip(x, -2, 3.5), "hardtanh", "float32", "hardtanh with min_val=-2, max_val=3.5"),
        (
            lambda x: np.clip(x / 5 + 0.5, 0, 1),
            "hardsigmoid",
            "float32",
            "hardsigmoid(1.2·x), whose slope at 0 is 0.2",
        ),
    ],
)
def test_another_equation_is_named(kernel, function, dtype, fitted):
    result = audit_kernel(kernel, function, dtype)
    assert kinds(result) == {"other_function"}
    assert result["findings"][0]["text"].startswith(f"It fits {fitted}, and not")


def test_a_kernel_that_fits_nothing_is_only_inaccurate():
    assert kinds(audit_kernel(lambda x: planted.sigmoid(x) * np.float32(0.99), "sigmoid")) >= {"inaccurate"}


def test_gradients_and_kinks_are_measured_through_the_backend(monkeypatch, tmp_path):
    table = BACKENDS["ogive"].table["function"]
    monkeypatch.setitem(table, "relu", "ogive.relu6(x)")
    results = audit_backend("ogive", "relu float16", "prelu bfloat16")
    wrong = found(results["relu float16"], "inaccurate", "gradients")
    assert wrong["intervals"] == [[6, 65504]]
    assert_reproduced(wrong, tmp_path)
    kink = found(results["prelu bfloat16"], "kink", "gradients")
    assert (kink["intervals"], kink["example"]["output"]) == ([[0, 0]], 0.25)
    assert_reproduced(kink, tmp_path)


@pytest.mark.parametrize(("cut", "low", "high", "factor"), [(-5, -1, -0.5, 1.05), (-20, -12, -11, 1.0003)])
def test_a_lost_tail_does_not_hide_an_error_elsewhere(cut, low, high, factor):
    def kernel(x):
        return planted.sigmoid(x) * np.select([x < cut, (x > low) & (x < high)], [0, factor], 1).astype("f4")

    result = audit_kernel(kernel, "sigmoid")
    assert kinds(result) == {"lost_tail", "inaccurate"}
    np.testing.assert_allclose(found(result, "inaccurate")["intervals"], [[low, high]], rtol=0.01)


def test_another_equation_does_not_hide_an_error_of_its_own():
    result = audit_kernel(lambda x: np.where((x > 30) & (x < 40), 1, ogive.gelu_tanh(x)), "gelu", "float16")
    assert kinds(result) == {"other_function", "inaccurate"}
    np.testing.assert_allclose(found(result, "inaccurate")["intervals"], [[30, 40]], rtol=0.01)


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda v: np.where(np.isnan(v), 0, v), "swallowed_nan"),
        (lambda v: np.where(np.isinf(v), 1, v), "wrong_limit"),
        (lambda v: np.where(np.isinf(v), v, v.clip(-100, 100)), "inaccurate"),
        (lambda v: np.where(np.abs(v) < 0.2, 0, v), "inaccurate"),
        (lambda v: np.where(v == 0, np.nan, v), "nan"),
    ],
)
def test_a_fault_in_the_second_operand_is_found(spoil, kind, tmp_path):
    def kernel(gate, value):
        return planted.glu(gate, spoil(value))

    assert_reproduced(found(audit_kernel(kernel, "glu", "float16"), kind), tmp_path, kernel=kernel)


@pytest.mark.parametrize("ndim", [3, 4])
def test_a_fault_in_more_dimensions_is_found(ndim, tmp_path):
    def kernel(x):
        return planted.sigmoid(-x if x.ndim == ndim else x)

    finding = found(audit_kernel(kernel, "sigmoid", "float16"), "length_dependent")
    assert_reproduced(finding, tmp_path, kernel=kernel)


def test_nan_everywhere_is_not_called_flushing():
    assert not audit_kernel(lambda x: x * np.nan, "sigmoid", "float16")["conventions"]


def test_a_flushed_input_leaves_max_ulp_alone():
    result = audit_kernel(lambda x: ogive.step(np.where(np.abs(x) < 2**-14, 0, x)), "step", "float16")
    assert covers(found(result, "flushed_subnormals"), 2**-20)
    assert (result["max_ulp"], result["findings"]) == (0, [])


def test_scattered_faults_are_told_band_by_band():
    def kernel(x):
        return planted.sigmoid(x) / np.where((np.abs(np.abs(x) - 3) < 1) & (x.view("u2") % 2 == 0), 1.2, 1)

    text = found(audit_kernel(kernel, "sigmoid", "float16"), "inaccurate")["text"]
    assert "for some x from -3.9961 to -2.0039 and x from 2.0039 to 3.9961." in text
