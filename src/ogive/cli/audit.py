"""`ogive audit`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ogive.cli import options
from ogive.cli.console import Status, complain, progress_bar, say, say_all, terminal_width

if TYPE_CHECKING:
    from ogive.lab.audit.records import Report


def _gate(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="In your CI", show_default=False)


def audit(
    functions: options.Functions = None,
    backends: options.Backends = None,
    dtypes: Annotated[
        list[str] | None,
        typer.Option(
            "--dtype",
            metavar="DTYPE",
            help="float16, bfloat16, float32 or float64; repeatable.",
            show_default="float32",
        ),
    ] = None,
    entries: Annotated[
        list[str] | None,
        typer.Option(
            "--entry",
            metavar="NAME|all",
            help="An entry point, such as nn or mint; repeatable.",
            show_default="the first that has the function",
        ),
    ] = None,
    modes: Annotated[
        list[str] | None,
        options.choice_option(
            "--mode",
            ("graph", "eager"),
            "Compiled or operator by operator; repeatable.",
            show_default="each backend's own",
        ),
    ] = None,
    device: options.Device = "cpu",
    parameters: options.Parameters = None,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Run all 2^32 float32 inputs.")] = False,
    gradients: Annotated[bool, typer.Option(help="Audit gradients as well as values.")] = True,
    output_format: options.Format = "table",
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Also write the JSON report.")
    ] = None,
    html: Annotated[
        str | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")
    ] = None,
    max_ulp: Annotated[float | None, _gate("--max-ulp", "N", "Exit 1 if a value is out by more.")] = None,
    baseline: Annotated[
        str | None, _gate("--baseline", "OLD.json", "Show what changed, and exit 1 on a regression.")
    ] = None,
    kernel: Annotated[
        str | None,
        _gate("--kernel", "MODULE:NAME", "Audit your own NumPy callable, and exit 1 on a finding."),
    ] = None,
    allow: Annotated[
        list[str] | None, _gate("--allow", "KIND", "A kind of finding to accept in --kernel; repeatable.")
    ] = None,
    timeout: options.Timeout = 120,
    verbose: options.Verbose = False,
) -> None:
    """Measure operators' values and gradients against the equation, and say where they are wrong.

    With no FUNCTION: the whole catalogue.
    """
    from ogive.lab.audit import checks
    from ogive.lab.audit.baseline import Baseline, change_lines
    from ogive.lab.audit.job import Audit, plan
    from ogive.lab.audit.summary import summary
    from ogive.lab.files import check_writable
    from ogive.lab.hosts import no_framework_hint
    from ogive.lab.numbers import parse_parameters

    if kernel is not None and len(functions or ()) != 1:
        raise ValueError(
            f"--kernel needs the one function that it computes: ogive audit sigmoid --kernel {kernel}"
        )
    if allow and kernel is None:
        raise ValueError("--allow goes with --kernel; for a framework, accept its findings with --baseline")
    if kernel is not None and max_ulp is None:
        max_ulp = checks.KERNEL_MAX_ULP
    allowed = checks.allowed_kinds(allow or ())
    cases, depth = plan(
        functions or (), dtypes or ["float32"], parse_parameters(parameters or ()), exhaustive, max_ulp
    )
    depth = replace(depth, gradients=gradients)
    job = Audit(cases, depth, backends or (), entries or (), modes or (), device, kernel, timeout, verbose)
    earlier = None if baseline is None else Baseline(baseline)
    if html is not None:
        for flag, other in (("--output", output), ("--baseline", baseline)):
            if other is not None and os.path.realpath(other) == os.path.realpath(html):
                raise ValueError(f"--html and {flag} both name {html!r}; give the page a file of its own")
    for path in (output, html):
        if path is not None:
            check_writable(path)
    if not (backends or kernel) and (hint := no_framework_hint(job.hosts)):
        complain(hint)

    with progress_bar() as progress:
        job.run(progress)
    report = job.report()
    try:
        _write(report, output, html)
    finally:
        say_all(summary(report, output_format, terminal_width()))

    breaches = checks.kernel_breaches(report, allowed) if kernel else checks.ulp_breaches(report, max_ulp)
    failures = checks.failures(report, gated=max_ulp is not None)
    for reason in (*failures, *breaches):
        complain(reason)
    regressed = False
    if earlier is not None:
        shared, changes = earlier.compare(report)
        regressed = any(change.regression for change in changes)
        if output_format == "table":
            say("", *change_lines(shared, changes))
        else:
            # These formats are kept or parsed, so standard output holds the results alone.
            for line in change_lines(shared, changes):
                complain(line)
        if not (shared or job.interrupted):
            raise ValueError(
                f"--baseline {baseline!r} has none of these operators; audit with the options that made it"
            )
    if job.interrupted:
        complain(f"interrupted after {len(job.results)} operators")
        raise typer.Exit(Status.INTERRUPTED)
    raise typer.Exit(Status.BREACH if breaches or regressed else Status.BACKEND if failures else Status.OK)


def _write(report: "Report", output: str | None, html: str | None) -> None:
    from ogive.lab.audit.summary import json_report
    from ogive.lab.files import write_whole
    from ogive.lab.formats import jsonable

    # Interrupted at once, or with nothing available: an earlier file is worth more than an empty one.
    if all(result["status"] == "unavailable" for result in report["results"]):
        return
    if output is not None:
        write_whole(output, "".join(f"{line}\n" for line in json_report(report)).encode())
    if html is not None:
        from ogive.lab.audit.page import render

        write_whole(html, render(jsonable(report)).encode())
