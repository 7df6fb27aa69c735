"""The fused screen agrees with Arb, and a sweep finds what is planted."""

import math

import numpy as np
import pytest
from support import errors, hard_inputs
from support.hard_inputs import cast, from_bits

import ogive
from ogive import exact
from ogive.api.screening import screened_errors
from ogive.functions import CATALOGUE

STRIDE = 4099


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("name", "order", "given"),
    [("gelu", 0, {}), ("silu", 1, {}), ("logit", 0, {}), ("celu", 0, {"alpha": -0.3})],
)
def test_the_screen_agrees_with_arb(name, order, given, dtype):
    record, rng = CATALOGUE[name], hard_inputs.seeded(name, dtype)
    parameters = record.bind(given, dtype)
    x = hard_inputs.joined(dtype, hard_inputs.special_values(dtype), rng.normal(size=150) * 3)
    right = errors.public(record, order)(x, **parameters)
    bits = right.view(f"u{x.itemsize}")
    wrong = from_bits(bits ^ rng.integers(8, size=x.size).astype(bits.dtype), dtype)
    truth = exact.evaluate(record, [x], parameters, order)
    # Where float64 rounds up to a power of two, the screen takes the unit of the binade above.
    same_unit = (truth.residual == 0) | (abs(np.frexp(truth.value)[0]) != 0.5)
    for output in (right, wrong, np.full_like(x, math.nan)):
        screened = screened_errors(record, [x], output, parameters, order, exact.sign_changes(record, order))
        np.testing.assert_allclose(screened[same_unit], truth.error(output)[same_unit], atol=1e-6)


def planted(at, change):
    def sigmoid(x):
        y = ogive.sigmoid(x)
        return np.where(x == at, change(y), y)

    return sigmoid


def swept(near):
    """The input of the sweep that is next below this one in size."""
    return from_bits(int(np.float32(near).view(np.uint32)) // STRIDE * STRIDE, "float32")


@pytest.mark.parametrize(
    ("near", "change", "least"),
    [
        (0.3, lambda y: y + np.float32(5 * 2**-24), 3),
        (-100, np.zeros_like, 20),
        (-3e38, lambda y: y * np.float32(math.nan), math.inf),
        (30, lambda y: np.nextafter(y, np.float32(2)), math.inf),
    ],
    ids=["five ULP", "a flushed tail", "NaN", "just out of range"],
)
def test_a_sweep_finds_one_wrong_input(near, change, least):
    worst = errors.sweep_float32(CATALOGUE["sigmoid"], 0, STRIDE, planted(swept(near), change))
    assert worst.input == [swept(near)]
    assert worst.ulp >= least


def test_a_sweep_visits_each_input_once():
    seen = []

    def sigmoid(x):
        seen.append(x.view(np.uint32).copy())
        return ogive.sigmoid(x)

    # With this stride there are two sections, and the last chunk is short.
    assert errors.sweep_float32(CATALOGUE["sigmoid"], 0, 251, sigmoid).ulp <= 2
    chunks = sorted((chunk for chunk in seen if chunk.size > 1), key=lambda chunk: chunk[0])
    assert np.array_equal(np.concatenate(chunks), np.arange(0, 1 << 32, 251, dtype=np.uint32))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_ordinary_measure_finds_a_wrong_result(dtype, monkeypatch):
    tanh, at = ogive.tanh, cast(0.5, dtype)

    def spoilt(x):
        return np.where((x == at) & (x.dtype == dtype), tanh(x) - 6 * np.spacing(tanh(at)), tanh(x))

    monkeypatch.setattr(ogive, "tanh", spoilt)
    with np.errstate(invalid="ignore"):
        worst = errors.measure_elementwise(CATALOGUE["tanh"], 0, dtype)
    assert worst.input == [0.5]
    assert 4 <= worst.ulp <= 8
