"""Hard rows, and the worst error of a row function on them."""

import math

import numpy as np
from support import hard_inputs
from support.errors import Worst, gradients, outside_range, public
from support.hard_inputs import cast

from ogive import exact
from ogive.dtypes import FORMATS, working_dtype


def _shapes(rng, dtype, length):
    """Rows of scores at temperature 1, by name."""
    normal, end = rng.normal(size=length), hard_inputs.underflow_distance(dtype)
    first = np.arange(length) == rng.integers(length)
    digits = FORMATS[dtype].fraction_bits * math.log(2)
    return {
        "ordinary": normal * 3,
        "nearly constant": normal * 1e-3,
        "constant": np.full(length, normal[0] * 10),
        "ties": np.round(normal),
        "ramp": np.linspace(-30, 10, length) + normal[0],
        "one dominant": np.where(first, rng.uniform(0.3, 2) * digits, normal),
        "subnormal tail": np.where(first, normal, -end * rng.uniform(0.75, 1.05, length)),
        "long tail": np.where(
            first, normal, -hard_inputs.underflow_distance(working_dtype(dtype)) * rng.uniform(0, 2.2, length)
        ),
        "logarithms of shares": normal - np.logaddexp.reduce(normal),
        "offset": normal * 20 + rng.choice([-1, 1]) * end * 2 ** rng.uniform(-2, 4),
        "large offset": normal * 5
        + rng.choice([-1, 1]) * 2 ** rng.uniform(8, FORMATS[dtype].fraction_bits + 4),
    }


def _extremes(rng, dtype, length):
    largest, normal = FORMATS[dtype].largest, rng.normal(size=length)
    some = rng.random(length) < 0.4
    return {
        "any size": cast(hard_inputs.any_size(rng, dtype, length), "float64"),
        "largest": rng.choice([-largest, largest], length),
        "subnormal": np.round(normal * 9) * hard_inputs.smallest(dtype),
        "some -inf": np.where(some, -math.inf, normal),
        "all -inf": np.full(length, -math.inf),
        "some +inf": np.where(some, math.inf, normal),
        "both infinities": rng.choice([-math.inf, math.inf, largest], length),
        "NaN": np.where(np.arange(length) == rng.integers(length), math.nan, normal),
    }


def hard_rows(rng, record, dtype, length, temperature=1):
    """Names, and a table with a row for each."""
    with np.errstate(over="ignore"):
        rows = {name: row * temperature for name, row in _shapes(rng, dtype, length).items()}
    rows |= _extremes(rng, dtype, length)
    return list(rows), cast(np.array(list(rows.values())) * (-1 if record.negates else 1), dtype)


def cotangents(rng, record, x, extreme):
    """A kind at random for each row: ordinary, one-hot or nearly constant; if extreme, also huge or tiny."""
    dtype, form = x.dtype.name, FORMATS[x.dtype.name]
    normal = rng.normal(size=x.shape)
    scores = cast(x, "float64") * (-1 if record.negates else 1)
    kinds = [
        normal,
        np.arange(x.shape[1]) == rng.integers(x.shape[1], size=(len(x), 1)),
        np.arange(x.shape[1]) == scores.argmax(axis=1)[:, None],
        100 + normal,
        normal * 2 ** rng.uniform(-12, 12, x.shape),
    ]
    if extreme:
        any_size = cast(hard_inputs.any_size(rng, dtype, x.size), "float64").reshape(x.shape)
        kinds[3:] = any_size, rng.uniform(-1, 1, x.shape) * form.largest, normal * 2.0**form.min_exponent
        # Either side of any switch to a formula for large factors.
        kinds += [normal * min(2 ** rng.uniform(0, 2 * form.width), form.largest / 8)] * 2
    chosen = cast(np.choose(rng.integers(len(kinds), size=(len(x), 1)), kinds), dtype)
    return chosen[:, 0] if record.reduces else chosen


def row_errors(record, x, parameters=None, cotangent=None, **options):
    """Of the value, or with a cotangent of the vjp."""
    parameters = record.bind(parameters or {}, x.dtype.name)
    if cotangent is not None:
        (output,) = gradients(record, cotangent, [x], **parameters, **options)
        assert output.dtype == x.dtype
        return exact.vjp(record, cotangent, [x], parameters, **options)[0].error(output)
    output = public(record)(x, **parameters, **options)
    assert output.dtype == x.dtype
    errors = exact.evaluate(record, [x], parameters, **options).error(output)
    return np.where(outside_range(record, parameters, output), math.inf, errors)


def worst_rows(rng, record, dtype, length, is_vjp, parameters, masked=False, extreme=False):
    """One for each hard row."""
    names, x = hard_rows(rng, record, dtype, length, *parameters.values())
    cotangent = cotangents(rng, record, x, extreme) if is_vjp else None
    options = {}
    if masked:
        options["mask"] = rng.random(x.shape) < rng.choice([0, 0.5, 0.9, 1], (len(x), 1))
        x = np.where(options["mask"], x, cast(rng.choice([math.nan, math.inf, 1e4], x.shape), dtype))
    errors = row_errors(record, x, parameters, cotangent, **options).reshape(len(x), -1).max(axis=1)
    found = []
    for index, name in enumerate(names):
        details = {"row": name, "length": length, "x": cast(x[index], "float64").tolist()}
        details |= {"cotangent": cast(cotangent[index], "float64").tolist()} if is_vjp else {}
        details |= {"mask": options["mask"][index].tolist()} if masked else {}
        found.append(Worst(float(errors[index]), details, parameters))
    return found


def measure_rows(record, dtype, is_vjp, effort=1, masked=False):
    rng, parameters = hard_inputs.seeded(record.name, dtype, is_vjp, masked), record.bind({}, dtype)
    lengths = (1, 2, 3, 7, 33) * effort
    return [
        w for length in lengths for w in worst_rows(rng, record, dtype, length, is_vjp, parameters, masked)
    ]


def measure_temperatures(record, dtype, is_vjp, effort=1):
    """Every size for a value. A vjp meets the tiny and the huge in `measure_extreme_factors`."""
    rng = hard_inputs.seeded(record.name, dtype, is_vjp, "temperature")
    return [
        worst
        for parameters in hard_inputs.other_parameters(record, dtype) * effort
        if not is_vjp or 0.01 < parameters["temperature"] < 1e4
        for worst in worst_rows(rng, record, dtype, int(rng.integers(2, 6)), is_vjp, parameters)
    ]


def measure_extreme_factors(record, dtype, effort=1):
    """A vjp where cotangent / temperature can bring an underflowed probability back into range."""
    rng, defaults = hard_inputs.seeded(record.name, dtype, "extreme"), record.bind({}, dtype)
    choices = [defaults] * 6 * effort
    if record.parameters:
        between = [{"temperature": 2 ** rng.uniform(-40, 40)} for _ in range(6 * effort)]
        choices += hard_inputs.other_parameters(record, dtype) * effort + between
    return [
        worst
        for parameters in choices
        for worst in worst_rows(rng, record, dtype, int(rng.integers(2, 6)), True, parameters, extreme=True)
    ]


def long_rows(rng, record, dtype, length):
    """Rows of few distinct values, which Arb can follow. Repeats make rounding errors pile up."""
    pool = rng.normal(size=32)
    drawn = rng.choice(pool, length)
    dominant = np.full(length, -math.log(length) - pool[0] ** 2)
    dominant[length // 3] = 0.1
    rows = {"ordinary": drawn * 2, "staircase": np.sort(drawn) * 8 + 300, "one dominant": dominant}
    return {name: cast(-row if record.negates else row, dtype) for name, row in rows.items()}


def measure_long_rows(record, dtype, is_vjp, length, kinds=None):
    rng, found = hard_inputs.seeded(record.name, dtype, is_vjp, length), []
    for name, x in long_rows(rng, record, dtype, length).items():
        cotangent = cast(rng.choice([0.1, 0.7, -0.3], () if record.reduces else length), dtype)
        if kinds is None or name in kinds:
            error = row_errors(record, x, cotangent=cotangent if is_vjp else None).max()
            found.append(Worst(float(error), {"row": name, "length": length}))
    return found


def measure_distinct_row(record, dtype, length):
    """A long ramp with noise on it, screened against the float64 kernel."""
    rng = hard_inputs.seeded(record.name, dtype, length)
    x = cast(np.linspace(-5, 5, length) + rng.normal(size=length), dtype)
    errors = exact.ulp_error(np.asarray(public(record)(x)), public(record)(cast(x, "float64")))
    return Worst(float(errors.max()), {"row": "noisy ramp", "length": length})


def _screened(record, x, parameters, description):
    """Arb certifies the row that is furthest from the float64 kernel."""
    wide = cast(x, "float64")
    floor = abs(wide.max(axis=1)) if record.reduces else 0
    errors = exact.ulp_error(public(record)(x, **parameters), public(record)(wide, **parameters), floor)
    row = x[errors.reshape(len(x), -1).max(axis=1).argmax()]
    details = {"row": description, "length": len(row), "x": cast(row, "float64").tolist()}
    return Worst(
        max(float(row_errors(record, row, parameters).max()), errors.max() - 1e-6), details, parameters
    )


def measure_short_rows(record, dtype, effort=1):
    """Enough rows at random offsets to meet a fault that few of them have."""
    rng, count, found = hard_inputs.seeded(record.name, dtype, "short"), 20_000 * effort, []
    for temperature in (1, 0.3, 1.9, 3.9) if record.parameters else (1,):
        parameters = record.bind(dict.fromkeys(record.defaults, temperature), dtype)
        spreads, offsets = (2 ** rng.uniform(-2, top, (count, 1)) for top in (5, 11))
        x = rng.normal(size=(count, 3)) * spreads + rng.normal(size=(count, 1)) * offsets
        found.append(_screened(record, cast(x * temperature, dtype), parameters, "random offset"))
    return found


def measure_tiny_terms(record):
    """In float32: millions of terms, each lost beside the largest, that together weigh as much as it does."""
    found = []
    for length, rest in [(4_000_000, -15.946720123291016), (3_000_000, -15.6)]:
        x = np.full(length, rest, np.float32)
        x[length // 3] = 0.10664860904216766
        x = -x if record.negates else x
        # The row has only two different results.
        part = () if record.reduces else slice(length // 3, length // 3 + 2)
        error = exact.ulp_error(public(record)(x)[part], public(record)(cast(x, "float64"))[part]).max()
        found.append(Worst(float(error), {"row": "tiny terms", "length": length}))
    return found
