"""Measure each function's worst errors, and record them in docs/measured-errors.json.

It exits 1 if a bound is broken. The tests rerun the recorded inputs, and tools/write_reference.py prints the
figures. It needs the `test` extra, since it measures with the tests' own code.
"""

import argparse
import json
import math
import sys
from pathlib import Path

from ogive.dtypes import DTYPES, FORMATS
from ogive.functions import CATALOGUE, find
from ogive.lab.files import write_whole

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import errors, row_errors

# The promise to check every float32 covers values and first derivatives.
SECOND_DERIVATIVE_STRIDE = 61
LONG_ROW = 1_000_003


def of_one_array(record, dtype, stride, effort):
    for order, quantity in enumerate(errors.QUANTITIES):
        found = [errors.measure_elementwise(record, order, dtype, effort)]
        is_exhaustive = FORMATS[dtype].width == 16
        if dtype == "float32":
            step = stride if order < 2 else max(stride, SECOND_DERIVATIVE_STRIDE)
            found.append(errors.sweep_float32(record, order, step))
            is_exhaustive = step == 1
        yield quantity, record.bound(dtype, order), found, is_exhaustive
    yield "vjp", record.vjp_bound(dtype), errors.measure_vjp(record, dtype, effort), False
    if record.parameters:
        for order, quantity in enumerate(errors.QUANTITIES):
            found = errors.measure_parameters(record, order, dtype, effort)
            yield f"{quantity}, other parameters", record.bound(dtype, order), found, False
        found = errors.measure_vjp_parameters(record, dtype, effort)
        yield "vjp, other parameters", record.vjp_bound(dtype), found, False


def of_two_arrays(record, dtype, stride, effort):
    yield "value", record.bound(dtype), [errors.measure_two_arrays(record, dtype, effort)], False
    yield "vjp", record.vjp_bound(dtype), errors.measure_vjp(record, dtype, effort), False


def of_rows(record, dtype, stride, effort):
    for quantity, bound in (("value", record.bound(dtype)), ("vjp", record.vjp_bound(dtype))):
        is_vjp = quantity == "vjp"
        found = row_errors.measure_rows(record, dtype, is_vjp, effort)
        found += row_errors.measure_rows(record, dtype, is_vjp, masked=True)
        found += row_errors.measure_long_rows(record, dtype, is_vjp, LONG_ROW)
        if record.parameters:
            found += row_errors.measure_temperatures(record, dtype, is_vjp, effort)
        if is_vjp:
            found += row_errors.measure_extreme_factors(record, dtype, effort)
        elif dtype != "float64":
            found += row_errors.measure_short_rows(record, dtype, effort)
        if dtype == "float32" and not is_vjp:
            found += row_errors.measure_tiny_terms(record)
        yield quantity, bound, found, False


def entry(worst, is_exhaustive, with_parameters):
    """Numbers are text where JSON has no infinity. The error is rounded up."""
    if isinstance(worst.input, dict):
        where = f"{worst.input['row']}, length {worst.input['length']}"
    else:
        where = list(map(repr, worst.input))
    return {
        "ulp": math.ceil(worst.ulp * 1000) / 1000 if worst.ulp < 1e300 else "inf",
        "coverage": "exhaustive" if is_exhaustive else "sampled",
        "input": where,
        **({"parameters": list(map(repr, worst.parameters.values()))} if with_parameters else {}),
    }


def measure(record, stride, effort):
    """The record's entries, and a line for each broken bound."""
    source = of_rows if record.kind == "row" else of_two_arrays if len(record.operands) > 1 else of_one_array
    entries, broken = {}, []
    for dtype in DTYPES:
        for quantity, bound, found, is_exhaustive in source(record, dtype, stride, effort):
            worst = errors.worst_of(found)
            entries.setdefault(quantity, {})[dtype] = entry(worst, is_exhaustive, "parameters" in quantity)
            if worst.ulp > bound:
                broken.append(f"{record.name} {quantity} in {dtype}: {errors.breach(worst, bound)}")
    return entries, broken


def as_json(measured):
    """In the catalogue's order, with a line for each quantity."""

    def block(name):
        lines = (f"  {json.dumps(quantity)}: {json.dumps(row)}" for quantity, row in measured[name].items())
        return f" {json.dumps(name)}: {{\n" + ",\n".join(lines) + "\n }"

    return "{\n" + ",\n".join(block(name) for name in CATALOGUE if name in measured) + "\n}\n"


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", help="default: the whole catalogue")
    parser.add_argument("--stride", type=positive, default=1, help="take every Nth float32 (default: all)")
    parser.add_argument("--effort", type=positive, default=8, help="samples, as a multiple of the tests'")
    options = parser.parse_args(arguments)
    try:
        records = list(map(find, options.functions or CATALOGUE))
    except ValueError as error:
        parser.error(str(error))

    measured, failures = dict(errors.measured()), []
    for record in records:
        measured[record.name], broken = measure(record, options.stride, options.effort)
        write_whole(errors.MEASURED, as_json(measured).encode())
        figures = (
            f"{name} {row['float32']['ulp']}"
            for name, row in measured[record.name].items()
            if "," not in name
        )
        print(f"{record.name:17} float32: {', '.join(figures)}", *broken, sep="\n  BROKEN ", flush=True)
        failures += broken
    if failures:
        print(f"Broken bounds: {len(failures)}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
