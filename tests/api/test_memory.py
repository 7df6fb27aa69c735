"""Large results are ordinary arrays, and nothing else of their size is allocated."""

import pickle
import tracemalloc

import numpy as np
import pytest
from support.forms import form
from support.layouts import LAYOUTS, swapped
from support.samples import as_tuple, assert_same, ordinary
from support.threads import threads

import ogive

SHAPE = (1000, 1500)
VARIANTS = {
    "dense": lambda x: x,
    "transposed": LAYOUTS["transposed"],
    "every other": LAYOUTS["every other"],
    "unaligned": LAYOUTS["unaligned"],
    "swapped": swapped,
    "integers": lambda x: x.astype(np.int8),
    "float16": lambda x: x.astype(np.float16),
}


@pytest.fixture(scope="module")
def large():
    return ordinary(SHAPE)


def extra_bytes(call):
    """The most memory in use during a call, beyond what it returns."""
    with threads(2):
        call()
        tracemalloc.start()
        try:
            results = call()
            held, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return peak - min(held, sum(result.nbytes for result in as_tuple(results)))


def test_the_measure_sees_a_temporary(large):
    assert extra_bytes(lambda: ogive.tanh(large.copy())) >= large.nbytes


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["tanh", "softmax"])
def test_no_temporary(name, variant, large):
    x = VARIANTS[variant](large)
    out = form(name)(x)
    assert extra_bytes(lambda: form(name)(x)) < x.size
    assert extra_bytes(lambda: form(name)(x, out=out)) < x.size


CALLS = {
    "in place": lambda x: ogive.tanh(x, out=x),
    "rows in place": lambda x: ogive.softmax(x, out=x),
    "inner axis": lambda x: ogive.softmax(x, 0),
    "one huge row": lambda x: ogive.softmax(x, None),
    "broadcast mask": lambda x: ogive.softmax(x, mask=x[0] > 0),
    "logsumexp": lambda x: ogive.logsumexp(x),
    "row vjp": lambda x: ogive.vjp(ogive.softmax)(x, x),
    "halves": lambda x: ogive.swiglu(*np.split(x, 2, axis=1)),
    "into a half": lambda x: ogive.swiglu(x[:, :750], x[:, 750:], out=x[:, :750]),
    "gated vjp": lambda x: ogive.vjp(ogive.swiglu)(x, x, x),
    "summed vjp": lambda x: ogive.vjp(ogive.prelu)(x, x, x[0]),
    "gradient with an axis added": lambda x: ogive.vjp(ogive.reglu)(x[None], x[None], x),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_temporary_in_any_kind_of_call(name, large):
    x = large.copy()
    assert extra_bytes(lambda: CALLS[name](x)) < x.size


@pytest.mark.parametrize("count", [10, 40_000, 4_000_001])
def test_a_result_is_an_ordinary_array(count):
    x = np.resize(ordinary(1001), count)
    expected = np.resize(ogive.tanh(ordinary(1001)), count)
    result = ogive.tanh(x)
    assert (type(result), result.base) == (np.ndarray, None)
    assert all(result.flags[flag] for flag in ("OWNDATA", "WRITEABLE", "ALIGNED", "C_CONTIGUOUS"))
    assert_same(pickle.loads(pickle.dumps(result)), expected)
    result.resize(2 * count, refcheck=False)
    assert_same(result, np.concatenate([expected, np.zeros_like(expected)]))
    for size in (3, 0):
        result.resize(size, refcheck=False)
        assert_same(result, expected[:size])


def test_a_result_that_is_still_viewed_is_not_reused(large):
    view = ogive.tanh(large)[5]
    for _ in range(4):
        ogive.relu(large)
    assert_same(view, ogive.tanh(large[5]))


def test_a_result_too_large_for_memory_is_a_memory_error(large):
    with pytest.raises(MemoryError):
        ogive.tanh(np.broadcast_to(np.float32(1), (1 << 58,)))
    assert_same(ogive.tanh(large)[0], ogive.tanh(large[0]))
