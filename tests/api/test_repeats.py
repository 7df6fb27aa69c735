"""A call never takes an earlier call's plan when it does not fit."""

import itertools

import numpy as np
import pytest
from support.forms import form
from support.layouts import LAYOUTS, swapped
from support.samples import as_tuple, assert_same, ordinary

import ogive


class Unplanned(np.ndarray):
    """Only plain arrays take a short cut."""


def assert_as_if_first(function, arrays, **options):
    expected = function(*(array.view(Unplanned) for array in arrays), **options)
    first, second = function(*arrays, **options), function(*arrays, **options)
    assert_same(first, expected)
    assert_same(second, expected)
    assert [type(each) for each in as_tuple(first)] == [type(each) for each in as_tuple(second)]
    assert not any(np.shares_memory(a, b) for a in as_tuple(first) for b in (*as_tuple(second), *arrays))


@pytest.mark.parametrize("name", ["tanh", "softplus.first", "swiglu", "swiglu.vjp", "softmax", "logsumexp"])
def test_other_arrays(name):
    function = form(name)
    shapes = [(), (1,), (1, 1), (7,), (40, 40), (40, 1), (2, 20, 40), (200, 200)]
    for seed, (shape, layout) in enumerate(itertools.product(shapes * 2, LAYOUTS.values())):
        arrays = [ordinary(shape, seed=seed + index) for index in range(function.arity)]
        assert_as_if_first(function, [layout(array) for array in arrays] if shape else arrays)


def test_other_dtypes_of_the_same_size():
    x = np.abs(ordinary(64))
    for array in (
        x,
        x.astype(np.int32),
        swapped(x),
        x.astype(np.uint32),
        x.astype(np.float16),
        ordinary(64, "bfloat16"),
    ) * 2:
        assert_as_if_first(ogive.leaky_relu, [array])
        assert_as_if_first(ogive.leaky_relu, [array[::2]])


def test_a_first_call_on_one_element_does_not_fix_the_loop():
    slope = ogive.derivative(ogive.relu6)
    assert slope(np.float16([1])) == 1
    assert_as_if_first(slope, [ordinary((30, 30), "float16").T])


def test_other_parameters():
    x = ordinary(50)
    for slope in (0.01, 0.5, 2, True, 0.01, 0.5, -0.5):
        assert_same(ogive.leaky_relu(x, negative_slope=slope), np.where(x > 0, x, x * np.float32(slope)))
    for low, high in ((-1, 1), (-1, 2), (-2, 1), (1, 1), (-1, 1)):
        assert_same(ogive.hardtanh(x, min_val=low, max_val=high), np.clip(x, low, high))


def test_the_sign_of_a_zero_parameter():
    x = np.float32([0])
    signs = [np.signbit(ogive.threshold(x, threshold=2, value=zero)[0]) for zero in (0.0, -0.0, 0.0)]
    assert signs == [False, True, False]


def test_a_parameter_that_changes_in_place():
    x, slope = np.float32([-1]), np.array(0.5)
    assert ogive.leaky_relu(x, negative_slope=slope) == -0.5
    slope[...] = 2
    assert ogive.leaky_relu(x, negative_slope=slope) == -2


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "logsumexp.vjp"])
def test_other_axes_and_masks(name):
    function, x = form(name), ordinary((5, 5, 5))
    masks = [None, x > 0, x < 0, (x > 0).T, x[0] > 0, x[0, 0] > 0]
    keeps = [{"keepdims": False}, {"keepdims": True}] if function.record.reduces else [{}]
    for axis, mask, keep in itertools.product([0, 1, -1, (0, 1), [0, 2], (), None], masks, keeps):
        cotangent = [ordinary(np.sum(x, axis if axis is None else tuple(np.ravel(axis)), **keep).shape)]
        assert_as_if_first(function, [*cotangent[: function.arity - 1], x], axis=axis, mask=mask, **keep)


def test_other_axes_of_prelu():
    for axis in (0, 1, 2, 0):
        assert_as_if_first(ogive.prelu, [ordinary((3, 3, 3)), ordinary(3, seed=1)], axis=axis)


def test_what_was_refused_at_first_is_refused_after_an_equal_argument():
    x = ordinary((3, 3))
    ogive.softmax(x, axis=1, temperature=2)
    for wrong in ({"axis": 1.0}, {"axis": True}, {"temperature": 2 + 0j}):
        with pytest.raises(TypeError):
            ogive.softmax(x, **{"axis": 1, "temperature": 2, **wrong})


def test_more_shapes_than_are_remembered():
    x = ordinary(2400)
    expected = ogive.tanh(x)
    assert all(ogive.tanh(x[:end:2])[-1] == expected[end - 1] for end in range(1, 2400, 2))


def test_an_out_of_nones_asks_for_new_arrays():
    x = ordinary(5)
    for _ in range(4):
        assert_same(ogive.tanh(x, out=(None,)), ogive.tanh(x))
        assert_same(ogive.vjp(ogive.swiglu)(x, x, x, out=(None, None)), ogive.vjp(ogive.swiglu)(x, x, x))
