"""`ogive bench`."""

import sys
from typing import Annotated

import typer

from ogive.cli import options
from ogive.cli.console import Status, complain, progress_bar, say_all
from ogive.cli.options import repeatable


def bench(
    functions: options.Functions = None,
    everything: Annotated[bool, typer.Option("--all", help="Time the whole catalogue.")] = False,
    dtypes: Annotated[
        list[str] | None, repeatable("--dtype", "DTYPE", "float16, bfloat16, float32 or float64", "float32")
    ] = None,
    passes: Annotated[
        list[str] | None, repeatable("--pass", "PASS", "forward, or backward for the vjp", "forward")
    ] = None,
    sizes: Annotated[
        list[str] | None, repeatable("--size", "N", "Elements, with k for 1024", "5, 4k, 64k, 1M, 16M")
    ] = None,
    shapes: Annotated[
        list[str] | None, repeatable("--shape", "NxN", "Such as 100000x10", "a size, in rows of about 1k")
    ] = None,
    axis: Annotated[int, typer.Option(metavar="N", help="The axis along which rows run.")] = -1,
    layouts: Annotated[
        list[str] | None, repeatable("--layout", "LAYOUT", "contiguous, strided or transposed", "contiguous")
    ] = None,
    inputs: Annotated[
        list[str] | None, repeatable("--inputs", "KIND", "normal, tails, or masked for rows", "normal")
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option(
            "--backend",
            "-b",
            metavar="NAME[=COMMAND]",
            help="NAMEs choose the peers; NAME=COMMAND adds one from another Python. Repeatable.",
            show_default="the installed peers",
        ),
    ] = None,
    compiled: Annotated[
        bool, typer.Option("--compile", help="Add torch.compile as a peer for gated functions.")
    ] = False,
    threads: Annotated[
        int | None,
        typer.Option(metavar="N", help="For every contender.", show_default="as many as ogive uses"),
    ] = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The time to spend timing a cell.")] = 0.15,
    startup: Annotated[bool, typer.Option(help="Also time Python's start to a first result.")] = True,
    output_format: options.Format = "table",
    timeout: options.Timeout = 120,
    verbose: options.Verbose = False,
) -> None:
    """Time ogive beside the fastest of PyTorch, JAX, ONNX Runtime, NumPy/SciPy and MindSpore.

    With no FUNCTION: tanh, sigmoid, softplus, softsign and softmax.
    """
    from ogive.lab.bench.contenders import choose_contenders
    from ogive.lab.bench.grid import make_grid
    from ogive.lab.bench.race import Race
    from ogive.lab.bench.report import report
    from ogive.lab.bench.startup import time_startup
    from ogive.lab.hosts import BackendError, no_framework_hint

    cells = make_grid(
        functions or (),
        everything=everything,
        dtypes=dtypes or (),
        passes=passes or (),
        sizes=sizes or (),
        shapes=shapes or (),
        axis=axis,
        layouts=layouts or (),
        inputs=inputs or (),
    )
    contenders = choose_contenders(backends or (), compiled)
    race = Race(contenders, threads, budget, timeout, verbose)
    if not backends and (hint := no_framework_hint(who.host for who in contenders)):
        complain(hint)

    status, start_times = Status.OK, None
    try:
        with progress_bar() as bar:
            race.run(cells, bar if sys.stderr.isatty() else _log_progress)
        start_times = time_startup() if startup else None
    except BackendError as error:
        race.failures.append(str(error))
    except KeyboardInterrupt:
        status = Status.INTERRUPTED  # The finished cells are still worth having.
    say_all(report(race, start_times, output_format))
    for failure in race.failures:
        complain(failure)
    raise typer.Exit(status or (Status.BACKEND if race.failures else Status.OK))


def _log_progress(description: str, done: int, total: int) -> None:
    """A long run is often sent to a file, where a bar would show nothing."""
    print(f"[{done}/{total}] {description}", file=sys.stderr, flush=True)
