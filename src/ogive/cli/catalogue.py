"""`ogive list` and `ogive show`."""

from typing import Annotated

import typer

from ogive.cli.console import say


def list_functions() -> None:
    """List every function with its equation, range, error bound and purpose."""
    from ogive.lab.describe import list_lines

    say(*list_lines())


def show(
    function: Annotated[str, typer.Argument(metavar="FUNCTION", help="A name from `ogive list`.")],
) -> None:
    """Show one function's equation, range, parameters and error bounds, and each framework's spelling."""
    from ogive.lab.describe import show_lines

    say(*show_lines(function))
