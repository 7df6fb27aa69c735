"""`ogive compare`."""

from contextlib import closing
from typing import Annotated, Any

import typer

from ogive.cli import options
from ogive.cli.console import Status, complain, progress_bar, say, say_all, terminal_width


def _file_option(*flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, rich_help_panel="Reading a table", show_default=False, **settings)


def compare(
    functions: options.Functions = None,
    backends: options.Backends = None,
    x: Annotated[
        str | None,
        typer.Option("--x", metavar="NUMBERS", help="Such as -1,0.5,nan.", show_default="1,2,3,4,5"),
    ] = None,
    input_file: Annotated[
        str | None, typer.Option("--input", "-i", metavar="FILE", help="A .npy file or a table of numbers.")
    ] = None,
    dtype: options.Dtype = "float32",
    parameters: options.Parameters = None,
    derivative: options.Derivative = 0,
    axis: Annotated[int, typer.Option(metavar="N", help="The axis along which rows run.")] = -1,
    device: options.Device = "cpu",
    mode: options.Mode = None,
    output_format: options.Format = "table",
    timeout: options.Timeout = 120,
    verbose: options.Verbose = False,
    columns: Annotated[
        list[str] | None,
        _file_option(
            "--column", metavar="NAME|N", help="Read only this column, counting from 1; repeatable."
        ),
    ] = None,
    skip_rows: Annotated[
        int | None,
        _file_option("--skip-rows", metavar="N", min=0, help="The number of lines above the data."),
    ] = None,
    index: Annotated[
        bool | None, _file_option("--index/--no-index", help="Whether the first column is an index.")
    ] = None,
    decimal: Annotated[
        str | None,
        options.choice_option(
            "--decimal", (".", ","), "The decimal mark.", rich_help_panel="Reading a table"
        ),
    ] = None,
    encoding: Annotated[str | None, _file_option("--encoding", metavar="NAME", help="If not UTF-8.")] = None,
) -> None:
    """Compare each backend's output with the exact equation.

    With no FUNCTION: tanh, sigmoid, softplus, softsign and softmax.
    """
    from ogive.lab.compare import DEFAULT_X, Job
    from ogive.lab.compare_report import report
    from ogive.lab.hosts import no_framework_hint
    from ogive.lab.inputs import read_input
    from ogive.lab.numbers import parse_numbers, parse_parameters
    from ogive.lab.text_table import HINT_OPTIONS, Hints

    hints = Hints(tuple(columns or ()), skip_rows, index, decimal, encoding)
    if x is not None and input_file is not None:
        raise ValueError("--x and --input both give the inputs; use one of them")
    if input_file is None and hints != Hints():
        raise ValueError(f"{HINT_OPTIONS} describe a file; name it with --input")
    read = None if input_file is None else read_input(input_file, hints)
    values = read.values if read else DEFAULT_X if x is None else parse_numbers(x, "--x")
    job = Job(functions or (), values, backends, dtype, parse_parameters(parameters or ()), derivative, axis)

    with progress_bar() as progress:
        comparisons = job.run(device=device, mode=mode, timeout=timeout, verbose=verbose, progress=progress)
        with closing(comparisons):
            say_all(report(job, comparisons, output_format, terminal_width()))

    remarks = [read.note if read else "", "" if backends else no_framework_hint(job.hosts)]
    failures = job.failures()
    if output_format == "table":
        say(*(f"\n{remark}" for remark in remarks if remark and job.info))
        reasons: list[object] = [*failures]
    else:
        # These formats are kept or parsed, so standard output holds the results alone.
        reasons = [*filter(None, remarks), *job.gaps]
    for reason in reasons:
        complain(reason)
    if failures:
        raise typer.Exit(Status.BACKEND)
