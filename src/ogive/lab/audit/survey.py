"""What the audits of curves and of rows share: choosing points, certifying them, and reporting them."""

import abc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Final

import numpy as np

from ogive.lab.audit import wording
from ogive.lab.audit.extent import BINS, worst_in_bins
from ogive.lab.audit.points import Points, Rules
from ogive.lab.audit.records import Finding, Point, Side
from ogive.lab.audit.reproducers import Shot
from ogive.lab.audit.subjects import Subject
from ogive.lab.numbers import Array

# These are shown at their worst, and the rest at the input that a model is likeliest to meet.
_SHOWN_AT_WORST: Final = ("inaccurate", "inaccurate_subnormals")
#: What is only to be expected of an operator that computes another function.
OF_ANOTHER_EQUATION: Final = (*_SHOWN_AT_WORST, "lost_tail", "out_of_range", "wrong_limit")


@dataclass
class Tally:
    """What has been found so far of an operator's values, or of its gradients."""

    inputs: int = 0
    exhaustive: bool = False
    worst: dict[str, Point] = field(default_factory=dict)
    rows: dict[str, Point] = field(default_factory=dict)
    profile: Array = field(default_factory=lambda: np.full(len(BINS) - 1, -1.0))
    findings: list[Finding] = field(default_factory=list)


def keep_worse(worst: dict[str, Point], name: str, point: Point) -> None:
    worst[name] = max(
        worst.get(name, point), point, key=itemgetter("absolute" if name == "absolute" else "ulp")
    )


def _unexplained(faults: dict[str, Array], explained: Array) -> dict[str, Array]:
    left = {
        kind: indices[~explained[indices]] if kind in (*OF_ANOTHER_EQUATION, "fading_tail") else indices
        for kind, indices in faults.items()
    }
    # The tail that these seemed to belong to may be the other equation's own.
    none = np.zeros(0, int)
    left["inaccurate"] = np.union1d(left.get("inaccurate", none), left.pop("fading_tail", none))
    return {kind: indices for kind, indices in left.items() if indices.size}


class Survey(abc.ABC):
    """Points that were measured in one way."""

    points: Points
    #: The points that have lost some digits on the way to a lost tail, once `confirmed` has run.
    fading: Array
    #: How many of the screen's best candidates are certified for each choice.
    candidates = 1

    def __init__(self, subject: Subject, rules: Rules, operand: int | None, axis: int = -1) -> None:
        self.subject, self.rules, self.operand, self.axis = subject, rules, operand, axis
        self.case, self.record, self.dtype = subject.case, subject.case.record, subject.case.dtype
        self.side: Side = "values" if operand is None else "gradients"

    @abc.abstractmethod
    def certify(self, indices: Array) -> None:
        """Replace the screen's figures by the equation's, for these points at least."""

    @abc.abstractmethod
    def locate(self, index: int) -> tuple[Any, str]:
        """A point's input, for the report and in words."""

    @abc.abstractmethod
    def along(self) -> Array:
        """Each point's place on the axis of the profile."""

    @abc.abstractmethod
    def shot(self, index: int) -> Shot:
        """A call that gives this point's output."""

    def point(self, index: int) -> Point:
        self.certify(np.array([index]))
        return self.points.point(index, *self.locate(index))

    def worst(self, indices: Array, absolute: bool = False) -> int:
        """The certified point with the largest error among these, and of equals the nearest to the origin."""

        def scores() -> Array:
            return self.points.absolute(indices) if absolute else self.points.ulp[indices]

        screened = scores()
        count = min(self.candidates, len(indices))
        tied = indices[screened == screened.max()]
        best = indices[np.argpartition(screened, -count)[-count:]] if count > 1 else tied[:0]
        self.certify(np.append(best, self.likeliest(tied)))
        certain = np.where(self.points.certified[indices], scores(), -1)
        return self.likeliest(indices[certain == certain.max()])

    def likeliest(self, indices: Array) -> int:
        along = np.nan_to_num(self.along()[indices], nan=np.inf)
        nearest = np.abs(along) == np.abs(along).min()
        return int(indices[nearest][along[nearest].argmax()])

    def example(self, kind: str, indices: Array) -> int:
        if kind == "out_of_range":
            output, (low, high) = self.points.output[indices].astype(np.float64), self.rules.range
            excess = np.fmax(low - output, output - high)
            return self.likeliest(indices[excess == excess.max()])
        return self.worst(indices) if kind in _SHOWN_AT_WORST else self.likeliest(indices)

    def tally(self, tally: Tally, groups: dict[str, Array]) -> dict[str, Point]:
        """Add the worst of each group and the profile. Returns this survey's own worst."""
        groups = {**groups, "absolute": groups["normal"] | groups["subnormal"]}
        found = {
            name: self.point(self.worst(np.flatnonzero(members), name == "absolute"))
            for name, members in groups.items()
            if members.any()
        }
        for name, point in found.items():
            keep_worse(tally.worst, name, point)
        shown = groups["normal"] & (self.points.certified | (not self.rules.doubt))
        tally.profile = np.maximum(tally.profile, worst_in_bins(self.along()[shown], self.points.ulp[shown]))
        return found

    def confirmed(self, explained: Array | None = None) -> Iterator[tuple[str, Array, int]]:
        """Each kind of fault with its points and an example, once the equation has borne the screen out.

        `explained` marks the points that are right by another equation.
        """
        certified = -1
        while certified < np.count_nonzero(self.points.certified):
            certified = int(np.count_nonzero(self.points.certified))
            faults = self.rules.faults(self.points)
            if explained is not None:
                faults = _unexplained(faults, explained)
            examples = {kind: self.example(kind, faults[kind]) for kind in faults if kind != "fading_tail"}
            self.certify(np.array(list(examples.values()), int))
        self.fading = faults.get("fading_tail", np.zeros(0, int))
        return ((kind, faults[kind], example) for kind, example in examples.items())

    def reproducer(self, index: int, before: Iterable[Shot] = (), dtype: bool = False) -> str:
        shot = self.shot(index)
        shot = shot._replace(remark=wording.outcome(self.point(index), self.dtype) + shot.remark)
        return self.subject.script.write(self.subject.spell(self.axis), self.operand, [*before, shot], dtype)

    def changed_dtype(self, returned: str, index: int) -> list[Finding]:
        if returned == self.dtype:
            return []
        text = (
            f"The dtype changes: {self.dtype} comes back as {returned}. Errors are measured in {self.dtype}."
        )
        reproducer = self.reproducer(index, dtype=True)
        return [
            wording.finding(
                "changed_dtype", self.side, text, self.point(index), reproducer, 1, [[-np.inf, np.inf]]
            )
        ]

    def other_function(self, fitted: str, index: int, likelihood: float, spans: list[list[float]]) -> Finding:
        example = self.point(index)
        shown = wording.example_text(example, self.dtype)
        text = f"It fits {fitted}, and not the {self.record.name} asked for. {shown}"
        return wording.finding(
            "other_function", self.side, text, example, self.reproducer(index), likelihood, spans
        )
