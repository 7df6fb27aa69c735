"""Pass or fail: what `--max-ulp`, `--kernel` and `assert_accurate` ask of a result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Final

from ogive.lab.audit import wording
from ogive.lab.audit.job import plan
from ogive.lab.audit.operators import audit_operator
from ogive.lab.audit.records import FINDING_KINDS, SIDES, STATUS_WORDS, Finding, Report, Result
from ogive.lab.audit.subjects import Local
from ogive.lab.audit.summary import operator_name
from ogive.names import choose

# A framework flushes subnormals by convention. The author of a kernel has to say that it is meant.
ALARMING: Final = (*FINDING_KINDS, "flushed_subnormals")
KERNEL_MAX_ULP: Final = 2.0


def allowed_kinds(allow: Iterable[str] | str) -> list[str]:
    return [
        choose("kind of finding", kind.replace(" ", "_"), ALARMING)
        for kind in ([allow] if isinstance(allow, str) else allow)
    ]


def alarms(result: Result, allowed: Iterable[str] = ()) -> list[Finding]:
    """The findings that fail a kernel. Every breach of its limit on ULP is part of one."""
    failing = set(ALARMING) - set(allowed)
    return [each for each in result["findings"] + result["conventions"] if each["kind"] in failing]


def worst_text(result: Result) -> str:
    worst = result["values"]["normal"]
    if worst is None:
        return "No exact result is a normal number."
    example = wording.example_text(worst, result["dtype"])
    return f"The worst error is {wording.ulp_words(worst['ulp'])} ULP. {example}"


def ulp_breaches(report: Report, max_ulp: float | None) -> list[str]:
    return [
        f"{operator_name(result)} exceeds --max-ulp {max_ulp:g}. {worst_text(result)}"
        for result in report["results"]
        if max_ulp is not None and (result["max_ulp"] or 0) > max_ulp
    ]


def kernel_breaches(report: Report, allowed: Iterable[str]) -> list[str]:
    reasons = []
    for result in report["results"]:
        if kinds := dict.fromkeys(each["kind"] for each in alarms(result, allowed)):
            accept = " ".join(f"--allow {kind}" for kind in kinds)
            reasons.append(
                f"{operator_name(result)} fails. {worst_text(result)} To accept its findings: {accept}"
            )
    return reasons


def failures(report: Report, gated: bool) -> list[str]:
    """Why results are missing. An unsupported operator is a result, but a limit must not pass on nothing."""
    reasons = []
    for result in report["results"]:
        for side in SIDES:
            measured = result[side]
            if measured and measured["status"] == "unavailable":
                reasons.append(f"{result['label']}: {measured['reason']}")
            elif measured and measured["status"] == "crashed":
                reasons.append(f"{operator_name(result)} crashed in its {side}: {measured['reason']}")
    if gated and not reasons and all(result["status"] != "ran" for result in report["results"]):
        reasons += [
            f"{operator_name(result)} did not run: {result['reason']}" for result in report["results"][:1]
        ]
    return list(dict.fromkeys(reasons))


def check_kernel(
    kernel: Callable[..., Any],
    function: Any,
    dtype: Any,
    max_ulp: Any,
    exhaustive: bool,
    allow: Iterable[str] | str,
    parameters: Mapping[str, Any],
) -> Result:
    if not callable(kernel):
        raise TypeError(f"the kernel comes first and must be callable, not {kernel!r}")
    if isinstance(max_ulp, bool) or not isinstance(max_ulp, Real):
        raise ValueError(f"max_ulp must be a number, not {max_ulp!r}; for no limit, pass math.inf")
    allowed = allowed_kinds(allow)
    (case,), depth = plan([function], [dtype], parameters, exhaustive, float(max_ulp))
    subject, name = Local(case, kernel), getattr(kernel, "__name__", "the kernel")
    identity = {
        "backend": "kernel",
        "label": name,
        "entry": "function",
        "operator": subject.spell(-1).expression,
    }
    result = audit_operator(subject, identity, replace(depth, gradients=False))
    heading = f"{name} as {case.record.name} in {case.dtype}"
    if result["status"] != "ran":
        raise AssertionError(
            f"{heading}: {STATUS_WORDS[result['status']]}; {result['reason']}"
        ) from subject.raised
    if found := alarms(result, allowed):
        kinds = tuple(dict.fromkeys([*allowed, *(each["kind"] for each in found)]))
        lines = [
            f"{heading} fails, with max_ulp={max_ulp:g}. {worst_text(result)}",
            *(f"  {each['kind']}: {each['text']}" for each in found),
            f"To accept these kinds of finding, pass allow={kinds!r}.",
            *["Allowing 'inaccurate' lifts the limit; to keep one, raise max_ulp."]
            * any(each["kind"] == "inaccurate" for each in found),
        ]
        raise AssertionError("\n".join(lines))
    return result
