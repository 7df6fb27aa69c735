"""The records of an audit. They are the JSON report, field for field: see docs/report-format.md."""

from typing import Any, Final, Literal, TypedDict

Status = Literal["ran", "unsupported", "crashed", "unavailable"]
Side = Literal["values", "gradients"]

SIDES: Final[tuple[Side, ...]] = ("values", "gradients")
STATUS_WORDS: Final = {
    "ran": "ran",
    "unsupported": "unsupported",
    "crashed": "crashed",
    "unavailable": "not available here",
}
FINDING_KINDS: Final = {
    "other_function": "computes another function",
    "nan": "NaN from a finite input",
    "infinite": "infinity from a finite input",
    "out_of_range": "out of range",
    "lost_tail": "lost tail",
    "inaccurate": "inaccurate",
    "inaccurate_subnormals": "inaccurate subnormals",
    "swallowed_nan": "swallowed NaN",
    "wrong_limit": "wrong limit",
    "changed_dtype": "changed dtype",
    "position_dependent": "depends on position",
    "length_dependent": "depends on length",
    "layout_dependent": "depends on layout",
    "refused": "refuses some arrays",
}
CONVENTION_KINDS: Final = {
    "kink": "slope at a kink",
    "flushed_subnormals": "flushed subnormals",
    "masked_row": "fully masked row",
    "infinite_entry": "infinite entry in a row",
}
KINDS: Final = FINDING_KINDS | CONVENTION_KINDS


class Point(TypedDict):
    """One result, beside the certified right value."""

    input: Any
    where: str
    output: float
    exact: float
    ulp: float
    absolute: float


class Finding(TypedDict):
    """An error, or a convention."""

    kind: str
    of: Side
    text: str
    intervals: list[list[float]]
    rows: str | None
    likelihood: float
    rank: int
    example: Point
    reproducer: str


class Profile(TypedDict):
    """The worst error in each of the report's bins, or None where no normal result was measured."""

    against: str
    ulp: list[float | None]


class Measurement(TypedDict):
    """An operator's values, or its gradients."""

    status: Status
    reason: str | None
    inputs: int
    exhaustive: bool
    tolerance: float | None
    normal: Point | None
    subnormal: Point | None
    special: Point | None
    absolute: Point | None
    rows: dict[str, Point]
    profile: Profile | None


class Result(TypedDict):
    """One operator: a function at one entry point of one backend, in one mode and dtype."""

    function: str
    backend: str
    label: str
    entry: str | None
    mode: str
    device: str
    dtype: str
    parameters: dict[str, float]
    operator: str | None
    version: str | None
    hardware: str | None
    status: Status
    reason: str | None
    max_ulp: float | None
    worst_input: Any
    findings: list[Finding]
    conventions: list[Finding]
    values: Measurement
    gradients: Measurement | None
    seconds: float


class Report(TypedDict):
    format_version: int
    results: list[Result]
    backends: list[dict[str, str]]
    ogive: str
    interrupted: bool
    bins: list[float]
