"""The commands. Each imports its heavy libraries only when it runs."""

from typing import Annotated

import typer

from ogive.cli.audit import audit
from ogive.cli.bench import bench
from ogive.cli.catalogue import list_functions, show
from ogive.cli.compare import compare
from ogive.cli.console import say
from ogive.cli.plot import plot
from ogive.cli.support import support

app = typer.Typer(
    help="Activation functions, fast and right: plot them, and hold any framework's to the exact equation.",
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode="markdown",
)
app.command()(compare)
app.command()(support)
app.command()(audit)
app.command()(plot)
app.command("list")(list_functions)
app.command()(show)
app.command()(bench)


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        say(f"ogive {metadata.version('ogive')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
