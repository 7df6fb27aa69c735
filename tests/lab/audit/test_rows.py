import numpy as np
import pytest
from support import planted
from support.audits import assert_reproduced, audit_kernel, found, kinds

import ogive


@planted.rounded
def unshifted(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def running_sum(x, axis):
    y = planted.softmax(x, axis=axis)
    return y / np.cumsum(y, axis).take([-1], axis) if x.shape[axis] > 10_000 else y


def leaks_mask(x, axis):
    return planted.softmax(np.where(np.isneginf(x), np.float32(-20), x), axis=axis)


def ignores_axis(x, axis):
    return planted.softmax(x, axis=-1)


def drops_nan(x, axis):
    return planted.softmax(np.where(np.isnan(x), -np.float32(np.inf), x), axis=axis)


def last_row_differs(x, axis):
    y = planted.softmax(x, axis=axis).copy()
    y[-1] = planted.nudged(y[-1], x.ndim > 1)
    return y


@pytest.mark.parametrize(
    ("kernel", "kind", "rows"),
    [
        (unshifted, "nan", "large offsets"),
        (running_sum, "inaccurate", "long rows"),
        (leaks_mask, "lost_tail", "masked entries"),
        (ignores_axis, "inaccurate", "other axes"),
        (drops_nan, "swallowed_nan", "rows with a NaN"),
        (last_row_differs, "position_dependent", "copies of one row"),
    ],
)
def test_planted_fault(kernel, kind, rows, tmp_path):
    result = audit_kernel(kernel, "softmax")
    assert not [each for each in result["findings"] if each["rows"] == "ordinary rows"]
    if kernel is running_sum:
        assert result["values"]["rows"][rows]["ulp"] > 100
        rows = None  # The masked long row shows it first.
    assert_reproduced(found(result, kind, rows=rows), tmp_path, kernel=kernel)


def test_a_fully_masked_row_is_a_convention():
    result = audit_kernel(planted.softmax, "softmax")
    assert not result["findings"]
    assert np.isnan(found(result, "masked_row")["example"]["output"])
    worst = result["worst_input"]
    x = eval(worst["x"], {"np": np}).astype("f4")
    assert (
        planted.softmax(x, axis=worst["axis"])[tuple(worst["index"])] == result["values"]["normal"]["output"]
    )


def test_another_temperature_is_named():
    result = audit_kernel(lambda x, axis: ogive.softmax(x, axis, temperature=2), "softmax")
    assert "softmax with temperature=2" in found(result, "other_function")["text"]
    assert kinds(result) == {"other_function"}


@pytest.mark.parametrize(
    "wrong",
    [lambda x, axis: x.shape[axis] % 16 == 0, lambda x, axis: x.shape[axis] == 1, lambda x, axis: axis == -2],
)
@pytest.mark.parametrize("temperature", [1, 2])
def test_a_fault_at_one_length_or_axis_is_found(wrong, temperature):
    def kernel(x, axis):
        return ogive.softmax(x, axis, temperature=temperature) * (not wrong(x, axis))

    assert "inaccurate" in kinds(audit_kernel(kernel, "softmax"))


def test_a_kept_axis_is_a_wrong_shape():
    result = audit_kernel(lambda x, axis: ogive.logsumexp(x, axis, keepdims=True), "logsumexp")
    assert result["reason"] == "it gave shape (251, 1) in place of (251,)"


def test_a_lost_tail_does_not_hide_an_error_in_large_results():
    def kernel(x, axis):
        y = planted.softmax(x, axis=axis)
        return y * np.select([y < 1e-3, y > 0.1], [0, 0.997], 1).astype("f4")

    assert (
        found(audit_kernel(kernel, "softmax"), "inaccurate", rows="ordinary rows")["example"]["exact"] > 0.1
    )
