"""Row functions and their vjps, against their equations."""

import math

import numpy as np
import pytest
from support import hard_inputs, row_errors
from support.errors import ROWS, assert_within, each, each_dtype, gradients, public
from support.hard_inputs import cast

import ogive
from ogive import exact
from ogive.functions import CATALOGUE

both_ways = pytest.mark.parametrize("is_vjp", [False, True], ids=["value", "vjp"])
INF = math.inf


def bound(record, dtype, is_vjp):
    return record.vjp_bound(dtype) if is_vjp else record.bound(dtype)


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@both_ways
@each_dtype
@each(ROWS)
def test_hard_rows(record, dtype, is_vjp, masked):
    found = row_errors.measure_rows(record, dtype, is_vjp, masked=masked)
    assert_within(bound(record, dtype, is_vjp), *found)


@both_ways
@each_dtype
@each([record for record in ROWS if record.parameters])
def test_temperatures(record, dtype, is_vjp):
    assert_within(bound(record, dtype, is_vjp), *row_errors.measure_temperatures(record, dtype, is_vjp))


@each_dtype
@each(ROWS)
def test_vjp_with_extreme_factors(record, dtype):
    assert_within(record.vjp_bound(dtype), *row_errors.measure_extreme_factors(record, dtype))


@both_ways
@each_dtype
@each(ROWS)
def test_long_rows(record, dtype, is_vjp):
    found = [row_errors.measure_long_rows(record, dtype, is_vjp, length) for length in (1025, 70_001)]
    assert_within(bound(record, dtype, is_vjp), *found[0], *found[1])


@both_ways
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@each([record for record in ROWS if not record.negates])
def test_a_row_of_millions(record, dtype, is_vjp):
    found = row_errors.measure_long_rows(record, dtype, is_vjp, 2_000_003, kinds=["one dominant"])
    assert_within(bound(record, dtype, is_vjp), *found)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@each(ROWS)
def test_a_long_row_of_distinct_values(record, dtype):
    assert_within(record.bound(dtype), row_errors.measure_distinct_row(record, dtype, 1_000_003))


@both_ways
@each(ROWS)
def test_sums_across_rows_do_not_drift(record, is_vjp):
    # Along the first axis each lane keeps a whole row's sum.
    rng = hard_inputs.seeded(record.name)
    x = np.stack(list(row_errors.long_rows(rng, record, "float32", 30_011).values()) * 2, axis=1)
    cotangent = cast(rng.choice([0.1, 0.7], x.shape[record.reduces :]), "float32") if is_vjp else None
    errors = row_errors.row_errors(record, x, cotangent=cotangent, axis=0)
    assert errors.max() <= bound(record, "float32", is_vjp)


def test_float16_softmax_of_70000_zeros():
    shares = ogive.softmax(np.zeros(70_000, np.float16))
    np.testing.assert_array_equal(shares, np.float16(1 / 70_000))


@each_dtype
def test_a_saturated_row_keeps_its_small_gradient(dtype):
    gradient = ogive.vjp(ogive.softmax)(cast([1, 0], dtype), cast([40, 0], dtype))
    expected = np.array([1, -1]) * 4.248354255291589e-18
    assert exact.ulp_error(gradient, expected).max() <= CATALOGUE["softmax"].vjp_bound(dtype)


@each_dtype
@each(ROWS)
def test_a_row_with_nothing_left(record, dtype):
    masked = INF if record.negates else -INF
    for x, mask in [([masked] * 3, None), ([1, math.nan, -masked], np.zeros(3, bool))]:
        x = cast(x, dtype)
        result = public(record)(x, mask=mask)
        assert (cast(result, "float64") == (0 if record.sums_to_one else -INF)).all()
        assert not cast(gradients(record, np.ones_like(result), [x], mask=mask), "float64").any()


@each_dtype
def test_infinite_entries_share_the_row(dtype):
    x = cast([INF, 1, -INF, INF], dtype)
    assert cast(ogive.softmax(x), "float64").tolist() == [0.5, 0, 0, 0.5]
    assert cast(ogive.softmin(x), "float64").tolist() == [0, 0, 1, 0]
    assert cast(ogive.log_softmax(x[:3]), "float64").tolist() == [0, -INF, -INF]
    assert float(ogive.logsumexp(x)) == INF


@each_dtype
@each(ROWS)
def test_a_nan_cotangent_gives_nan_unless_it_is_masked(record, dtype):
    x, mask = cast([1, 2, 3], dtype), np.array([True, True, False])
    cotangent = cast(math.nan if record.reduces else [0.5, 1, math.nan], dtype)
    assert np.isnan(cast(gradients(record, cotangent, [x]), "float64")).all()
    if not record.reduces:
        assert row_errors.row_errors(record, x, cotangent=cotangent, mask=mask).max() <= record.vjp_bound(
            dtype
        )
