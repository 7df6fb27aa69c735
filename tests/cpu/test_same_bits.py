"""A result's bits depend on its own inputs alone."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.forms import form
from support.layouts import LAYOUTS, ORDERED_LAYOUTS
from support.samples import as_tuple, assert_same, ordinary, special, varied
from support.threads import threads

from ogive.cpu.plans import STREAMING_BYTES

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
seeds, thread_counts, layouts = st.integers(0, 999), st.integers(1, 7), st.sampled_from(list(LAYOUTS))


def around(*lengths):
    return st.sampled_from([length + step for length in lengths for step in (-1, 0, 1)])


row_lengths = (
    st.integers(1, 70)
    | around(16, 32, 64, 4096, 4096 + 16, 4096 + 32, 4096 + 64, 8192 + 64)
    | st.integers(71, 300_000)
)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("tanh", "float32"),
        ("tanh", "float16"),
        ("gelu", "float32"),
        ("sigmoid", "float64"),
        ("silu", "bfloat16"),
        ("softplus.first", "float32"),
        ("swiglu.vjp", "float32"),
    ],
)
@seeded
@given(
    width=st.integers(1, 70) | around(192, 1024, 4096) | st.integers(71, 60_000),
    height=st.integers(1, 40),
    layouts=st.lists(layouts, min_size=4, max_size=4),
    thread_count=thread_counts,
    has_out=st.booleans(),
    seed=seeds,
)
def test_an_element(name, dtype, width, height, layouts, thread_count, has_out, seed):
    function, shape = form(name), (min(height, 200_000 // width), width)
    sources = [varied(1500, dtype, seed + index) for index in range(function.arity)]
    with threads(1):
        known = as_tuple(function(*sources))
    picks = np.random.default_rng(seed).integers(1500, size=shape)
    arrays = [LAYOUTS[layout](source[picks]) for layout, source in zip(layouts, sources, strict=False)]
    out = tuple(LAYOUTS[layouts[-1]](np.zeros_like(each[picks])) for each in known) if has_out else None
    with threads(thread_count):
        assert_same(function(*arrays, out=out), tuple(each[picks] for each in known))


@pytest.mark.parametrize(
    ("name", "dtype"), [("tanh", "float32"), ("relu", "bfloat16"), ("swiglu.vjp", "float64")]
)
def test_an_output_that_bypasses_the_cache(name, dtype):
    sources = [varied(1501, dtype, seed) for seed in range(form(name).arity)]
    count = STREAMING_BYTES // sources[0].itemsize + 37
    with threads(3):
        results = form(name)(*(np.resize(source, count) for source in sources))
    assert_same(as_tuple(results), tuple(np.resize(each, count) for each in as_tuple(form(name)(*sources))))


def rows_of(count, length, dtype, seed):
    """Of every spread and offset, and a few with a special value."""
    random = np.random.default_rng(seed)
    scales, offsets = random.choice([0.01, 1, 1, 30], (count, 1)), random.choice([0, 0, 1000], (count, 1))
    rows = (ordinary((count, length), "float64", seed) * scales + offsets).astype(special(dtype).dtype)
    for row in rows[random.random(count) < 0.3]:
        row[random.integers(length)] = random.choice(special(dtype))
    return rows


@pytest.mark.parametrize(
    ("name", "dtype", "is_tuned"),
    [
        ("softmax", "float32", False),
        ("softmax.vjp", "float32", False),
        ("softmin", "bfloat16", True),
        ("log_softmax", "float64", True),
        ("log_softmax.vjp", "float32", True),
        ("logsumexp", "float32", False),
        ("logsumexp.vjp", "float16", True),
    ],
)
@seeded
@given(
    length=row_lengths,
    count=st.integers(1, 70),
    axis=st.integers(0, 1),
    layouts=st.lists(layouts, min_size=3, max_size=3),
    thread_count=thread_counts,
    in_place=st.booleans(),
    seed=seeds,
)
def test_a_row(name, dtype, is_tuned, length, count, axis, layouts, thread_count, in_place, seed):
    function, count = form(name), min(count, max(400_000 // length, 1))
    x = rows_of(count, length, dtype, seed)
    own_length = 1 if function.record.reduces else length
    arrays = {
        "x": x,
        "cotangent": ordinary((count, own_length), dtype, seed + 1),
        "mask": ordinary(x.shape, seed=seed + 2) > -4,
    }
    arrays = {
        key: arrays[key] for key in ["x"] + ["cotangent"] * (function.way == "vjp") + ["mask"] * is_tuned
    }
    options = function.other_parameters if is_tuned else {}
    options |= {"keepdims": True} if function.record.reduces else {}
    with threads(1):
        alone = [
            function(**{key: each[row] for key, each in arrays.items()}, **options) for row in range(count)
        ]

    moved = {
        key: LAYOUTS[layout](np.moveaxis(each, 1, axis))
        for layout, (key, each) in zip(layouts, arrays.items(), strict=False)
    }
    out = moved["x"] if in_place and alone[0].size == length else None
    with threads(thread_count):
        together = function(**moved, axis=axis, out=out, **options)
    assert_same(np.moveaxis(together, axis, 1), np.stack(alone))


@pytest.mark.parametrize("name", ["softmax", "softmax.vjp", "logsumexp"])
@seeded
@given(
    shape=st.lists(st.integers(1, 5) | st.integers(6, 70), min_size=2, max_size=4).filter(
        lambda shape: math.prod(shape) < 300_000
    ),
    layout=st.sampled_from(list(ORDERED_LAYOUTS)),
    thread_count=thread_counts,
    data=st.data(),
)
def test_a_row_over_several_axes(name, shape, layout, thread_count, data):
    """Its elements are summed in their axes' order in memory, so the layouts here keep that order."""
    function, every = form(name), range(len(shape))
    axis = data.draw(st.none() | st.lists(st.sampled_from(every), min_size=1, unique=True).map(tuple))
    axes = sorted(every if axis is None else axis)

    def as_rows(array):
        moved = np.moveaxis(array, axes, range(-len(axes), 0))
        return moved.reshape(-1, math.prod(moved.shape[-len(axes) :])).copy()

    arrays = [ordinary(shape, seed=seed) for seed in range(function.arity)]
    options = {"keepdims": True} if function.record.reduces else {}
    with threads(1):
        expected = function(*map(as_rows, arrays), **options)
    with threads(thread_count):
        result = function(*map(ORDERED_LAYOUTS[layout], arrays), axis=axis, **options)
    assert_same(as_rows(result), expected)


@pytest.mark.parametrize(
    ("name", "dtype"), [("softmax.vjp", "float16"), ("logsumexp", "float32"), ("logsumexp.vjp", "float64")]
)
@seeded
@given(
    shape=st.lists(st.integers(2, 12) | st.integers(13, 140), min_size=3, max_size=4).filter(
        lambda shape: math.prod(shape) < 300_000
    ),
    axis=st.integers(-3, 2),
    layouts=st.lists(
        st.sampled_from(["dense", "every other", "padded", "transposed"]), min_size=3, max_size=3
    ),
    thread_count=thread_counts,
)
def test_rows_whose_other_axes_lie_in_another_order_in_each_array(
    name, dtype, shape, axis, layouts, thread_count
):
    function, x = form(name), ordinary(shape, dtype)
    cotangent = ordinary(shape, dtype, 1).take([0], axis) if function.record.reduces else x + 1
    arrays = [cotangent, x][-function.arity :]
    options = {"keepdims": True} if function.record.reduces else {}
    with threads(1):
        as_rows = function(*(np.moveaxis(each, axis, -1).copy() for each in arrays), **options)
    expected = np.moveaxis(as_rows, -1, axis)
    moved = [LAYOUTS[layout](each) for layout, each in zip(layouts, arrays, strict=False)]
    with threads(thread_count):
        found = function(*moved, axis=axis, out=LAYOUTS[layouts[-1]](np.zeros_like(expected)), **options)
    assert_same(found, expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(1003,), (3, 200), (300_001,)])
def test_a_repeated_element(dtype, shape):
    gate, value = varied(math.prod(shape), dtype).reshape(shape), ordinary((*shape[:-1], 1), dtype)
    assert_same(form("swiglu")(gate, value), form("swiglu")(gate, np.broadcast_to(value, shape).copy()))


@pytest.mark.parametrize("shape", [(100_000, 3), (5000, 40), (3, 100_000)])
def test_a_summed_gradient(shape):
    arrays = ordinary(shape, seed=1), ordinary(shape), ordinary(shape[1], seed=2)
    with threads(1):
        expected = form("prelu.vjp")(*arrays)
    for count in (2, 7):
        with threads(count):
            assert_same(form("prelu.vjp")(*arrays), expected)
