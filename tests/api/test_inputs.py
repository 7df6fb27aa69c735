"""What NumPy users pass, and what they get back."""

import array
from fractions import Fraction

import numpy as np
import pytest
from support.forms import FORMS, form
from support.layouts import LAYOUTS, swapped
from support.samples import as_tuple, assert_same, ordinary, varied

import ogive
from ogive.dtypes import DTYPES, numpy_dtype

pytestmark = pytest.mark.filterwarnings("error")
# One of each way through the library.
KINDS = [
    form(name)
    for name in (
        "tanh",
        "softplus.first",
        "relu.vjp",
        "swiglu",
        "swiglu.vjp",
        "softmax",
        "softmax.vjp",
        "logsumexp",
    )
]
each_kind = pytest.mark.parametrize("function", KINDS, ids=str)


def inputs(function, shape, dtype="float32"):
    return [ordinary(shape, dtype, seed) for seed in range(function.arity)]


@pytest.mark.parametrize("number", [2, 2.0, True, Fraction(1, 2), 10**30, -(2**63), 2**64 - 1], ids=repr)
def test_a_python_number_gives_a_float64_scalar(number):
    result = ogive.relu(number)
    assert type(result) is np.float64
    assert result == max(float(number), 0)


def test_an_integer_too_large_for_float64_gives_the_limit_or_names_the_argument():
    try:
        outcome = ogive.tanh(10**400)
    except (OverflowError, ValueError) as error:
        outcome = str(error)
    assert outcome == 1 or outcome.startswith("tanh: x")


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_numpy_scalar_gives_a_scalar_and_a_0d_array_an_array(dtype):
    x = np.array([0.5], numpy_dtype(dtype))
    for _ in range(2):
        scalar, boxed = ogive.tanh(x[0]), ogive.tanh(x.reshape(()))
        assert (type(scalar), type(boxed)) == (x.dtype.type, np.ndarray)
        assert_same((scalar, boxed), (ogive.tanh(x)[0],) * 2)


@pytest.mark.parametrize(
    "values",
    [
        [1, -2, 3],
        (1.5, -2),
        [[1, 2.5], [True, -4]],
        range(-2, 3),
        [np.float32(1.5)],
        [10**30, 1],
        [],
        [[]],
        array.array("i", [1, -2]),
    ],
    ids=repr,
)
def test_a_sequence_gives_a_float64_array(values):
    for function in (ogive.tanh, ogive.softmax):
        assert_same(function(values), function(np.array(values, np.float64)))


@pytest.mark.parametrize("code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2", ">u4", ">i8"])
def test_integers_and_booleans_give_float64(code):
    ends = [0, 1] if code == "?" else [np.iinfo(code).min, np.iinfo(code).max, np.iinfo(code).max // 3]
    x = np.array([*ends, *range(70)], code)
    for view in (x, x, x[::2], x[1]):
        assert_same(ogive.leaky_relu(view), ogive.leaky_relu(view.astype(np.float64)))


def test_any_nonzero_byte_of_a_boolean_is_true():
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert ogive.leaky_relu(flags).tolist() == [0, 1, 1, 1]
    assert ogive.softmax(np.zeros(4, np.float32), mask=flags).tolist() == [0, *[np.float32(1 / 3)] * 3]


def test_integer_rows_give_float64():
    x = np.arange(-60, 60, dtype=np.int8).reshape(3, 40)
    assert_same(ogive.softmax(x), ogive.softmax(x.astype(np.float64)))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 40)])
@each_kind
def test_an_empty_array_gives_an_empty_result(function, shape):
    expected = np.full(shape[:-1] if function.record.reduces else shape, -np.inf, np.float32)
    for _ in range(2):
        for result in as_tuple(function(*inputs(function, shape))):
            assert_same(result, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@each_kind
def test_the_layout_changes_nothing(function, layout):
    arrays = inputs(function, (3, 5, 41))
    laid_out = [LAYOUTS[layout](each) for each in arrays]
    for each in laid_out:
        each.flags.writeable = False
    for _ in range(2):
        assert_same(function(*laid_out), function(*arrays))
        assert_same(function(laid_out[0], *arrays[1:]), function(*arrays))
    assert_same(tuple(laid_out), tuple(arrays))


@each_kind
def test_a_broadcast_view_gives_a_writable_array_of_its_own(function):
    for own_shape in ((41,), (9, 1), ()):
        views = [np.broadcast_to(each, (9, 41)) for each in inputs(function, own_shape)]
        results = as_tuple(function(*views))
        assert_same(results, function(*(view.copy() for view in views)))
        assert all(result.flags.writeable and 0 not in result.strides for result in results)


def test_sliding_windows_are_rows():
    windows = np.lib.stride_tricks.sliding_window_view(ordinary(200), 40)
    assert_same(ogive.softmax(windows), ogive.softmax(windows.copy()))


def test_the_result_keeps_the_order_in_memory():
    x = ordinary((40, 50)).T
    assert all(f(x).flags.f_contiguous for f in (ogive.tanh, ogive.softmax) * 2)


def test_the_most_dimensions_that_numpy_allows():
    x = ordinary((3,) * 8).reshape((3, 1, 1, 1) * 8)[(slice(None, None, 2),) * 32]
    assert_same(ogive.tanh(x), ogive.tanh(x.copy()))
    assert_same(ogive.softmax(x, 4), ogive.softmax(x.copy(), 4))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_byte_swapped_input_gives_a_native_result(dtype):
    x = varied(300, dtype)
    for part in (slice(None), slice(None), slice(None, None, 2)):
        result = ogive.tanh(swapped(x)[part])
        assert result.dtype.isnative
        assert_same(result, ogive.tanh(x[part]))


def test_byte_swapped_rows():
    x = ordinary((3, 50))
    assert_same(ogive.softmax(swapped(x)), ogive.softmax(x))


@pytest.mark.parametrize("function", [ogive.tanh, ogive.softmax])
def test_memory_mapped_input_and_output(function, tmp_path):
    x = ordinary((4, 50))
    np.save(tmp_path / "x.npy", x)
    assert_same(function(np.load(tmp_path / "x.npy", mmap_mode="r")), function(x))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r+")
    assert function(mapped, out=mapped) is mapped
    mapped.flush()
    assert_same(np.load(tmp_path / "x.npy"), function(x))


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


@each_kind
def test_a_subclass_comes_back(function):
    arrays = inputs(function, (4, 41))
    tagged = [each.view(Tagged) for each in arrays]
    for each in tagged:
        each.tag = "volts"
    results = as_tuple(function(*tagged))
    assert_same(results, function(*arrays))
    assert [(type(result), result.tag) for result in results] == [(Tagged, "volts")] * len(results)


def test_a_matrix():
    x = ordinary((4, 41))
    assert type(ogive.softmax(x.view(np.matrix))) is np.matrix
    assert_same(np.ravel(ogive.logsumexp(x.view(np.matrix))), ogive.logsumexp(x))


def test_an_object_that_offers_an_array():
    class Offering:
        def __array__(self, dtype=None, copy=None):
            return ordinary(5)

    assert_same(ogive.tanh(Offering()), ogive.tanh(ordinary(5)))


@pytest.mark.parametrize("function", FORMS, ids=str)
def test_every_form_takes_lists_and_keeps_nan_and_warns_of_nothing(function):
    x = varied(600, "float64")
    is_row = function.record.kind == "row"
    x = x.reshape(-1, 3) if is_row else x
    cotangent = [1.0] * (function.way == "vjp")
    with np.errstate(all="raise"):
        result = as_tuple(function(*cotangent, x.tolist(), *[0.5] * (len(function.record.operands) - 1)))[0]
        # A flag left behind would surface in NumPy's next operation.
        assert np.add(np.ones(3), 1).sum() == 6
    assert result.dtype == np.float64
    assert np.isnan(result[np.isnan(x).any(axis=1) if is_row else np.isnan(x)]).all()


@pytest.mark.parametrize(
    ("gate", "value", "expected"),
    [
        ("float16", "float32", "float32"),
        ("float16", "bfloat16", "float32"),
        ("float64", "bfloat16", "float64"),
        ("float32", "float64", "float64"),
        ("float32", "int32", "float64"),
    ],
)
def test_gated_operands_are_promoted(gate, value, expected):
    a, b = ordinary(50, gate), ordinary(50, value, 1)
    assert_same(ogive.reglu(a, b), ogive.reglu(a.astype(expected), b.astype(expected)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_python_number_takes_the_other_operands_dtype(dtype):
    x = ordinary(50, dtype)
    assert_same(ogive.reglu(x, 2), ogive.reglu(x, np.full_like(x, 2)))
    assert np.isnan(ogive.reglu(x, np.array(-1).view(np.float64).item()).astype(np.float32)).all()


def test_gated_operands_broadcast():
    gate, value = ordinary((7, 1, 5)), ordinary((4, 1), seed=1)
    assert_same(ogive.swiglu(gate, value), ogive.swiglu(*map(np.array, np.broadcast_arrays(gate, value))))


@pytest.mark.parametrize("width", [1, 7, 192, 5000])
def test_the_halves_of_one_array(width):
    gate, value = np.split(ordinary((6, 2 * width)), 2, axis=-1)
    assert_same(ogive.swiglu(gate, value), ogive.swiglu(gate.copy(), value.copy()))


@pytest.mark.parametrize(
    ("shape", "weight_shape", "axis", "as_broadcast"),
    [
        ((4, 3), (), None, ()),
        ((4, 3), (3,), None, (3,)),
        ((3, 3), (3,), None, (3,)),
        ((4, 3), (4,), 0, (4, 1)),
        ((2, 3, 5), (3,), None, (3, 1)),
        ((2, 3, 5), (5,), None, (5,)),
        ((2, 3, 3), (1,), None, (1,)),
        ((2, 3, 3), (1,), 1, (1,)),
        ((2, 3, 3), (3,), 1, (3, 1)),
        ((2, 3, 3), (3,), -1, (3,)),
        ((2, 3, 3), (3,), -2, (3, 1)),
        ((2, 3, 3), (3, 1), None, (3, 1)),
        ((2, 3, 4, 5), (3,), None, (3, 1, 1)),
    ],
)
def test_prelu_places_its_weight(shape, weight_shape, axis, as_broadcast):
    x, weight = ordinary(shape), ordinary(weight_shape, seed=1)
    for _ in range(2):
        assert_same(ogive.prelu(x, weight, axis), np.where(x > 0, x, x * weight.reshape(as_broadcast)))


def test_prelu_keeps_the_dtype_of_x():
    x = ordinary((4, 2))
    assert_same(ogive.prelu(x, [0.25, 0.5]), np.where(x > 0, x, x * np.float32([0.25, 0.5])))


@pytest.mark.parametrize(
    "slope",
    [np.float32(0.25), np.float16(0.25), np.array(0.25), Fraction(1, 4), numpy_dtype("bfloat16").type(0.25)],
    ids=repr,
)
def test_a_parameter_may_be_any_real_number(slope):
    assert ogive.leaky_relu(np.float32([-2]), negative_slope=slope) == -0.5


@pytest.mark.parametrize(("dtype", "expected"), [("float32", 0), ("float64", 1)])
def test_a_parameter_is_rounded_to_float32_unless_the_input_is_float64(dtype, expected):
    assert ogive.step(np.array([np.float32(0.1)], dtype), threshold=0.1) == expected
