"""The audit of a row function."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np

import ogive
from ogive import exact
from ogive.backends import Unsupported
from ogive.lab.audit import row_samples, wording
from ogive.lab.audit.points import Points, Rules, same
from ogive.lab.audit.records import Finding
from ogive.lab.audit.reproducers import Shot, made
from ogive.lab.audit.row_samples import Rows, facing
from ogive.lab.audit.siblings import Sibling, sibling
from ogive.lab.audit.subjects import Subject, result_shape
from ogive.lab.audit.survey import Survey, Tally, keep_worse
from ogive.lab.cases import Case
from ogive.lab.numbers import Array, number_text

# Gradients have no screen: about this many elements of each array are certified, and the rest go unread.
_CERTIFIED: Final = 200
_LONGEST_SHOWN: Final = 8
# A fault is told again for a rarer kind of row only if it is so many times worse there.
_WORSE: Final = 4


def profile_axis(case: Case, backward: bool) -> str:
    if case.record.reduces and not backward:
        return "max"
    return "min − x" if case.record.negates else "x − max"


class RowSurvey(Survey):
    """One array of rows. A point's `other` is its place in `outputs`, which has a row to a line."""

    def __init__(self, subject: Subject, rules: Rules, rows: Rows) -> None:
        super().__init__(subject, rules, 0 if rules.backward else None, rows.axis)
        self.rows, self._x = rows, made(rows.source, self.dtype)
        self._one_to_a_row = self.record.reduces and not rules.backward
        self._cotangent_source = self._cotangent_for(rows) if rules.backward else None
        cotangent = None if self._cotangent_source is None else made(self._cotangent_source, self.dtype)
        #: Why the operator would not take this array, if so.
        self.refusal: Unsupported | None = None
        try:
            stacked = None if cotangent is None else cotangent[None]
            output = subject.call([self._x[None]], stacked, rows.axis, rows.layout)[0][0]
        except Unsupported as refusal:
            shape = result_shape(self._x.shape, rows.axis) if self._one_to_a_row else self._x.shape
            self.refusal, output = refusal, np.full(shape, np.nan, self._x.dtype)
        self.table, self.outputs = self._lines(self._x).astype(np.float64), self._lines(output)
        self._cotangents = None if cotangent is None else self._lines(cotangent)
        self._measure()

    def _cotangent_for(self, rows: Rows) -> str:
        shape = result_shape(self._x.shape, rows.axis) if self.record.reduces else self._x.shape
        length: int = self._x.shape[rows.axis]
        if rows.axis != -1:
            source = f"np.random.RandomState(1).normal(0, 1, {shape})" + ".round()" * (length > _CERTIFIED)
        else:
            # Copies of a row get the same cotangent, and a long row few distinct ones.
            period = 1 if self.record.reduces else length if length <= _CERTIFIED else 3
            source = f"np.resize(np.random.RandomState(1).normal(0, 1, {period}), {shape})"
        if self.record.reduces or rows.family != "masked entries":
            return source
        return f"({source} * (abs({rows.source}) < 100))"  # No loss reads a masked entry.

    def _lines(self, array: Array) -> Array:
        if array.ndim < self._x.ndim:
            return np.reshape(array, (-1, 1))
        return np.moveaxis(array, self.axis, -1).reshape(-1, self._x.shape[self.axis])

    def _measure(self) -> None:
        count, width = self.outputs.shape
        scores = -self.table if self.record.negates else self.table
        top = np.fmax.reduce(scores, 1, keepdims=True)
        read = np.unique(np.linspace(0, count - 1, max(1, _CERTIFIED // self.table.shape[1])).astype(int))
        if self.rules.backward:
            lines, reference = read, np.zeros((len(read), width))
        else:
            lines = np.arange(count)
            reference = getattr(ogive, self.record.name)(self.table, **self.case.parameters)
        places = (lines[:, None] * width + np.arange(width)).ravel()
        self._along: Array = (top if self._one_to_a_row else scores - top).ravel()[places]
        # What makes a result special here is a NaN anywhere in its row.
        x = np.repeat(np.where(np.isnan(scores[lines]).any(1), np.nan, 1.0), width)
        floor = np.abs(top).ravel() if self._one_to_a_row else 0
        self.points = Points.screened(x, places, self.outputs.ravel()[places], reference.ravel(), floor)
        if self.rules.backward or self.rules.doubt:
            self.certify(np.searchsorted(places, read * width))

    def certify(self, indices: Array) -> None:
        points, width = self.points, self.outputs.shape[1]
        for start in np.unique(indices[~points.certified[indices]] // width) * width:
            line = [int(points.other[start]) // width]
            if self._cotangents is None:
                truth = exact.evaluate(self.record, [self.table[line]], self.case.parameters)
            else:
                (truth,) = exact.vjp(
                    self.record, self._cotangents[line], [self.table[line]], self.case.parameters
                )
            points.certify(np.arange(start, start + width), truth)

    def along(self) -> Array:
        return self._along

    def locate(self, index: int) -> tuple[Any, str]:
        line, column = divmod(int(self.points.other[index]), self.outputs.shape[1])
        row = self.table[line]
        if len(row) <= _LONGEST_SHOWN:
            words = f"the row [{', '.join(wording.spelt(value, self.dtype) for value in row)}]"
        else:
            along = "" if self.axis == -1 else f" along axis {self.axis} of {self._x.shape}"
            words = f"a row of {len(row):,}{along}"
        if not self._one_to_a_row:
            words = f"x = {wording.spelt(row[column], self.dtype)} in {words}"
        return {"x": self.rows.source, "axis": self.axis, "index": list(self._index(line, column))}, words

    def _index(self, line: int, column: int) -> tuple[int, ...]:
        index = list(map(int, np.unravel_index(line, result_shape(self._x.shape, self.axis))))
        if not self._one_to_a_row:
            index.insert(self.axis % self._x.ndim, column)
        return tuple(index)

    def shot(self, index: int) -> Shot:
        return self.shot_at(*divmod(int(self.points.other[index]), self.outputs.shape[1]))

    def shot_at(self, line: int, column: int) -> Shot:
        return Shot(
            (self.rows.source,), self._cotangent_source, self._index(line, column), layout=self.rows.layout
        )

    def finding(
        self, kind: str, text: str, index: int, indices: Array, before: tuple[Shot, ...] = ()
    ) -> Finding:
        along = self._along[indices]
        spans = [[float(np.fmin.reduce(along)), float(np.fmax.reduce(along))]]
        width = self.outputs.shape[1]
        met = self.rows.likelihood * len(np.unique(indices // width)) * width / len(self._along)
        reproducer = self.reproducer(index, before)
        return wording.finding(
            kind, self.side, text, self.point(index), reproducer, met, spans, self.rows.family
        )

    def refused(self) -> Finding:
        text = (
            f"It refuses {self.rows.family} (shape {self._x.shape}, axis {self.axis}, {self.rows.layout}): "
            f"{self.refusal}"
        )
        return self.finding("refused", text, 0, np.arange(len(self._along)))


def audit_rows(subject: Subject, rules: Rules, tally: Tally) -> None:
    case, faults = subject.case, _Faults()
    for rows in row_samples.row_samples(case, subject.script.layouts):
        survey = RowSurvey(subject, rules, rows)
        if survey.refusal:
            faults.findings.setdefault(("refused", rows.family), survey.refused())
            continue
        if rows == facing(case, row_samples.ORDINARY):
            tally.findings += survey.changed_dtype(subject.returned, 0)
            if other := _other_function(survey):
                tally.findings.append(other[0])
                faults.sibling = other[1]
        faults.add(survey)
        worst = survey.tally(tally, rules.groups(survey.points))
        tally.inputs += len(survey.points.x)
        if "normal" in worst:
            keep_worse(tally.rows, rows.family, worst["normal"])
    tally.findings += [*faults.findings.values(), *_dependence(subject, rules), *_conventions(subject, rules)]


class _Faults:
    """A finding for each kind of fault and family of rows, unless a likelier family has told as much."""

    def __init__(self) -> None:
        self.findings: dict[tuple[str, str], Finding] = {}
        self.sibling: Sibling | None = None
        self._worst: dict[str, dict[str, float]] = {}

    def add(self, survey: RowSurvey) -> None:
        family, errors = survey.rows.family, survey.points.ulp
        explained = self.sibling and self.sibling.explains([survey.table], survey.points.output, survey.dtype)
        for kind, indices, index in survey.confirmed(explained):
            worst = float(errors[indices].max())
            if not self._is_news(kind, family, worst):
                continue
            self._worst[kind][family] = worst
            remark = wording.precision_remark(survey.dtype, errors) if kind == "inaccurate" else ""
            named = kind if survey.rows.layout == "contiguous" else "layout_dependent"
            place = f"{'with' if family.endswith(('entries', 'offsets')) else 'on'} {family}"
            text = wording.describe(named, place, survey.point(index), survey.dtype, remark)
            self.findings[named, family] = survey.finding(named, text, index, indices)

    def _is_news(self, kind: str, family: str, worst: float) -> bool:
        told = self._worst.setdefault(kind, {})
        if family in told:
            return worst > told[family]
        if np.isinf(worst):  # It cannot get worse, so every family that has it is told.
            return told.get(row_samples.ORDINARY.family) != np.inf
        return worst > _WORSE * max(told.values(), default=-1)


def _other_function(survey: RowSurvey) -> tuple[Finding, Sibling] | None:
    if survey.rules.backward:
        return None
    lines, shape = slice(16), (-1,) if survey.record.reduces else survey.outputs.shape
    output, own = survey.outputs.reshape(shape)[lines], survey.points.exact.reshape(shape)[lines]
    if not (fitted := sibling(survey.case, [survey.table[lines]], output, own)):
        return None
    worst = survey.worst(np.arange(own.size), absolute=True)
    return survey.other_function(fitted.name, worst, 1, [[-np.inf, np.inf]]), fitted


def _dependence(subject: Subject, rules: Rules) -> Iterator[Finding]:
    """One row should give the same bits wherever it lies among others, and alone."""
    repeated, alone = (
        RowSurvey(subject, rules, facing(subject.case, rows))
        for rows in (row_samples.REPEATED, row_samples.ALONE)
    )
    if repeated.refusal or alone.refusal:
        return
    first = repeated.outputs[0]
    if (differs := ~same(repeated.outputs, first)).any():
        line, column = map(int, np.argwhere(differs)[0])
        kind, other, survey, words = (
            "position_dependent",
            repeated.outputs[line],
            repeated,
            f"as row {line} of {row_samples.COUNT} copies",
        )
    elif (differs := ~same(alone.outputs, first)).any():
        line, column = 0, int(differs.argmax())
        kind, other, survey, words = "length_dependent", alone.outputs[0], alone, "when the row is alone"
    else:
        return
    example = repeated.point(column)
    text = (
        f"{wording.OPENINGS[kind]}. At {example['where']} it is {number_text(first[column])} in the first of "
        f"{row_samples.COUNT} copies of the row, and {number_text(other[column])} {words}."
    )
    before = survey.shot_at(line, column)._replace(remark=number_text(other[column]))
    yield repeated.finding(kind, text, column, np.arange(len(repeated.points.x)), (before,))


def _conventions(subject: Subject, rules: Rules) -> Iterator[Finding]:
    """The equation has no value on these rows, so whatever comes is a choice."""
    for kind, rows in row_samples.CONVENTIONS.items():
        survey = RowSurvey(subject, rules, facing(subject.case, rows))
        example = survey.point(0)
        gives = "an error" if survey.refusal else wording.spelt(example["output"], survey.dtype)
        text = (
            f"{rows.family.capitalize()} gives {gives} (ogive: {example['exact']:g}) at {example['where']}."
        )
        yield survey.finding(kind, text, 0, np.arange(len(survey.points.x)))
