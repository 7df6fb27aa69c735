"""The audit of an elementwise or gated operator."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Final

import numpy as np

from ogive import exact
from ogive.backends import Unsupported
from ogive.dtypes import numpy_dtype
from ogive.lab.audit import samples, sweep, wording
from ogive.lab.audit.arrangements import Arrangements
from ogive.lab.audit.curve import Curve
from ogive.lab.audit.extent import OUTSIDE_THE_DOMAIN, bin_of, intervals, likelihood, runs
from ogive.lab.audit.points import Points, Rules, same
from ogive.lab.audit.records import Finding
from ogive.lab.audit.reproducers import Shot
from ogive.lab.audit.siblings import sibling
from ogive.lab.audit.subjects import Subject
from ogive.lab.audit.survey import OF_ANOTHER_EQUATION, Survey, Tally
from ogive.lab.numbers import Array

_REFINEMENTS: Final = 3
_PEAKS: Final = 16
_LANES: Final = 32
_SEEN_ONCE: Final = " (but the operator did not repeat this)"
# In float64 the screen is no better than what it judges, so this many in each bin are certified.
_CERTIFIED_IN_A_BIN: Final = 8


class CurveSurvey(Survey):
    candidates = 16

    def __init__(self, subject: Subject, rules: Rules, operand: int | None, varied: bool) -> None:
        super().__init__(subject, rules, operand)
        self._curve, self._varied = Curve(subject, operand), varied
        self._random = np.random.RandomState(0)
        self._length = len(samples.dense(self.case))
        self._batches: list[Points] = []
        self.points = self._measure(samples.dense(self.case))
        self._returned = subject.returned

    def run(self, tally: Tally, bits: range | None, progress: Callable[[int, int], None]) -> None:
        """Measure some more, the float32s with these bits included, and add all that is found to `tally`."""
        self.points = Points.merged([self.points])
        every = self.rules.form.width == 16
        inputs = self._length
        if not every:
            for round_number in range(_REFINEMENTS):
                self._add(self._measure(np.resize(self._closer(round_number), samples.BATCH)))
            inputs += _REFINEMENTS * samples.BATCH + self._watch_saturation()
        if bits is not None and sweep.can_sweep(self._curve):
            x, output = sweep.sweep(self._curve, self.rules, bits, progress)
            self._add(self._curve.screen(x, samples.partners(self.case, x, varied=False), output))
            every, inputs = bits == sweep.EVERY_FLOAT32, len(bits)
        arrangements = Arrangements(self._curve, self._varied)
        self._add(arrangements.points())
        if self._varied and self.case.others and self.operand is None:
            inputs += self._try_second_operands()
        if self.rules.doubt:
            self._certify_in_each_bin()

        kinks = list(self._kinks())
        groups = self.rules.groups(self.points)
        faults = list(self.confirmed())
        for kind, indices, _ in faults:
            if kind == "flushed_subnormals":
                # The result at a flushed input is that at zero, which would drown every real error.
                groups["normal"][indices], groups["subnormal"][indices] = False, True
        self.tally(tally, groups)
        tally.inputs, tally.exhaustive = tally.inputs + inputs, every
        tally.findings += [*kinks, *self._findings(faults), *arrangements.findings()]
        tally.findings += self.changed_dtype(self._returned, int(np.searchsorted(self.points.x, 1)))

    def certify(self, indices: Array) -> None:
        indices = np.unique(indices[~self.points.certified[indices]])
        if indices.size:
            self.points.certify(
                indices, self._curve.truth(self.points.x[indices], self.points.other[indices])
            )

    def along(self) -> Array:
        return self.points.x

    def locate(self, index: int) -> tuple[Any, str]:
        return self._curve.locate(self.points.x[index], self.points.other[index])

    def shot(self, index: int) -> Shot:
        """The simplest array in which the output recurs: it may depend on length or neighbours."""
        x, output = self.points.x[index], self.points.output[index]
        patterns = [(self._narrowed(self.points.x[[index]]), self.points.other[[index]], 0)]
        for batch in self._batches:
            for place in np.flatnonzero((batch.x == x) & same(batch.output, output))[:1]:
                vector = slice(place - place % _LANES, place - place % _LANES + _LANES)
                patterns.append((self._narrowed(batch.x[vector]), batch.other[vector], place % _LANES))
        for values, others, lane in patterns:
            for length in (1, samples.ODD, samples.BATCH, self._length):
                with suppress(Unsupported):
                    outputs = self._curve.run(np.resize(values, (1, length)), np.resize(others, (1, length)))
                    if (recurs := same(outputs[0, lane :: len(values)], output)).any():
                        place = lane + len(values) * (0 if recurs[0] else np.flatnonzero(recurs)[-1])
                        return self._curve.shot(values, others, (length,), (int(place),))
        return self._curve.shot(*patterns[0][:2], (1,), (0,))._replace(remark=_SEEN_ONCE)

    def _narrowed(self, x: Array) -> Array:
        return x.astype(numpy_dtype(self.dtype))

    def _measure(self, x: Array) -> Points:
        other = samples.partners(self.case, x, self._varied)
        self._batches.append(self._curve.screen(x, other, self._curve.run(x[None], other[None])[0]))
        return self._batches[-1]

    def _add(self, points: Points) -> None:
        self.points = Points.merged([self.points, points])

    def _closer(self, round_number: int) -> Array:
        """Inputs across the ends of each fault's intervals, and around the worst finite errors."""
        points, x = self.points, self.points.x
        ends = [
            (x[below], x[below + 1])
            for kind, indices in self.rules.faults(points).items()
            if not kind.startswith(("inaccurate", "fading"))
            for first, last in runs(x, indices)
            for below in (first - 1, last)
            if 0 <= below < len(x) - 1 and np.isfinite(x[below : below + 2]).all()
        ]
        share = min(samples.BATCH // 2 // max(len(ends), 1), 256)
        edges = [samples.between(low, high, share, self.dtype) for low, high in ends]
        usable = self.rules.groups(points)["normal"] & np.isfinite(points.ulp)
        peaks = np.concatenate(
            [
                np.argpartition(np.where(usable, scores, -1), -_PEAKS)[-_PEAKS:]
                for scores in (points.ulp, points.absolute())
            ]
        )
        reach = 2 ** (self.rules.form.fraction_bits - 7 - 4 * round_number)
        count = (samples.BATCH - share * len(ends)) // len(peaks)
        centres = self._narrowed(np.nan_to_num(x[peaks], posinf=0, neginf=0))
        return np.concatenate([*edges, samples.around(centres, reach, count, self._random)])

    def _watch_saturation(self) -> int:
        """Look for results past an end of the range, which a few inputs give just as the function levels off.

        A comparison needs no screen, so in float32 every such input can be tried. Returns their number.
        """
        tried, points = 0, self.points
        for end, outward in zip(self.rules.range, (-1, 1), strict=True):
            shortfall = (end - points.exact) * outward / exact.ulp(end, self.dtype)
            levelling = points.x[(shortfall > 1 / 32) & (shortfall < 2) & np.isfinite(points.x)]
            if end == 0 or levelling.size < 2:
                continue
            for x in samples.stretch(levelling[0], levelling[-1], self.dtype):
                output = self._curve.run(x[None], x[None])[0]
                tried += len(x)
                if (beyond := np.flatnonzero((output.astype(np.float64) - end) * outward > 0)).size:
                    kept = beyond[:: -(-beyond.size // _PEAKS)]
                    other = samples.partners(self.case, x[kept], varied=False)
                    self._add(self._curve.screen(x[kept], other, output[kept]))
        return tried

    def _try_second_operands(self) -> int:
        """Keep the results that a second operand makes worse than a 1 does. Returns the number tried."""
        x, other = samples.wide_partners(self.case)
        plain, wide = (
            self._curve.screen(x, second, self._curve.run(x[None], second[None])[0])
            for second in (np.ones_like(x), other)
        )
        # Where the first operand shuts the second out, its NaN or infinity may or may not come through.
        settled = np.isfinite(other) | ((x < 0) if self._curve.has_weight else (plain.exact != 0))
        worse = settled & (wide.ulp > 2 * plain.ulp + 1)
        worse &= wide.ulp > min(self.rules.usual, self.rules.tolerance)
        if worse.any():
            self._batches.append(wide)
            self._add(self._curve.screen(x[worse], other[worse], wide.output[worse]))
        return len(x)

    def _certify_in_each_bin(self) -> None:
        bins = bin_of(self.points.x)
        order = np.lexsort((self.points.ulp + self._random.uniform(0, 0.5, len(bins)), bins))
        is_near_end = bins[order] != np.append(bins[order][_CERTIFIED_IN_A_BIN:], [-1] * _CERTIFIED_IN_A_BIN)
        self.certify(order[is_near_end])

    def _kinks(self) -> Iterator[Finding]:
        """Where the slope jumps, any between its two sides is right. Such points then count as exact."""
        if self.operand != 0:
            return
        points = self.points
        for corner in samples.corners(self.case):
            here = np.flatnonzero(points.x == corner)
            step = 1e-12 * max(abs(corner), 1)
            left, right = (
                self._curve.reference(points.x[here] + side, points.other[here]) for side in (-step, step)
            )
            slope, eps = points.output[here].astype(np.float64), 2.0**-self.rules.form.fraction_bits
            slack = (4 * eps + 1e-9) * np.fmax(np.abs(left), np.abs(right))
            jumps = np.abs(left - right) > 1e-6
            chosen = jumps & (slope >= np.fmin(left, right) - slack) & (slope <= np.fmax(left, right) + slack)
            if chosen.any() and np.abs(left - right).max() < 1e6:  # A pole is no kink.
                first = int(np.argmax(chosen * (2 - np.signbit(points.x[here]))))  # 0 rather than −0.
                example = self.point(int(here[first]))
                text = (
                    f"At the kink {example['where']} the slope is {wording.spelt(slope[first], self.dtype)}, "
                    f"between {left[first]:.6g} on the left and {right[first]:.6g} on the right."
                )
                reproducer = self.reproducer(int(here[first]))
                met = likelihood(points.x, here)
                yield wording.finding("kink", self.side, text, example, reproducer, met, [[corner, corner]])
                here = here[chosen]
                points.exact[here], points.ulp[here], points.certified[here] = slope[chosen], 0, True

    def _findings(self, faults: list[tuple[str, Array, int]]) -> Iterator[Finding]:
        explained = [indices for kind, indices, _ in faults if kind in OF_ANOTHER_EQUATION]
        if explained and self.operand is None and (other := self._other_function(explained)):
            yield other[0]
            faults = list(self.confirmed(other[1]))
        x, name = self.points.x, self.record.operands[0]
        for kind, indices, index in faults:
            spans, remark, met = intervals(x, indices), "", likelihood(x, indices)
            if kind == "lost_tail" and self.fading.size:
                faded = intervals(x, np.union1d(indices, self.fading))
                remark = f"Digits are lost for {wording.spans_text(name, faded, self.dtype)}."
            if kind == "swallowed_nan":
                met = min(met, OUTSIDE_THE_DOMAIN)
            if kind == "inaccurate":
                ordinary = (np.abs(x) > 0.125) & (np.abs(x) < 4)
                remark = wording.precision_remark(self.dtype, self.points.ulp[ordinary])
            place = self._place(indices, spans)
            example, reproducer = self.point(index), self.reproducer(index)
            if _SEEN_ONCE in reproducer:
                remark = f"{remark} The operator did not repeat this result.".strip()
            text = wording.describe(kind, place, example, self.dtype, remark)
            yield wording.finding(kind, self.side, text, example, reproducer, met, spans)

    def _place(self, indices: Array, spans: list[list[float]]) -> str:
        name = self.record.operands[0]
        if len(spans) == 1 and not spans[0][0] < spans[0][1]:
            return ""  # The example says it all.
        numbers = [span for span in spans if span[0] <= span[1]]
        covered = sum(last - first + 1 for first, last in runs(self.points.x, indices))
        if len(indices) >= 0.9 * covered or all(low == high for low, high in numbers):
            return f"for {wording.spans_text(name, spans, self.dtype)}"
        return f"for some {wording.spans_text(name, spans, self.dtype)}".replace(
            f"some any {name}", f"scattered {name} of either sign, up to the largest"
        )

    def _other_function(self, explained: list[Array]) -> tuple[Finding, Array] | None:
        """The finding, and which points it accounts for."""
        points = self.points
        grid = np.unique(np.searchsorted(points.x, np.linspace(-8, 8, 1000)))
        grid = grid[np.isfinite(points.exact[grid])]
        operands = [points.x, points.other][: len(self.record.operands)]
        sampled = [operand[grid] for operand in operands]
        if not (fitted := sibling(self.case, sampled, points.output[grid], points.exact[grid])):
            return None
        affected = np.unique(np.concatenate([*explained, self.fading]))
        spans, met = intervals(points.x, affected), likelihood(points.x, affected)
        finding = self.other_function(fitted.name, self.worst(grid, absolute=True), met, spans)
        return finding, fitted.explains(operands, points.output, self.dtype)
