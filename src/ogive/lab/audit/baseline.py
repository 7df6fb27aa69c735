"""What has changed since an earlier report, and which changes are for the worse."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, Final, NamedTuple

from ogive.lab.audit.checks import ALARMING
from ogive.lab.audit.points import same
from ogive.lab.audit.records import KINDS, SIDES, STATUS_WORDS, Report, Result
from ogive.lab.audit.summary import operator_name
from ogive.lab.audit.wording import ulp_words
from ogive.lab.formats import FORMAT_VERSION

# A sampled maximum moves a little whenever a kernel changes at all.
_MARGIN: Final = 1.1
_LEAST_CHANGE: Final = 0.1
# A bin has fewer samples.
_BIN_MARGIN: Final = 2.0
# These follow `--max-ulp`, so they are compared by their errors.
_MEASURED_KINDS: Final = ("inaccurate", "inaccurate_subnormals")
# An error in ULP cannot show that these have spread, so their intervals are compared.
_PLACED_KINDS: Final = ("nan", "infinite", "out_of_range", "swallowed_nan", "wrong_limit")
_CHOICES: Final = KINDS.keys() - ALARMING
_STATUSES: Final = {status: status for status in STATUS_WORDS}


class Change(NamedTuple):
    operator: str
    text: str
    regression: bool


class _Side(NamedTuple):
    """What is compared of a measurement."""

    status: str
    worst: dict[str, float]
    profile: list[float | None]
    found: dict[tuple[str, str | None], str]
    choices: dict[str, float]
    #: Each interval of a finding, after its kind.
    spans: list[tuple[str, float, float]]


class _Operator(NamedTuple):
    key: tuple[Any, ...]
    label: str
    name: str
    sides: dict[str, _Side]


def _choice(convention: Mapping[str, Any]) -> str:
    low = float(convention["intervals"][0][0])
    name = KINDS[convention["kind"]]
    return f"{name} ({low + 0.0:g})" if convention["kind"] == "kink" else name


def _error(stored: Any) -> float:
    if not (error := float(stored)) >= 0:
        raise ValueError(f"{stored!r} is no error in ULP")
    return error


def _read_operator(result: Result) -> _Operator:
    sides = {}
    for side in SIDES:
        if measured := result[side]:
            told = [each for each in result["findings"] + result["conventions"] if each["of"] == side]
            worst = {"normal": measured["normal"], "subnormal": measured["subnormal"]}
            sides[str(side)] = _Side(
                _STATUSES[measured["status"]],
                {name: _error(point["ulp"]) for name, point in worst.items() if point},
                [
                    error if error is None else _error(error)
                    for error in (measured["profile"]["ulp"] if measured["profile"] else [])
                ],
                {(each["kind"], each["rows"]): each["text"] for each in told if each["kind"] in ALARMING},
                {
                    _choice(each): float(each["example"]["output"])
                    for each in told
                    if each["kind"] in _CHOICES
                },
                [
                    (each["kind"], float(low), float(high))
                    for each in told
                    if each["kind"] in _PLACED_KINDS and each["rows"] is None
                    for low, high in each["intervals"]
                ],
            )
    parameters = tuple(sorted((name, float(value)) for name, value in result["parameters"].items()))
    where = itemgetter("function", "backend", "entry", "mode", "device", "dtype")(result)
    return _Operator((*map(str, where), parameters), str(result["label"]), operator_name(result), sides)


class Baseline:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        content = Path(path).read_bytes()
        try:
            stored = json.loads(content)
            version = int(stored["format_version"])
            if version <= FORMAT_VERSION:
                self._operators = [_read_operator(result) for result in stored["results"]]
                self._bins = [float(edge) for edge in stored["bins"]]
        except (ValueError, LookupError, OverflowError, TypeError, AttributeError, RecursionError):
            raise ValueError(
                f"--baseline {os.fspath(path)!r} is not an audit's report; "
                "make one with `ogive audit --output FILE`"
            ) from None
        if version > FORMAT_VERSION:
            raise ValueError(f"--baseline {os.fspath(path)!r} is in format {version}; a newer ogive reads it")

    def compare(self, report: Report) -> tuple[int, list[Change]]:
        """How many operators both reports have, and the changes."""
        current = [_read_operator(result) for result in report["results"]]
        shared, changes = 0, []
        for result, new in zip(report["results"], current, strict=True):
            name = operator_name(result)
            if old := self._match(new):
                shared += 1
                changes += [
                    Change(name, *change) for change in self._changes(old, new, result, report["bins"])
                ]
            else:
                changes.append(Change(name, "not in the baseline", False))
        if not report.get("interrupted"):
            keys = {new.key for new in current}
            absent = (old.name for old in self._operators if old.key not in keys)
            changes += [Change(name, "only in the baseline", False) for name in absent]
        return shared, changes

    def _match(self, new: _Operator) -> _Operator | None:
        """The same operator on the same host; or on another, since an upgrade often moves it."""
        alike = [old for old in self._operators if old.key == new.key]
        return min(alike, key=lambda old: old.label != new.label, default=None)

    def _changes(
        self, before: _Operator, after: _Operator, result: Result, bins: Sequence[float]
    ) -> Iterator[tuple[str, bool]]:
        for side in SIDES:
            old, new = before.sides.get(side), after.sides.get(side)
            if not (old and new):
                continue
            if old.status != new.status:
                words = [STATUS_WORDS.get(each.status, each.status) for each in (old, new)]
                yield f"{side}: {words[0]} → {words[1]}", old.status == "ran" or new.status == "crashed"
            elif (measured := result[side]) and measured["profile"]:
                changes = [*_errors(old, new), *_findings(old, new), *_spread(old, new)]
                if list(bins) == self._bins and not any(worse for _, worse in changes):
                    changes += _profile(old, new, bins, measured["profile"]["against"])
                yield from ((f"{side}: {text}", worse) for text, worse in changes)


def _exceeds(error: float, other: float, margin: float, least: float) -> bool:
    return error > other * margin + least


def _errors(old: _Side, new: _Side) -> Iterator[tuple[str, bool]]:
    for group in (name for name in old.worst if name in new.worst):
        before, after = old.worst[group], new.worst[group]
        worse = _exceeds(after, before, _MARGIN, _LEAST_CHANGE)
        if worse or _exceeds(before, after, _MARGIN, _LEAST_CHANGE):
            yield f"the worst {group} result went from {ulp_words(before)} to {ulp_words(after)} ULP", worse


def _findings(old: _Side, new: _Side) -> Iterator[tuple[str, bool]]:
    for (kind, rows), text in new.found.items():
        if (kind, rows) not in old.found and kind not in _MEASURED_KINDS:
            yield f"new: {text}", True
    for (kind, rows), text in old.found.items():
        if (kind, rows) not in new.found and kind not in _MEASURED_KINDS:
            yield f"gone: {text}", False
    for name, choice in new.choices.items():
        if not same(old.choices.get(name, choice), choice):
            yield f"{name}: {old.choices[name]:g} → {choice:g}", False


def _spread(old: _Side, new: _Side) -> Iterator[tuple[str, bool]]:
    for kind, low, high in new.spans:
        known = [span[1:] for span in old.spans if span[0] == kind]
        if known and not all(any(_near(end, *span) for span in known) for end in (low, high)):
            where = f"inputs from {low:g} to {high:g}" if low < high else f"the input {low:g}"
            yield f"{KINDS[kind]}: now also at {where}", True


def _near(x: float, low: float, high: float) -> bool:
    """Within an interval, whose sampled ends may move a little."""
    return low <= x <= high or any(
        same(x, end) or math.isclose(x, end, rel_tol=_MARGIN - 1) for end in (low, high)
    )


def _profile(old: _Side, new: _Side, bins: Sequence[float], against: str) -> Iterator[tuple[str, bool]]:
    """A new error can hide beneath an old and larger one elsewhere."""
    worse = [
        (after, before, place)
        for place, (before, after) in enumerate(zip(old.profile, new.profile, strict=False))
        if before is not None and after is not None and _exceeds(after, before, _BIN_MARGIN, _BIN_MARGIN)
    ]
    if worse:
        after, before, place = max(worse)
        span = f"{against} from {bins[place]:g} to {bins[place + 1]:g}"
        yield f"for {span} the error went from {ulp_words(before)} to {ulp_words(after)} ULP", True


def change_lines(shared: int, changes: Sequence[Change]) -> Iterator[str]:
    counts = Counter(change.regression for change in changes)
    yield f"Baseline: operators {shared}, regressions {counts[True]}, other changes {counts[False]}."
    for change in sorted(changes, key=lambda change: not change.regression):
        yield f"  {'REGRESSION ' * change.regression}{change.operator}: {change.text}"
