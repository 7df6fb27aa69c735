"""`out=`: the result is what it would be without, wherever it is written."""

import numpy as np
import pytest
from support.forms import form
from support.layouts import LAYOUTS, swapped
from support.samples import as_tuple, assert_same, ordinary

import ogive
from ogive.dtypes import DTYPES, numpy_dtype

pytestmark = pytest.mark.filterwarnings("error")
KINDS = [form(name) for name in ("tanh", "softplus.first", "relu.vjp", "swiglu", "softmax", "softmax.vjp")]
each_kind = pytest.mark.parametrize("function", KINDS, ids=str)
# From one array, an input and an out that share memory.
OVERLAPS = {
    "itself": lambda a: (a, a),
    "another view": lambda a: (a, a[...]),
    "one ahead": lambda a: (a[:, :-1], a[:, 1:]),
    "one behind": lambda a: (a[:, 1:], a[:, :-1]),
    "a row ahead": lambda a: (a[:-1], a[1:]),
    "reversed": lambda a: (a, a[::-1, ::-1]),
    "transposed": lambda a: (a, a.T),
    "interleaved": lambda a: (a[:, ::2], a[:, 1::2]),
    "spread": lambda a: (a[:, : len(a) // 2], a[:, ::2]),
    "broadcast from it": lambda a: (np.broadcast_to(a[0], a.shape), a),
    "half an element on": lambda a: (a[:-1], np.ndarray(a[:-1].shape, a.dtype, a, offset=2)),
}


@pytest.mark.parametrize("layout", [*LAYOUTS, "swapped"])
@pytest.mark.parametrize("function", [*KINDS, form("swiglu.vjp"), form("logsumexp")], ids=str)
def test_any_layout(function, layout):
    arrays = [ordinary((3, 5, 41), seed=seed) for seed in range(function.arity)]
    expected = as_tuple(function(*arrays))
    outs = tuple(LAYOUTS.get(layout, swapped)(np.zeros_like(each)) for each in expected)
    results = as_tuple(function(*arrays, out=outs if len(outs) > 1 else outs[0]))
    assert all(result is out for result, out in zip(results, outs, strict=True))
    assert_same(outs, expected)


@pytest.mark.parametrize("overlap", OVERLAPS)
@each_kind
def test_overlapping_an_input(function, overlap):
    for size in (40, 300):
        for position in range(function.arity):
            shared, out = OVERLAPS[overlap](ordinary((size, size)))
            arrays = [ordinary(out.shape, seed=seed + 1) for seed in range(function.arity)]
            arrays[position] = shared
            expected = function(*arrays)
            assert function(*arrays, out=out) is out
            assert_same(out, expected)


def test_over_the_integers_that_it_reads():
    x = np.arange(-500, 500)
    expected = ogive.leaky_relu(x)
    assert_same(ogive.leaky_relu(x, out=x.view(np.float64)), expected)


def test_over_a_narrower_input():
    out = np.zeros(1000)
    x = out.view(np.int8)[:1000]
    x[:] = np.arange(1000) % 100 - 50
    expected = ogive.leaky_relu(x)
    assert_same(ogive.leaky_relu(x, out=out), expected)


def test_over_the_mask():
    x, out = ordinary((50, 50)), np.zeros((50, 50), np.float32)
    mask = out.view(bool).reshape(-1)[:2500].reshape(50, 50)
    mask[...] = x > -4
    expected = ogive.softmax(x, mask=mask)
    assert_same(ogive.softmax(x, mask=mask, out=out), expected)


@pytest.mark.parametrize("keepdims", [False, True])
def test_logsumexp_into_a_row_of_its_input(keepdims):
    x = ordinary((200, 200))
    expected = ogive.logsumexp(x, keepdims=keepdims)
    out = x[-1].reshape(expected.shape)
    assert ogive.logsumexp(x, keepdims=keepdims, out=out) is out
    assert_same(out, expected)


@pytest.mark.parametrize(
    "pick",
    [
        lambda c, gate, value: (gate, value),
        lambda c, gate, value: (value, gate),
        lambda c, gate, value: (c, None),
        lambda c, gate, value: (None, gate[::-1]),
        lambda c, gate, value: (value[::-1], c),
    ],
)
def test_a_pair_of_gradients_over_the_inputs(pick):
    arrays = [ordinary(5000, seed=seed) for seed in range(3)]
    expected = ogive.vjp(ogive.swiglu)(*arrays)
    assert_same(ogive.vjp(ogive.swiglu)(*arrays, out=pick(*arrays)), expected)


def test_both_gradients_into_the_halves_of_the_array_that_they_come_from():
    halves, cotangent = tuple(np.split(ordinary((9, 400)), 2, axis=1)), ordinary((9, 200), seed=1)
    expected = ogive.vjp(ogive.swiglu)(cotangent, *halves)
    ogive.vjp(ogive.swiglu)(cotangent, *halves, out=halves)
    assert_same(halves, expected)


def test_a_summed_gradient_over_its_input():
    cotangent, x, weight = ordinary((9, 6), seed=1), ordinary((9, 6)), ordinary(6, seed=2)
    expected = ogive.vjp(ogive.prelu)(cotangent, x, weight)
    ogive.vjp(ogive.prelu)(cotangent, x, weight, out=(x, weight))
    assert_same((x, weight), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@each_kind
def test_another_dtype_gets_the_rounded_result(function, dtype):
    arrays = [ordinary((4, 41), seed=seed) * np.float32(1e4) for seed in range(function.arity)]
    out = np.zeros((4, 41), numpy_dtype(dtype))
    assert function(*arrays, out=out) is out
    with np.errstate(all="ignore"):
        assert_same(out, function(*arrays).astype(out.dtype))


@pytest.mark.parametrize(
    ("function", "x"), [(ogive.tanh, 0.5), (ogive.logsumexp, [1, 2]), (ogive.softmax, 3)]
)
def test_a_0d_out(function, x):
    out = np.zeros(())
    assert function(x, out=out) is out
    assert_same(out, function(x))


def test_a_tuple_of_one_as_ufuncs_take():
    x, out = ordinary(5), np.zeros(5, np.float32)
    assert ogive.tanh(x, out=(out,)) is out
    assert_same(out, ogive.tanh(x))
