"""The worst error of an elementwise or gated function, for the tests and tools/measure_errors.py.

A float64 result is held to Arb. A narrower one is screened against the float64 kernel, and Arb certifies
the worst few. A value outside its function's range counts as infinitely wrong.
"""

import functools
import itertools
import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from support import hard_inputs
from support.hard_inputs import cast, joined

import ogive
from ogive import exact
from ogive.api.screening import screened_errors
from ogive.dtypes import DTYPES, FORMATS, working_dtype
from ogive.functions import CATALOGUE

MEASURED = Path(__file__).parents[2] / "docs" / "measured-errors.json"
QUANTITIES = ("value", "derivative", "second derivative")
ROWS = [record for record in CATALOGUE.values() if record.kind == "row"]
POINTWISE = [record for record in CATALOGUE.values() if record.kind != "row"]
OF_ONE_ARRAY = [record for record in POINTWISE if len(record.operands) == 1]
OF_TWO_ARRAYS = [record for record in POINTWISE if len(record.operands) == 2]
_CERTIFIED = 3
# More than the float64 kernel's own error, in ULP of float32.
_SCREEN_ERROR = 1e-6
# The inputs, results and errors of a chunk fit a core's cache together.
_CHUNK = 1 << 16
_SECTION = 1 << 24


class Worst(NamedTuple):
    ulp: float
    # The operands, then any cotangent; for a row, its description.
    input: Any
    parameters: Any = None


def worst_of(candidates):
    return max(candidates, key=lambda worst: worst.ulp)


def breach(worst, bound):
    return f"{worst.ulp:.4g} ULP, above {bound}, at {worst.input} with {worst.parameters}"


def assert_within(bound, *found):
    worst = worst_of(found)
    assert worst.ulp <= bound, breach(worst, bound)


def each(records):
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def public(record, order=0):
    function = getattr(ogive, record.name)
    return ogive.derivative(function, order) if order else function


def gradients(record, cotangent, operands, **options):
    results = ogive.vjp(public(record))(cotangent, *operands, **options)
    return results if isinstance(results, tuple) else (results,)


@functools.cache
def measured():
    return json.loads(MEASURED.read_text(encoding="utf-8")) if MEASURED.exists() else {}


def recorded_inputs(record, quantity, dtype, columns):
    """An array for each column, which holds the recorded worst input if there is one."""
    entry = measured().get(record.name, {}).get(quantity, {}).get(dtype)
    return [[float(text)] for text in entry["input"]] if entry else [[]] * columns


def outside_range(record, parameters, output):
    low, high = exact.closed_range(record, parameters, output.dtype.name)
    wide = cast(output, "float64")
    return (wide < low) | (wide > high)


def _widened(arrays):
    return [cast(array, "float64") for array in arrays]


def _worst(output, arrays, parameters, truth, screen, ruled_out=False):
    """`truth` gives an Exact for some of the arrays' elements, and `screen` an estimate of every error."""
    if output.dtype.name == "float64":
        errors = truth(*arrays).error(output)
    else:
        errors = screen() - _SCREEN_ERROR
        top = np.argpartition(-errors, min(_CERTIFIED, errors.size - 1))[:_CERTIFIED]
        errors[top] = np.maximum(errors[top], truth(*(array[top] for array in arrays)).error(output[top]))
    errors = np.where(ruled_out, math.inf, errors)
    index = errors.argmax()
    return Worst(float(errors[index]), [float(array[index]) for array in arrays], parameters)


def worst_value(record, operands, parameters, order=0):
    output = public(record, order)(*operands, **parameters)
    assert output.dtype == operands[0].dtype

    def truth(*some):
        return exact.evaluate(record, some, parameters, order)

    def screen():
        wide = _widened(operands)
        floor = exact.unit_floor(record, wide[0], order)
        return exact.ulp_error(output, public(record, order)(*wide, **parameters), floor)

    ruled_out = order == 0 and outside_range(record, parameters, output)
    return _worst(output, operands, parameters, truth, screen, ruled_out)


def _factors_fit(record, order, arrays, parameters):
    """Where f or f′ of the first array, and the product of any two of three factors, stay in range."""
    form = FORMATS[working_dtype(arrays[0].dtype.name)]
    x, *others = _widened(arrays)
    f = record.gate or record
    if len(f.operands) > 1:
        return ~np.isinf([x, *others]).any(axis=0)
    first = public(f, order)(x, **parameters)
    # A smooth function is zero only by underflow.
    fits = (first != 0) | (f.family == "Piecewise")
    factors = [first, *others]
    products = list(itertools.combinations(factors, 2)) if len(factors) > 2 else []
    with np.errstate(all="ignore"):
        for a, b in [(first, 1), *products]:
            size = abs(a * b)
            fits &= ~(size > form.largest) & ~((size < 2.0**form.min_exponent) & (a != 0) & (b != 0))
    return fits


def worst_gated(record, operands):
    fits = _factors_fit(record, 0, operands, {})
    return worst_value(record, [operand[fits] for operand in operands], {})


def _worst_gradient(record, arrays, parameters, index):
    """The arrays are the operands, then the cotangent."""
    factors = arrays if index == 0 else [arrays[0], arrays[-1]]
    fits = _factors_fit(record, 1 - index, factors, parameters)
    *operands, cotangent = arrays = [array[fits] for array in arrays]
    output = gradients(record, cotangent, operands, **parameters)[index]
    assert output.dtype == cotangent.dtype

    def truth(*some):
        return exact.vjp(record, some[-1], some[:-1], parameters)[index]

    def screen():
        wide = _widened(arrays)
        floor = exact.unit_floor(record.gate or record, wide[0], 1 - index)
        with np.errstate(invalid="ignore"):
            floor = floor * abs(np.prod(wide[1:], axis=0))
        return exact.ulp_error(output, gradients(record, wide[-1], wide[:-1], **parameters)[index], floor)

    return _worst(output, arrays, parameters, truth, screen)


def worst_gradients(record, arrays, parameters):
    return [_worst_gradient(record, arrays, parameters, index) for index in range(len(record.operands))]


def _sample_size(dtype, effort):
    """Arb takes a thousand times as long as the screen."""
    return effort * (200 if dtype == "float64" else 20_000)


def _general_inputs(rng, dtype, effort):
    if FORMATS[dtype].width == 16:
        return hard_inputs.from_bits(np.arange(1 << 16), dtype)
    count = _sample_size(dtype, effort)
    parts = hard_inputs.curved_part(rng, dtype, count), hard_inputs.any_size(rng, dtype, count // 8)
    return joined(dtype, hard_inputs.special_values(dtype), *parts)


def measure_elementwise(record, order, dtype, effort=1):
    """All of a 16-bit type. Of a wider one, every binade, branch, threshold and recorded worst input."""
    rng, parameters = hard_inputs.seeded(record.name, order, dtype), record.bind({}, dtype)
    x = _general_inputs(rng, dtype, effort)
    if FORMATS[dtype].width > 16:
        stride = hard_inputs.from_bits(np.arange(0, 1 << 32, 65_521), dtype) if dtype == "float32" else []
        recorded = recorded_inputs(record, QUANTITIES[order], dtype, 1)
        # Halving the way to 1 reaches logit's upper pole.
        towards_one = 1 - 2.0 ** -np.arange(1, FORMATS[dtype].fraction_bits + 2)
        branches = hard_inputs.branch_points(record, order, dtype)
        x = joined(dtype, x, stride, recorded, towards_one, branches, hard_inputs.every_binade(rng, dtype))
        x = joined(dtype, x, hard_inputs.thresholds(public(record, order), x))
    return worst_value(record, [x], parameters, order)


def _arrays(record, quantity, dtype, effort, columns):
    rng = hard_inputs.seeded(record.name, quantity, dtype)
    x = _general_inputs(rng, dtype, effort)
    arrays = [x, *(hard_inputs.multipliers(rng, dtype, x.size) for _ in range(columns - 1))]
    return [
        joined(dtype, *pair)
        for pair in zip(arrays, recorded_inputs(record, quantity, dtype, columns), strict=True)
    ]


def measure_two_arrays(record, dtype, effort=1):
    return worst_gated(record, _arrays(record, "value", dtype, effort, 2))


def measure_vjp(record, dtype, effort=1):
    """One for each operand."""
    arrays = _arrays(record, "vjp", dtype, effort, len(record.operands) + 1)
    return worst_gradients(record, arrays, record.bind({}, dtype))


def _with_other_parameters(record, dtype, effort):
    rng = hard_inputs.seeded(record.name, "parameters", dtype)
    for parameters in hard_inputs.other_parameters(record, dtype):
        yield rng, parameters, hard_inputs.scaled_to(rng, parameters, dtype, _sample_size(dtype, effort) // 4)


def measure_parameters(record, order, dtype, effort=1):
    """One for each choice of parameters."""
    return [worst_value(record, [x], p, order) for _, p, x in _with_other_parameters(record, dtype, effort)]


def measure_vjp_parameters(record, dtype, effort=1):
    return [
        worst_gradients(record, [x, hard_inputs.multipliers(rng, dtype, x.size)], parameters)[0]
        for rng, parameters, x in _with_other_parameters(record, dtype, effort)
    ]


def sweep_float32(record, order, stride=1, function=None):
    """The worst of every `stride`th float32, in one fused pass for each chunk."""
    function, parameters = function or public(record, order), record.bind({}, "float32")
    sign_changes = exact.sign_changes(record, order)
    low, high = exact.closed_range(record, parameters, "float32") if order == 0 else (-math.inf, math.inf)
    count = -(-(1 << 32) // stride)

    def section(start):
        bits = (np.arange(start, min(start + _CHUNK, count)) * stride).astype(np.uint32)
        worst = Worst(-1, None)
        for done in range(start, min(start + _SECTION, count), _CHUNK):
            x = bits[: count - done].view(np.float32)
            output = function(x)
            errors = screened_errors(record, [x], output, parameters, order, sign_changes)
            if (low > -math.inf and (output < low).any()) or (high < math.inf and (output > high).any()):
                errors[outside_range(record, parameters, output)] = math.inf
            index = errors.argmax()
            if errors[index] > worst.ulp:
                worst = Worst(float(errors[index]), [float(x[index])], parameters)
            bits += np.uint32(_CHUNK * stride % (1 << 32))
        x = cast(worst.input, "float32")
        certified = exact.evaluate(record, [x], parameters, order).error(function(x))[0]
        return worst._replace(ulp=max(float(certified), worst.ulp - _SCREEN_ERROR))

    # A section to a core keeps each chunk in one cache, and spreads NumPy's share of the work as well.
    threads = ogive.get_num_threads()
    ogive.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads) as pool:
            return worst_of(pool.map(section, range(0, count, _SECTION)))
    finally:
        ogive.set_num_threads(threads)
