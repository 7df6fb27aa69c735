"""Row functions and their vjps, against their equations."""

import math

import numpy as np
import pytest
from support import hard_inputs, row_errors
from support.errors import ROWS, assert_within, each, gradients, public
from support.hard_inputs import cast

import ogive
from ogive import exact
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE

both_ways = pytest.mark.parametrize("is_vjp", [False, True], ids=["value", "vjp"])
INF = math.inf


def grid(records, dtypes=DTYPES):
    """Each kernel takes a while to compile, and softmin is softmax's formula, so one dtype does for it."""
    cases = [(r, dtype) for r in records for dtype in dtypes if not r.negates or dtype == "float32"]
    return pytest.mark.parametrize(
        ("record", "dtype"), cases, ids=[f"{r.name}-{dtype}" for r, dtype in cases]
    )


# tools/measure_errors.py takes every function in every dtype.
every_formula = grid(ROWS)
with_masks = grid(ROWS, ["float32"])


def bound(record, dtype, is_vjp):
    return record.vjp_bound(dtype) if is_vjp else record.bound(dtype)


@both_ways
@every_formula
def test_hard_rows(record, dtype, is_vjp):
    assert_within(bound(record, dtype, is_vjp), *row_errors.measure_rows(record, dtype, is_vjp))


@both_ways
@with_masks
def test_masked_rows(record, dtype, is_vjp):
    assert_within(bound(record, dtype, is_vjp), *row_errors.measure_rows(record, dtype, is_vjp, masked=True))


@both_ways
@grid([record for record in ROWS if record.parameters])
def test_temperatures(record, dtype, is_vjp):
    assert_within(bound(record, dtype, is_vjp), *row_errors.measure_temperatures(record, dtype, is_vjp))


@every_formula
def test_vjp_with_extreme_factors(record, dtype):
    assert_within(record.vjp_bound(dtype), *row_errors.measure_extreme_factors(record, dtype))


@both_ways
@grid([record for record in ROWS if not record.negates], ["bfloat16", "float32", "float64"])
def test_long_rows(record, dtype, is_vjp):
    assert_within(bound(record, dtype, is_vjp), *row_errors.measure_long_rows(record, dtype, is_vjp, 70_001))


@both_ways
@grid([record for record in ROWS if not record.negates], ["float32"])
def test_a_row_of_millions(record, dtype, is_vjp):
    found = row_errors.measure_long_rows(record, dtype, is_vjp, 2_000_003, kinds=["one dominant"])
    assert_within(bound(record, dtype, is_vjp), *found)


@grid(ROWS, ["float16", "bfloat16", "float32"])
def test_a_long_row_of_distinct_values(record, dtype):
    assert_within(record.bound(dtype), row_errors.measure_distinct_row(record, dtype, 1_000_003))


@both_ways
@each([record for record in ROWS if not record.negates])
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


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_a_saturated_row_keeps_its_small_gradient(dtype):
    gradient = ogive.vjp(ogive.softmax)(cast([1, 0], dtype), cast([40, 0], dtype))
    expected = np.array([1, -1]) * 4.248354255291589e-18
    assert exact.ulp_error(gradient, expected).max() <= CATALOGUE["softmax"].vjp_bound(dtype)


@with_masks
def test_a_row_with_nothing_left(record, dtype):
    masked = INF if record.negates else -INF
    for x, mask in [([masked] * 3, None), ([1, math.nan, -masked], np.zeros(3, bool))]:
        x = cast(x, dtype)
        result = public(record)(x, mask=mask)
        assert (cast(result, "float64") == (0 if record.sums_to_one else -INF)).all()
        assert not cast(gradients(record, np.ones_like(result), [x], mask=mask), "float64").any()


def test_infinite_entries_share_the_row():
    x = np.float32([INF, 1, -INF, INF])
    assert cast(ogive.softmax(x), "float64").tolist() == [0.5, 0, 0, 0.5]
    assert cast(ogive.softmin(x), "float64").tolist() == [0, 0, 1, 0]
    assert cast(ogive.log_softmax(x[:3]), "float64").tolist() == [0, -INF, -INF]
    assert float(ogive.logsumexp(x)) == INF


@with_masks
def test_a_nan_cotangent_gives_nan_unless_it_is_masked(record, dtype):
    x, mask = cast([1, 2, 3], dtype), np.array([True, True, False])
    cotangent = cast(math.nan if record.reduces else [0.5, 1, math.nan], dtype)
    assert np.isnan(cast(gradients(record, cotangent, [x]), "float64")).all()
    if not record.reduces:
        assert row_errors.row_errors(record, x, cotangent=cotangent, mask=mask).max() <= record.vjp_bound(
            dtype
        )


@grid(ROWS, ["float16", "bfloat16", "float32"])
def test_many_short_rows(record, dtype):
    assert_within(record.bound(dtype), *row_errors.measure_short_rows(record, dtype))


@both_ways
@grid([record for record in ROWS if record.parameters], ["float32", "float64"])
def test_a_top_between_two_exponents(record, dtype, is_vjp):
    # Two roundings of top / (T·log 2) may fall on different sides of the half.
    rng = hard_inputs.seeded(record.name, dtype)
    for temperature in (1, 0.3, 1.9, 3.9, 7.7):
        tops = (rng.integers(-2000, 2000, 12) + 0.5) * math.log(2) * temperature
        tops = hard_inputs.with_neighbours(tops, dtype)
        x = np.stack([tops, tops - cast(temperature, dtype)], axis=1)
        cotangent = cast(rng.normal(size=x.shape), dtype) if is_vjp else None
        errors = row_errors.row_errors(record, x, {"temperature": temperature}, cotangent)
        assert errors.max() <= bound(record, dtype, is_vjp), (x[errors.max(axis=1).argmax()], temperature)


@each(ROWS)
def test_many_tiny_terms_beside_one(record):
    assert_within(record.bound("float32"), *row_errors.measure_tiny_terms(record))
