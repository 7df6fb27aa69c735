import math

import numpy as np
import pytest
from support.errors import each_dtype
from support.hard_inputs import any_size, cast, from_bits, seeded, smallest

from ogive import exact
from ogive.dtypes import FORMATS
from ogive.functions import CATALOGUE

INF, NAN = math.inf, math.nan


def error(output, value, dtype="float32", **options):
    return exact.ulp_error(cast([output], dtype), np.array([value], float), **options)[0]


@each_dtype
def test_a_unit_is_the_step_to_the_next_number(dtype):
    x = abs(any_size(seeded(), dtype, 500))
    steps = cast(from_bits(x.view(f"u{x.itemsize}") + 1, dtype), "float64") - cast(x, "float64")
    assert (exact.ulp(-cast(x, "float64"), dtype) == steps)[steps < INF].all()
    assert exact.ulp(0, dtype) == smallest(dtype)


def test_the_unit_is_that_of_the_exact_value():
    assert error(1, 1 - 2**-24) == 1
    assert error(1 - 2**-24, 1) == 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_residual_counts_and_decides_the_binade(sign):
    assert error(sign, sign, "float64", residual=sign * 0.25) == 0.25
    assert error(sign, sign, "float64", residual=sign * -0.125) == 0.25
    assert error(sign * (1 - 2**-24), sign, residual=sign * -0.125) == pytest.approx(1)


@each_dtype
def test_a_flushed_subnormal_is_an_error(dtype):
    assert error(0, 7 * smallest(dtype), dtype) == 7
    assert error(smallest(dtype), 0, dtype) == 1


@each_dtype
@pytest.mark.parametrize("sign", [1, -1])
def test_infinity_is_the_number_after_the_largest(dtype, sign):
    largest = FORMATS[dtype].largest
    unit = float(exact.ulp(largest, dtype))
    assert error(sign * INF, sign * (largest - 3 * unit), dtype) == 4
    assert error(sign * INF, sign * largest * 2, dtype) == 0
    assert error(sign * largest, sign * largest * 2, dtype) > 100


def test_a_float64_value_just_past_overflow():
    # 2¹⁰²⁴ is one unit past the largest.
    truth = exact.evaluate(CATALOGUE["reglu"], [[2.0**1023] * 2, [2.0, -2.0]], {})
    largest = FORMATS["float64"].largest
    assert truth.value.tolist() == [INF, -INF]
    assert truth.error([largest, -largest]).tolist() == [1, 1]
    assert truth.error([INF, -INF]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("output", "value", "expected"),
    [
        (NAN, NAN, 0),
        (INF, INF, 0),
        (-0.0, 0, 0),
        (NAN, 1, INF),
        (1, NAN, INF),
        (INF, NAN, INF),
        (NAN, INF, INF),
        (-INF, INF, INF),
        (INF, 1, INF),
        (1, INF, INF),
    ],
)
def test_special_values(output, value, expected):
    assert error(output, value) == expected


def test_a_floor_widens_the_unit_and_never_narrows_it():
    assert error(2**-25, 0, unit_floor=0.25) == 1
    assert error(1 + 2**-23, 1, unit_floor=0.25) == 1


def test_an_infinite_floor_excuses_no_infinite_or_nan_result():
    assert error(INF, 1, unit_floor=INF) == error(NAN, 1, unit_floor=INF) == INF


@pytest.mark.parametrize(
    ("ends", "dtype", "expected"),
    [
        ((-0.3, 0.3), "bfloat16", (-0.30078125, 0.30078125)),
        ((0.3, 0.3), "float16", (0.2998046875, 0.300048828125)),
        ((-1e5, 1e5), "float16", (-INF, INF)),
        ((1e5, INF), "float16", (65504, INF)),
        ((1e-30, 1e-30), "float16", (0, 2**-24)),
        ((-1e-300, 1), "float64", (-1e-300, 1)),
    ],
)
def test_a_range_is_rounded_outward(ends, dtype, expected):
    assert (
        exact.closed_range(CATALOGUE["hardtanh"], {"min_val": ends[0], "max_val": ends[1]}, dtype) == expected
    )


def test_a_floor_may_lie_beyond_the_largest_number():
    assert error(2**15, 0, "float16", unit_floor=2.0**24) == 2
    assert error(-INF, 2**16, "float16", unit_floor=2.0**24) == 8
    assert (
        error(NAN, 0, "float16", unit_floor=2.0**24) == error(INF, NAN, "float16", unit_floor=2.0**24) == INF
    )


def test_a_floor_may_lie_beyond_float64():
    # Each gradient is the difference of two terms of 1.25 · 2¹⁰⁷⁴, so the unit is 2¹⁰²³.
    (truth,) = exact.vjp(CATALOGUE["log_softmax"], [1.25, 1.25], [[0.0, 0.0]], {"temperature": 5e-324})
    assert truth.value.tolist() == [0, 0]
    assert truth.error([2.0**1021, -INF]).tolist() == [0.25, 2]
