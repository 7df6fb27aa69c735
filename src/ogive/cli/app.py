"""The commands. Each imports its heavy libraries only when it runs."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ogive.cli.audit import audit
from ogive.cli.bench import bench
from ogive.cli.catalogue import list_functions, show
from ogive.cli.compare import compare
from ogive.cli.console import say
from ogive.cli.plot import plot
from ogive.cli.support import support


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise ValueError(f"{option.opts[0]} is given twice; give it once")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Activation functions, fast and right: plot them, and hold any framework's to the exact equation.",
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode="markdown",
)
for command in (compare, support, audit, plot, list_functions, show, bench):
    app.command(command.__name__.removesuffix("_functions"), cls=_Command)(command)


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
