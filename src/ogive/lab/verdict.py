"""Say in plain words how one backend's outputs stand to the equation."""

import math

import numpy as np

from ogive import exact
from ogive.dtypes import FORMATS
from ogive.lab.comparison import Comparison, Outcome
from ogive.lab.numbers import exact_text, number_text, ulp_text


def verdict(comparison: Comparison, outcome: Outcome) -> str:
    findings = [_out_of_range(comparison, outcome), _wrong_kind(comparison, outcome)]
    findings = [finding for finding in findings if finding]
    accuracy = _accuracy(comparison, outcome, praise=not findings)
    return " ".join([*findings, accuracy]).strip()


def _call(comparison: Comparison, outcome: Outcome, position: int) -> str:
    """Spell one result, as in `Tanh(5) = 1.0000098`."""
    case = comparison.case
    output = number_text(outcome.output.flat[position])
    inputs = ", ".join(comparison.input_texts(position))
    if case.record.kind == "row" and not case.record.reduces:
        return f"{case.name} at x = {inputs} is {output}"
    return f"{case.name}({inputs}) = {output}"


def _how_many(affected: np.ndarray) -> str:
    count = np.count_nonzero(affected)
    return f" ({count:,} of {affected.size:,} values)" if count > 1 else ""


def _out_of_range(comparison: Comparison, outcome: Outcome) -> str:
    case = comparison.case
    if case.order:
        return ""
    low, high = map(float, exact.closed_range(case.record, case.parameters, case.dtype))
    with np.errstate(invalid="ignore"):
        output = outcome.output.astype(np.float64)
        excess = np.where(output > high, output - high, np.where(output < low, low - output, 0))
    if not excess.any():
        return ""
    position = int(excess.argmax())
    side = f"above {high:.9g}" if output.flat[position] > high else f"below {low:.9g}"
    return f"out of range: {_call(comparison, outcome, position)}, {side}{_how_many(excess)}."


def _wrong_kind(comparison: Comparison, outcome: Outcome) -> str:
    """Report NaN or infinity in place of a number, or the reverse: no distance describes those."""
    wrong = np.isinf(outcome.ulp)
    if not wrong.any():
        return ""
    position = int(wrong.argmax())
    expected = exact_text(comparison.exact.flat[position], comparison.case.dtype)
    call = _call(comparison, outcome, position)
    return f"wrong: {call} where the equation gives {expected}{_how_many(wrong)}."


def _accuracy(comparison: Comparison, outcome: Outcome, praise: bool) -> str:
    case = comparison.case
    errors = np.where(np.isinf(outcome.ulp), 0, outcome.ulp)
    position = int(errors.argmax())
    worst = float(errors.flat[position])
    bound = case.bound
    if worst <= max(bound, 0.5):
        grade = "correctly rounded" if worst <= 0.5 else "accurate"
        return f"{grade}: {ulp_text(worst)} ULP at worst." if praise else ""
    precision = FORMATS[case.dtype].fraction_bits + 1
    grade = "inaccurate" if math.log2(worst) > precision / 4 else "slightly off"
    expected = exact_text(comparison.exact.flat[position], case.dtype)
    if not praise:
        return f"The worst finite error is {ulp_text(worst)} ULP."
    borrowed = " for the first derivative; it has no second" if case.order == 2 and case.others else ""
    return (
        f"{grade}: {_call(comparison, outcome, position)} where the equation gives {expected}, "
        f"{ulp_text(worst)} ULP away (ogive's bound is {bound:g}{borrowed})."
    )
