"""Whether an elementwise result depends on its position, or on the array's length or layout."""

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from ogive.backends import Unsupported
from ogive.lab.audit import samples, wording
from ogive.lab.audit.curve import Curve
from ogive.lab.audit.extent import likelihood
from ogive.lab.audit.points import Points, same
from ogive.lab.audit.records import Finding, Point, Side
from ogive.lab.audit.reproducers import Shot
from ogive.lab.audit.samples import ODD
from ogive.lab.numbers import Array

# The share of a model's elements that are in an array's remainder, a short array or a view.
UNUSUAL: Final = 0.01


class _Trial(NamedTuple):
    """Calls on arrays of one shape and layout: one for each probe, or one on them all in turn."""

    words: str
    shape: tuple[int, ...]
    mixed: bool = True
    layout: str = "contiguous"


class _Seen(NamedTuple):
    """Where in a trial each probe's result is read."""

    trial: _Trial
    places: Array


class Arrangements:
    def __init__(self, curve: Curve, varied: bool) -> None:
        self._curve, self._dtype = curve, curve.case.dtype
        self._side: Side = "values" if curve.operand is None else "gradients"
        self._x = np.sort(samples.probes(curve.case).astype(np.float64)).astype(
            samples.dense(curve.case).dtype
        )
        self._other = samples.partners(curve.case, self._x, varied)
        self._alone, self._copies = _Trial("alone", (1,), False), _Trial(f"among {ODD} copies", (ODD,), False)
        self._mixed = _Trial("among other numbers", (ODD,))
        lengths = samples.BATCH, len(samples.dense(curve.case))
        self._longer = [_Trial(f"among {length:,} numbers", (length,)) for length in lengths]
        shapes = [] if curve.has_weight else [(2, 3, ODD), (2, 3, 2, ODD)]
        self._deeper = [_Trial(f"in an array of shape {shape}", shape) for shape in shapes]
        views = () if curve.has_weight else curve.subject.script.layouts
        self._matrix = _Trial("in a contiguous matrix", (ODD - 3, ODD))
        self._views = [_Trial(f"in a {layout} one", self._matrix.shape, True, layout) for layout in views]
        #: For each trial, a line for each probe with its results in order.
        self._results: dict[_Trial, Array] = {}
        self._refusals: dict[_Trial, str] = {}
        for trial in (
            self._alone,
            self._copies,
            self._mixed,
            *self._longer,
            *self._deeper,
            *[self._matrix] * bool(views),
            *self._views,
        ):
            try:
                self._results[trial] = self._run(trial)
            except Unsupported as refusal:
                self._refusals[trial] = str(refusal)

    def points(self) -> Points:
        """The results in short arrays, where a kernel's scalar code runs."""
        ends = [
            self._results[t][:, end]
            for t in (self._alone, self._copies)
            if t in self._results
            for end in (0, -1)
        ]
        output = np.concatenate([self._x[:0], *ends])
        return self._curve.screen(np.tile(self._x, len(ends)), np.tile(self._other, len(ends)), output)

    def findings(self) -> Iterator[Finding]:
        position = [(self._copies, self._copies), (self._mixed, self._copies)]
        position += [(trial, trial) for trial in self._longer]
        length = [
            (self._alone, self._copies),
            *((self._mixed, trial) for trial in self._longer + self._deeper),
        ]
        layout = [(self._matrix, view) for view in self._views]
        # An array of one is all remainder, so what depends on position would seem to depend on length too.
        along = self._first("position_dependent", position) or self._first("length_dependent", length)
        yield from filter(None, [along, self._first("layout_dependent", layout), self._refused()])

    def _run(self, trial: _Trial) -> Array:
        if not trial.mixed:
            x, other = (np.repeat(a[:, None], trial.shape[0], 1) for a in (self._x, self._other))
            return self._curve.run(x, other)
        x, other = (np.resize(a, (1, *trial.shape)) for a in (self._x, self._other))
        output = self._curve.run(x, other, trial.layout).ravel()
        # The last, partial turn through the probes is filled from the one before.
        return np.append(output, output[-ODD:][: -len(output) % ODD]).reshape(-1, ODD).T

    def _first(self, kind: str, pairs: list[tuple[_Trial, _Trial]]) -> Finding | None:
        for first, second in pairs:
            if first in self._results and second in self._results:
                base, results = self._results[first], self._results[second]
                differs = ~same(base if kind == "layout_dependent" else base[:, :1], results)
                if second.mixed:
                    differs.T.flat[np.prod(second.shape) :] = False  # These only fill up the last turn.
                if differs.any():
                    # The end of an array is a remainder however threads share out the rest.
                    turns = (differs * np.arange(differs.shape[1])).argmax(1)
                    before = _Seen(first, turns * (kind == "layout_dependent"))
                    return self._finding(kind, before, _Seen(second, turns), differs.any(1))
        return None

    def _screened(self, seen: _Seen) -> Points:
        return self._curve.screen(
            self._x, self._other, self._results[seen.trial][np.arange(ODD), seen.places]
        )

    def _finding(self, kind: str, first: _Seen, second: _Seen, differs: Array) -> Finding:
        sides = [self._screened(first), self._screened(second)]
        x, affected = sides[0].x, np.flatnonzero(differs)
        apart = np.nan_to_num(np.abs(sides[0].ulp - sides[1].ulp), posinf=np.inf)
        ordinary = affected[(np.abs(x[affected]) > 1e-4) & np.isfinite(x[affected])]
        candidates = ordinary if ordinary.size else affected
        candidates = candidates[second.places[candidates] >= second.places[candidates].max() - 1]
        probe = int(candidates[apart[candidates].argmax()])
        shots, told = [], []
        for seen, points in zip((first, second), sides, strict=True):
            shot = self._shot(seen.trial, probe, int(seen.places[probe]))
            output = wording.spelt(float(points.output[probe]), self._dtype)
            shots.append(shot._replace(remark=output))
            placed = (
                f" at index {shot.element[-1]}" if len(seen.trial.shape) == 1 < seen.trial.shape[0] else ""
            )
            told.append(f"{output}{placed} {seen.trial.words}")
        example = self._example(sides[1], probe)
        text = f"{wording.OPENINGS[kind]}. At {example['where']} it is {told[0]}, and {told[1]}."
        numbers = x[affected][~np.isnan(x[affected])]
        spans = [[numbers.min(), numbers.max()]] if numbers.size else [[np.nan, np.nan]]
        met = UNUSUAL * likelihood(x, affected)
        return wording.finding(kind, self._side, text, example, self._script(shots), met, spans)

    def _refused(self) -> Finding | None:
        if not self._refusals:
            return None
        trial, reason = next(iter(self._refusals.items()))
        probe = int(np.searchsorted(self._x.astype(np.float64), 1))
        example = self._example(self._curve.screen(self._x, self._other, self._x * np.nan), probe)
        text = f"It refuses a {trial.layout} array of shape {trial.shape}: {reason}"
        script = self._script([self._shot(trial, probe, 0)._replace(remark="not reached")])
        return wording.finding("refused", self._side, text, example, script, UNUSUAL, [[-np.inf, np.inf]])

    def _example(self, points: Points, probe: int) -> Point:
        points.certify(np.array([probe]), self._curve.truth(self._x[[probe]], self._other[[probe]]))
        return points.point(probe, *self._curve.locate(self._x[probe], self._other[probe]))

    def _shot(self, trial: _Trial, probe: int, turn: int) -> Shot:
        chosen = slice(None) if trial.mixed else slice(probe, probe + 1)
        index = np.unravel_index(turn * ODD + probe if trial.mixed else turn, trial.shape)
        shot = self._curve.shot(self._x[chosen], self._other[chosen], trial.shape, tuple(map(int, index)))
        return shot._replace(layout=trial.layout)

    def _script(self, shots: list[Shot]) -> str:
        subject = self._curve.subject
        return subject.script.write(subject.spell(-1), self._curve.operand, shots)
