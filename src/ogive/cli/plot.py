"""`ogive plot`."""

from typing import Annotated, Any

import typer

from ogive.cli import options


def plot(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    functions: options.Functions = None,
    everything: Annotated[bool, typer.Option("--all", help="Draw a gallery of the whole catalogue.")] = False,
    x_range: Annotated[
        str | None, typer.Option("--range", metavar="LOW,HIGH", help="The ends of x.", show_default="-6,6")
    ] = None,
    derivative: options.Derivative = 0,
    parameters: options.Parameters = None,
) -> None:
    """Draw functions, or their derivatives, on axes that cross at the origin."""
    if everything == bool(functions):
        raise ValueError(
            "name the functions to draw, as in `ogive plot tanh -o tanh.png`, or give --all alone"
        )

    from ogive.lab import plot as drawing
    from ogive.lab.numbers import parse_numbers, parse_parameters

    settings: dict[str, Any] = {
        "output": output,
        "range": None if x_range is None else parse_numbers(x_range, "--range"),
        "derivative": derivative,
        "parameters": parse_parameters(parameters or []),
    }
    if everything:
        drawing.gallery(**settings)
    else:
        drawing.plot(functions, **settings)
