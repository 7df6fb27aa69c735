"""Findings in plain words."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from ogive.dtypes import FORMATS, numpy_dtype
from ogive.lab.audit.records import Finding, Point, Side
from ogive.lab.numbers import exact_text, number_text, ulp_text

OPENINGS: Final = {
    "nan": "NaN in place of a number",
    "infinite": "Infinity in place of a number",
    "out_of_range": "Out of the function's range",
    "lost_tail": "The tail is lost: small results have no right digit",
    "inaccurate": "Inaccurate by up to {ulp} ULP",
    "inaccurate_subnormals": "Subnormal results are out by up to {ulp} ULP",
    "swallowed_nan": "NaN is swallowed",
    "wrong_limit": "The limit is wrong",
    "flushed_subnormals": "Subnormals are flushed to zero",
    "layout_dependent": "The result depends on the array's layout",
    "position_dependent": "The result depends on its position in the array",
    "length_dependent": "The result depends on the array's length",
}


def spelt(value: float, dtype: str) -> str:
    """A number of the dtype, in its own digits."""
    with np.errstate(all="ignore"):
        return number_text(np.array(value).astype(numpy_dtype(dtype))[()])


def ulp_words(error: float) -> str:
    return "inf" if math.isinf(error) else ulp_text(error)


def spans_text(name: str, spans: Sequence[Sequence[float]], dtype: str) -> str:
    largest = 0.99 * FORMATS[dtype].largest  # At the very end, infinity may pass for right.

    def end(value: float) -> str:
        # Just past 1 is not 1: a domain may end there.
        return spelt(value, dtype) if f"{abs(value):.5g}" == "1" and abs(value) != 1 else f"{value:.5g}"

    def span(low: float, high: float) -> str:
        if not low < high:
            return f"{name} = {spelt(low, dtype)}"
        if low <= -largest:
            return f"any {name}" if high >= largest else f"{name} ≤ {end(high)}"
        return f"{name} ≥ {end(low)}" if high >= largest else f"{name} from {end(low)} to {end(high)}"

    return " and ".join(span(low, high) for low, high in spans)


def outcome(point: Point, dtype: str) -> str:
    return f"{spelt(point['output'], dtype)}, and the equation gives {exact_text(point['exact'], dtype)}"


def example_text(point: Point, dtype: str) -> str:
    return f"At {point['where']} it is {outcome(point, dtype)}."


def describe(kind: str, place: str, example: Point, dtype: str, remark: str = "") -> str:
    opening = OPENINGS[kind].format(ulp=ulp_words(example["ulp"]))
    return " ".join(filter(None, [f"{opening} {place}".strip() + ".", example_text(example, dtype), remark]))


def precision_remark(dtype: str, ordinary_errors: np.ndarray) -> str:
    """Errors of about a float32's ULP on ordinary inputs betray a narrower constant or intermediate."""
    if dtype != "float64" or not ordinary_errors.size:
        return ""
    narrowed = 2.0**24 <= np.quantile(ordinary_errors, 0.75, method="higher") <= 2.0**33
    return "That is the accuracy of float32." if narrowed else ""


def finding(
    kind: str,
    of: Side,
    text: str,
    example: Point,
    reproducer: str,
    likelihood: float,
    intervals: Sequence[Sequence[float]] = (),
    rows: str | None = None,
) -> Finding:
    """A finding that is yet to be ranked."""
    return Finding(
        kind=kind,
        of=of,
        text=text,
        intervals=[list(span) for span in intervals],
        rows=rows,
        likelihood=float(f"{likelihood:.3g}"),
        rank=0,
        example=example,
        reproducer=reproducer,
    )
