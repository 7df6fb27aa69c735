"""`ogive support`."""

from typing import Annotated

import typer

from ogive.cli import options
from ogive.cli.console import Status, complain, progress_bar, say_all, terminal_width
from ogive.devices import DEVICES, MODES


def support(
    functions: options.Functions = None,
    everything: Annotated[bool, typer.Option("--all", help="Try the whole catalogue.")] = False,
    backends: options.Backends = None,
    devices: Annotated[
        list[str] | None,
        options.choice_option("--device", DEVICES, "Repeatable.", show_default="all three"),
    ] = None,
    modes: Annotated[
        list[str] | None,
        options.choice_option("--mode", MODES, "Repeatable.", show_default="each that a backend has"),
    ] = None,
    dtypes: Annotated[
        list[str] | None,
        options.repeatable("--dtype", "DTYPE", "float16, bfloat16, float32 or float64", "all four"),
    ] = None,
    output_format: options.Format = "table",
    timeout: options.Timeout = 120,
    verbose: options.Verbose = False,
) -> None:
    """Run each entry point on each device, dtype and mode, forward and backward, to see what works.

    With no FUNCTION: tanh, sigmoid, softplus, softsign and softmax.
    """
    from ogive.lab.hosts import no_framework_hint
    from ogive.lab.support import Survey
    from ogive.lab.support_report import report

    survey = Survey(functions or (), everything, backends, devices or (), dtypes or (), modes or ())
    status = Status.OK
    try:
        with progress_bar() as progress:
            survey.run(timeout, verbose, progress)
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    say_all(report(survey, output_format, terminal_width()))
    if not backends and (hint := no_framework_hint(survey.hosts)):
        complain(hint)
    failures = survey.failures()
    for failure in failures:
        complain(failure)
    raise typer.Exit(status or (Status.BACKEND if failures else Status.OK))
