"""The catalogue in words, for `ogive list` and `ogive show`."""

import math
import shutil
import textwrap
from collections.abc import Iterator
from itertools import groupby

from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE, Activation, find
from ogive.lab.cases import DERIVATIVES
from ogive.lab.porting import porting_lines


def list_lines() -> Iterator[str]:
    """Yield every function under its family: how it is called, its equation, range, bound and purpose."""
    indent = " " * 4
    for family, records in groupby(CATALOGUE.values(), key=lambda record: record.family):
        yield family
        for record in records:
            yield f"  {_signature(record)} = {record.equation_text}"
            summary = f"{record.purpose} Range {_range(record)}; within {record.bound('float32'):g} ULP."
            yield from _wrap(summary, indent, indent)
        yield ""
    yield "Bounds are for float32. `ogive show FUNCTION` tells more."


def show_lines(function: str) -> Iterator[str]:
    """Yield everything that the record of `function` says, and how each framework spells it."""
    record = find(function)
    yield f"{_signature(record)}    {record.family}"
    yield ""
    yield from _wrap(record.purpose, "", "")
    yield ""
    parameters = [f"{each.name}={each.default:g}: {each.rule}" for each in record.parameters]
    fields = {
        "Equation": [record.equation_text],
        "Domain": [_interval(*record.domain)],
        "Range": [_range(record) + " with the default parameters" * bool(record.parameters)],
        "Parameters": parameters or ["none"],
    }
    for name, values in fields.items():
        for position, value in enumerate(values):
            yield from _wrap(value, f"{'' if position else name:<12}", " " * 12)
    yield ""
    yield from _bounds(record)
    yield ""
    yield from porting_lines(record)


def _wrap(text: str, first: str, later: str) -> list[str]:
    width = max(60, min(shutil.get_terminal_size().columns, 120))
    return textwrap.wrap(text, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _signature(record: Activation) -> str:
    defaults = [f"{parameter.name}={parameter.default:g}" for parameter in record.parameters]
    axis = ["axis=-1"] * (record.kind == "row")
    return f"{record.name}({', '.join([*record.operands, *axis, *defaults])})"


def _interval(low: float, high: float) -> str:
    return f"{'(' if math.isinf(low) else '['}{low:g}, {high:g}{')' if math.isinf(high) else ']'}"


def _range(record: Activation) -> str:
    return _interval(*record.range(record.bind({}, "float64")))


def _bounds(record: Activation) -> Iterator[str]:
    orders = range(3 if record.kind == "elementwise" and len(record.operands) == 1 else 1)
    rows = {
        DERIVATIVES[order] or "value": [record.bound(dtype, order) for dtype in DTYPES] for order in orders
    }
    rows["vjp"] = [record.vjp_bound(dtype) for dtype in DTYPES]
    yield f"{'Error bound, ULP':<20}" + "".join(f"{dtype:>10}" for dtype in DTYPES)
    for name, bounds in rows.items():
        yield f"  {name:<18}" + "".join(f"{bound:>10g}" for bound in bounds)
