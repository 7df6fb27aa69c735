"""Run every float32, and keep the few results that stand for the rest."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Final

import numpy as np

from ogive import exact
from ogive.api.screening import screened_errors
from ogive.backends.hosted.sweep import Counter
from ogive.lab.audit.curve import Curve
from ogive.lab.audit.points import Points, Rules
from ogive.lab.audit.samples import partners
from ogive.lab.numbers import Array

EVERY_FLOAT32: Final = range(2**32)
_CHUNK: Final = 2**20
# The worst result in each block of neighbours is kept.
_BLOCK: Final = 2**14
_FIRSTS: Final = np.arange(0, _CHUNK, _BLOCK)
_ENDS: Final = np.add.outer(_FIRSTS, [0, _BLOCK - 1]).ravel()
_NEGLIGIBLE: Final = 0.01


def can_sweep(curve: Curve) -> bool:
    """The screen knows derivatives only of functions of one array."""
    return curve.case.dtype == "float32" and (curve.operand is None or len(curve.record.operands) == 1)


def sweep(
    curve: Curve, rules: Rules, bits: range, progress: Callable[[int, int], None]
) -> tuple[Array, Array]:
    """Inputs and outputs among which are the worst of all those with these bits, by every measure."""
    starts, screen = bits[::_CHUNK], _Screen(curve, rules)
    like, others = screen.other, [screen.other] * (len(curve.record.operands) - 1)
    if curve.has_weight:
        like, others = like.reshape(-1, _BLOCK), [like[:_BLOCK]]
    kept_x, kept_output = [], []
    with closing(curve.subject.sweep(starts, like, others, curve.operand is not None)) as outputs:
        for done, (start, output) in enumerate(zip(starts, outputs, strict=True)):
            progress(done, len(starts))
            kept = screen.witnesses(start, output)
            kept_x.append(_inputs(start, kept))
            kept_output.append(output[kept])
    return np.concatenate(kept_x), np.concatenate(kept_output)


def _inputs(start: int, places: Array) -> Array:
    return (places + start).astype(np.uint32).view(np.float32)


class _Screen:
    def __init__(self, curve: Curve, rules: Rules) -> None:
        self._curve, self._rules, self._counter = curve, rules, Counter((_CHUNK,))
        self._order = int(curve.operand is not None)
        self._sign_changes = exact.sign_changes(curve.record, self._order)
        self.other = partners(curve.case, np.ones(_CHUNK, np.float32), varied=False)

    def witnesses(self, start: int, output: Array) -> Array:
        """The places in a chunk that are worth keeping."""
        ends = self._points(start, output, _ENDS)
        # Most chunks lie where the function is flat or straight. If the results are so too, to the last bit,
        # then each block's worst is at one of its ends.
        step = self._counter.step_of(output)
        if step == 0 or (step == 1 and ends.ulp.max() < _NEGLIGIBLE):
            kept = [_ENDS[[0, -1]], _FIRSTS + (_BLOCK - 1) * ends.ulp.reshape(-1, 2).argmax(1)]
        else:
            kept = [self._worst_of_each_block(start, output), *self._out_of_range(output)]
        return np.unique(np.concatenate([*kept, *self._where_binades_change(start, output, ends.exact)]))

    def _points(self, start: int, output: Array, places: Array) -> Points:
        return self._curve.screen(_inputs(start, places), self.other[: len(places)], output[places])

    def _worst_of_each_block(self, start: int, output: Array) -> Array:
        record, parameters = self._curve.record, self._curve.case.parameters
        operands = [self._counter.starting_at(start), self.other][: len(record.operands)]
        errors = screened_errors(record, operands, output, parameters, self._order, self._sign_changes)
        worst: Array = _FIRSTS + errors.reshape(-1, _BLOCK).argmax(1)
        return worst

    def _out_of_range(self, output: Array) -> Iterator[Array]:
        """A result may leave the range by less than its neighbours' errors."""
        (low, high), blocks = self._rules.range, output.reshape(-1, _BLOCK)
        if low > -np.inf and np.fmin.reduce(output) < low:
            yield _FIRSTS + np.fmin(blocks, np.float32(np.inf)).argmin(1)
        if high < np.inf and np.fmax.reduce(output) > high:
            yield _FIRSTS + np.fmax(blocks, np.float32(-np.inf)).argmax(1)

    def _where_binades_change(self, start: int, output: Array, ends: Array) -> Iterator[Array]:
        """There a block's most ULP can hide its largest absolute error, or the worst of another group."""
        rules = self._rules
        sizes = np.clip(np.nan_to_num(np.abs(ends), nan=np.inf), rules.tiny / 2, 2 * rules.form.largest)
        binades = np.frexp(sizes)[1]
        for first in _FIRSTS[binades[::2] != binades[1::2]]:
            points = self._points(start, output, first + np.arange(_BLOCK))
            groups = rules.groups(points)
            scores = [np.where(group, points.ulp, -1) for group in groups.values()]
            yield first + np.argmax([*scores, np.where(groups["special"], -1, points.absolute())], 1)
