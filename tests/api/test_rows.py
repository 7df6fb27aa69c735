"""The conventions of rows: axes, masks and infinities."""

import math

import numpy as np
import pytest
from support.forms import FORMS, form
from support.samples import assert_same, ordinary

import ogive

pytestmark = pytest.mark.filterwarnings("error")
ROWS = [each for each in FORMS if each.record.kind == "row"]
each_row = pytest.mark.parametrize("function", ROWS, ids=str)
INF = math.inf


def apply(function, x, **options):
    if function.way != "vjp":
        return function(x, **options)
    return function(2.0 if function.record.reduces else ordinary(np.shape(x), "float64", 1), x, **options)


@pytest.mark.parametrize(
    "axis", [0, 1, -1, -3, np.int64(1), (0,), (2, 0), (-1, 1), (0, 1, 2), (), None], ids=repr
)
def test_axes(axis):
    x = ordinary((3, 4, 5), "float64")
    total = np.exp(x).sum(axis, keepdims=True)
    for result, expected in (
        (ogive.softmax(x, axis), np.exp(x) / total),
        (ogive.softmin(-x, axis), np.exp(x) / total),
        (ogive.log_softmax(x, axis), x - np.log(total)),
        (ogive.logsumexp(x, axis, keepdims=True), np.log(total)),
        (ogive.logsumexp(x, axis), np.log(np.exp(x).sum(axis))),
    ):
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected, rtol=1e-13, atol=1e-14)


def test_a_number_is_a_row_of_one():
    assert (ogive.softmax(3), ogive.log_softmax(3), ogive.logsumexp(3)) == (1, 0, 3)


def test_logsumexp_of_one_row_is_a_scalar():
    assert [type(ogive.logsumexp(ordinary(3))) for _ in range(2)] == [np.float32] * 2


@each_row
def test_a_masked_element_is_as_minus_infinity_whatever_it_holds(function):
    x, keep = ordinary((4, 5), "float64"), np.array([True, False, True, False, True])
    expected = apply(function, np.where(keep, x, INF if function.record.negates else -INF))
    for held in (0, math.nan, INF, -INF):
        assert_same(apply(function, np.where(keep, x, held), mask=keep.tolist()), expected)


@each_row
def test_a_row_with_nothing_left(function):
    expected = -INF if function in (form("log_softmax"), form("logsumexp")) else 0
    assert (apply(function, np.full((2, 3), INF if function.record.negates else -INF)) == expected).all()
    assert (apply(function, np.full((2, 3), math.nan), mask=False) == expected).all()


@pytest.mark.parametrize("name", ["softmax", "softmin", "log_softmax"])
def test_a_masked_elements_cotangent_is_ignored(name):
    backward, x, keep = form(f"{name}.vjp"), [1.0, 2.0, 3.0], [True, False, True]
    result = backward([1, math.nan, 2], x, mask=keep)
    assert result[1] == 0
    assert np.array_equal(result[::2], backward([1, 2], x[::2]))


def test_infinite_entries_share_the_whole_probability():
    x = np.array([INF, 1e308, -INF, INF])
    assert ogive.softmax(x).tolist() == ogive.softmin(-x).tolist() == [0.5, 0, 0, 0.5]
    assert ogive.log_softmax(x).tolist() == pytest.approx([-math.log(2), -INF, -INF, -math.log(2)])
    assert ogive.logsumexp(x) == INF


def test_temperature_divides():
    x = ordinary((3, 5), "float64")
    np.testing.assert_allclose(ogive.softmax(x, temperature=4), ogive.softmax(x / 4), rtol=2e-15)


def test_sums_are_not_held_in_16_bits():
    assert (ogive.softmax(np.zeros(70_000, np.float16)) == np.float16(1 / 70_000)).all()
