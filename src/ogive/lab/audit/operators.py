"""The audit of one operator, from its first call to its record."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from ogive.backends import BackendError, Unavailable, Unsupported
from ogive.dtypes import numpy_dtype
from ogive.lab.audit import row_samples, samples
from ogive.lab.audit.curve import Curve
from ogive.lab.audit.points import Rules
from ogive.lab.audit.pointwise import CurveSurvey
from ogive.lab.audit.records import CONVENTION_KINDS, KINDS, Finding, Measurement, Profile, Result, Status
from ogive.lab.audit.rows import RowSurvey, audit_rows, profile_axis
from ogive.lab.audit.subjects import Subject
from ogive.lab.audit.survey import Tally
from ogive.lab.cases import Case

_KIND_ORDER: Final = list(KINDS)


@dataclass(frozen=True)
class Depth:
    """How far an audit goes."""

    gradients: bool = True
    #: The bit patterns of the float32s that are all to be run.
    bits: range | None = None
    #: The ULP above which a value is inaccurate.
    max_ulp: float | None = None
    #: Whether a second operand varies, or keeps to the case's constant.
    varied: bool = True


def audit_operator(
    subject: Subject,
    identity: Mapping[str, Any],
    depth: Depth,
    progress: Callable[[str, int, int], None] = lambda side, done, total: None,
) -> Result:
    """`identity` holds the record's fields that say where the operator runs."""
    started = time.perf_counter()
    with np.errstate(all="ignore"):
        values, found = _measure(subject, False, depth, functools.partial(progress, "values"))
        gradients = None
        if depth.gradients and values["status"] == "ran":
            gradients, more = _measure(subject, True, depth, functools.partial(progress, "gradients"))
            found += more
    return _result(subject.case, identity, values, gradients, found, time.perf_counter() - started)


def not_run(case: Case, identity: Mapping[str, Any], error: BackendError) -> Result:
    return _result(case, identity, _measurement(_status(error), str(error), Tally()), None, [], 0)


def _status(error: BackendError) -> Status:
    if isinstance(error, Unavailable):
        return "unavailable"
    return "unsupported" if isinstance(error, Unsupported) else "crashed"


def _measure(
    subject: Subject, backward: bool, depth: Depth, progress: Callable[[int, int], None]
) -> tuple[Measurement, list[Finding]]:
    case, tally = subject.case, Tally()
    rules, is_row = Rules(case, backward, depth.max_ulp), case.record.kind == "row"
    try:
        _try_ordinary(subject, rules)
    except BackendError as error:
        return _measurement(_status(error), str(error), tally), []
    try:
        if is_row:
            audit_rows(subject, rules, tally)
        else:
            operands: Iterable[int | None] = range(len(case.record.operands)) if backward else [None]
            for operand in operands:
                CurveSurvey(subject, rules, operand, depth.varied).run(tally, depth.bits, progress)
    except BackendError as error:
        return _measurement("crashed", str(error), Tally()), []
    measurement = _measurement("ran", None, tally)
    measurement["tolerance"] = rules.tolerance
    measurement["profile"] = Profile(
        against=profile_axis(case, backward) if is_row else case.record.operands[0],
        ulp=[None if error < 0 else float(f"{error:.3g}") for error in tally.profile],
    )
    return measurement, tally.findings


def _try_ordinary(subject: Subject, rules: Rules) -> None:
    """An operator that refuses this is unsupported. One that fails later has crashed."""
    if subject.case.record.kind == "row":
        if refusal := RowSurvey(
            subject, rules, row_samples.facing(subject.case, row_samples.ORDINARY)
        ).refusal:
            raise refusal
    else:
        x = np.full((1, len(samples.dense(subject.case))), 0.5, numpy_dtype(subject.case.dtype))
        Curve(subject, 0 if rules.backward else None).run(x, x)


def _printable(text: str) -> str:
    """An operator's own error message must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _measurement(status: Status, reason: str | None, tally: Tally) -> Measurement:
    return Measurement(
        status=status,
        reason=reason and _printable(reason),
        inputs=tally.inputs,
        exhaustive=tally.exhaustive,
        tolerance=None,
        normal=tally.worst.get("normal"),
        subnormal=tally.worst.get("subnormal"),
        special=tally.worst.get("special"),
        absolute=tally.worst.get("absolute"),
        rows=tally.rows,
        profile=None,
    )


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    ranked = sorted(findings, key=lambda each: (-each["likelihood"], _KIND_ORDER.index(each["kind"])))
    for rank, each in enumerate(ranked, 1):
        each["rank"], each["text"] = rank, _printable(each["text"])
    return ranked


def _result(
    case: Case,
    identity: Mapping[str, Any],
    values: Measurement,
    gradients: Measurement | None,
    found: list[Finding],
    seconds: float,
) -> Result:
    worst, ran = values["normal"], values["status"] == "ran"
    return Result(
        function=case.record.name,
        backend=identity["backend"],
        label=identity["label"],
        entry=identity.get("entry"),
        mode=identity.get("mode", "eager"),
        device=identity.get("device", "cpu"),
        dtype=case.dtype,
        parameters=dict(case.parameters),
        operator=identity.get("operator"),
        version=identity.get("version") or None,
        hardware=identity.get("hardware"),
        status=values["status"],
        reason=values["reason"],
        max_ulp=worst["ulp"] if worst else 0.0 if ran else None,
        worst_input=worst["input"] if worst else None,
        findings=_ranked(each for each in found if each["kind"] not in CONVENTION_KINDS),
        conventions=_ranked(each for each in found if each["kind"] in CONVENTION_KINDS),
        values=values,
        gradients=gradients,
        seconds=round(seconds, 3),
    )
