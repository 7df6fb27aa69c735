"""Values, derivatives and vjps of the elementwise and gated functions, against their equations."""

import math

import numpy as np
import pytest
from support import errors, hard_inputs
from support.errors import OF_ONE_ARRAY, OF_TWO_ARRAYS, POINTWISE, assert_within, each, each_dtype, public
from support.hard_inputs import cast

import ogive
from ogive import exact
from ogive.dtypes import FORMATS
from ogive.functions import CATALOGUE

each_order = pytest.mark.parametrize("order", range(3), ids=["value", "slope", "curvature"])
WITH_PARAMETERS = [record for record in OF_ONE_ARRAY if record.parameters]
INF = math.inf
SELU_SCALE, SELU_FLOOR = 1.0507009873554805, -1.7580993408473768
# The value, then the slope, each at −inf and +inf. Every second derivative ends at 0 but relu_squared's.
RAMP = (0, INF, 0, 1)
LIMITS = {
    **dict.fromkeys(["softplus", "squareplus", "gelu", "gelu_tanh", "quick_gelu", "silu", "mish"], RAMP),
    **dict.fromkeys(["relu", "hardswish", "threshold"], RAMP),
    **dict.fromkeys(["tanh", "softsign", "hardtanh"], (-1, 1, 0, 0)),
    **dict.fromkeys(["sigmoid", "step", "hardsigmoid"], (0, 1, 0, 0)),
    **dict.fromkeys(["tanhshrink", "softshrink", "hardshrink"], (-INF, INF, 1, 1)),
    **dict.fromkeys(["elu", "celu"], (-1, INF, 0, 1)),
    "log_sigmoid": (-INF, 0, 1, 0),
    "logit": (math.nan,) * 4,
    "softplus_inverse": (math.nan, INF, math.nan, 1),
    "selu": (SELU_FLOOR, INF, 0, SELU_SCALE),
    "relu6": (0, 6, 0, 0),
    "relu_squared": (0, INF, 0, INF),
    "leaky_relu": (-INF, INF, 0.01, 1),
}
KINKS = [
    ("relu", {}, [0], [0]),
    ("relu6", {}, [0, 6], [0, 0]),
    ("leaky_relu", {"negative_slope": 0.25}, [0], [0.25]),
    ("elu", {"alpha": 1.5}, [0], [1.5]),
    ("celu", {"alpha": 1.5}, [0], [1]),
    ("hardtanh", {}, [-1, 1], [0, 0]),
    ("hardtanh", {"min_val": -2, "max_val": 3}, [-2, 3], [0, 0]),
    ("hardswish", {}, [-3, 3], [0, 1]),
    ("hardsigmoid", {}, [-3, 3], [0, 0]),
    ("softshrink", {}, [-0.5, 0.5], [0, 0]),
    ("hardshrink", {}, [-0.5, 0.5], [0, 0]),
    ("threshold", {}, [1], [0]),
    ("step", {}, [0], [0]),
]


def assert_same(actual, expected):
    np.testing.assert_array_equal(cast(actual, "float64"), cast(cast(expected, actual.dtype.name), "float64"))


@each_order
@each_dtype
@each(OF_ONE_ARRAY)
def test_within_bound(record, dtype, order):
    assert_within(record.bound(dtype, order), errors.measure_elementwise(record, order, dtype))


@pytest.mark.exhaustive
@pytest.mark.parametrize("order", range(2), ids=["value", "slope"])
@each(OF_ONE_ARRAY)
def test_every_float32(record, order):
    assert_within(record.bound("float32", order), errors.sweep_float32(record, order))


@each_order
@each_dtype
@each(WITH_PARAMETERS)
def test_other_parameters(record, dtype, order):
    assert_within(record.bound(dtype, order), *errors.measure_parameters(record, order, dtype))


@each_dtype
@each(OF_TWO_ARRAYS)
def test_two_arrays(record, dtype):
    assert_within(record.bound(dtype), errors.measure_two_arrays(record, dtype))


@each_dtype
@each(POINTWISE)
def test_vjp(record, dtype):
    first, *second = errors.measure_vjp(record, dtype)
    assert_within(record.vjp_bound(dtype), first, *second)
    if record.kind == "gated":
        # The value's gradient is the function itself, of the gate and the cotangent.
        assert_within(record.bound(dtype), *second)


@each_dtype
@each(WITH_PARAMETERS)
def test_vjp_with_other_parameters(record, dtype):
    assert_within(record.vjp_bound(dtype), *errors.measure_vjp_parameters(record, dtype))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("prelu", "float32"),
        ("glu", "float16"),
        ("geglu_tanh", "bfloat16"),
        ("swiglu", "float32"),
        ("geglu", "float64"),
    ],
)
def test_broadcast_gradients_are_summed_within_bound(name, dtype):
    record, rng = CATALOGUE[name], hard_inputs.seeded(name, dtype)
    for shapes in [((1, 3), (60, 1)), ((40, 5), (5,))]:
        operands = [cast(rng.normal(size=shape) * 2, dtype) for shape in shapes]
        cotangent = cast(rng.normal(size=np.broadcast_shapes(*shapes)), dtype)
        truths = exact.vjp(record, cotangent, operands, {})
        for gradient, truth in zip(errors.gradients(record, cotangent, operands), truths, strict=True):
            assert gradient.shape == truth.value.shape
            assert truth.error(gradient).max() <= record.vjp_bound(dtype), shapes


@each_dtype
def test_a_long_broadcast_sum_does_not_drift(dtype):
    count, record = 300_000, CATALOGUE["prelu"]
    x, cotangent = np.full(count, cast(-0.1, dtype)), np.full(count, cast(0.7, dtype))
    _, gradient = ogive.vjp(ogive.prelu)(cotangent, x, cast([0.25], dtype))
    total = np.array([float(x[0]) * float(cotangent[0]) * count])
    assert exact.ulp_error(gradient, total)[0] <= record.vjp_bound(dtype)


@each_dtype
@each(OF_ONE_ARRAY)
def test_limits(record, dtype):
    ends, limits = cast([-INF, INF], dtype), LIMITS[record.name]
    assert_same(public(record)(ends), limits[:2])
    assert_same(public(record, 1)(ends), limits[2:])
    curvature = np.where(np.isnan(limits[:2]), math.nan, [0, 2 * (record.name == "relu_squared")])
    assert_same(public(record, 2)(ends), curvature)


@each_dtype
@each(POINTWISE)
def test_nan_gives_nan(record, dtype):
    width, count = FORMATS[dtype].width, len(record.operands)
    infinity = int(cast(INF, dtype).view(f"u{width // 8}"))
    # Signalling, and with every bit set.
    nans = hard_inputs.from_bits(np.array([infinity + 1, (1 << width) - 1], np.uint64), dtype)
    for ordinary in (cast([0.5, 0.5], dtype), cast([0, -2], dtype)):
        operands = [nans, ordinary][:count]
        results = [public(record)(*operands), public(record)(*operands[::-1])]
        results += errors.gradients(record, ordinary, operands)
        results += errors.gradients(record, nans, [ordinary] * count)
        results += [public(record, order)(nans) for order in (1, 2) if count == 1]
        assert np.isnan(cast(results, "float64")).all()


@each_dtype
@each(OF_TWO_ARRAYS)
def test_limits_of_two_arrays(record, dtype):
    x, second = cast([-INF, INF, 2, 2], dtype), cast([3, -3, INF, -INF], dtype)
    expected = {"prelu": [-INF, INF, 2, 2], "glu": [0, -3, INF, -INF]}.get(record.name, [0, -INF, INF, -INF])
    assert_same(public(record)(x, second), expected)


@each_dtype
@pytest.mark.parametrize(("name", "parameters", "x", "slopes"), KINKS, ids=[kink[0] for kink in KINKS])
def test_slope_at_a_kink(name, parameters, x, slopes, dtype):
    function, x = getattr(ogive, name), cast(x, dtype)
    assert_same(ogive.derivative(function)(x, **parameters), slopes)
    assert_same(ogive.vjp(function)(np.ones_like(x), x, **parameters), slopes)


@each_dtype
def test_prelu_at_its_kink(dtype):
    one, zero = cast([1], dtype), cast([0], dtype)
    assert_same(np.concatenate(ogive.vjp(ogive.prelu)(one, zero, cast([0.25], dtype))), [0.25, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@each([record for record in OF_ONE_ARRAY if record.family == "Self-gated" or record.name == "hardswish"])
def test_the_bottom_of_a_dip_stays_in_range(record, dtype):
    # The curve is flat there, so a result within its bound can still round below the minimum.
    (bottom,) = exact.sign_changes(record, 1)
    width = 4 * 2 ** (-FORMATS[dtype].fraction_bits / 2)
    x = cast(bottom + np.linspace(-width, width, 200_001), dtype)
    assert not x[errors.outside_range(record, {}, public(record)(x))].tolist()
