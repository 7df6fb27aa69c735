"""Options that several commands share. A wrong value raises ValueError, which `main` turns into exit 2."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from ogive.devices import DEVICES, MODES
from ogive.lab.formats import FORMATS
from ogive.names import choose


def choice_option(flag: str, choices: Sequence[str], help: str, **settings: Any) -> Any:
    """Declare an option whose value (or, when repeatable, each value) is one of `choices`."""
    kind = flag.removeprefix("--")

    def check(given: Any) -> Any:
        if isinstance(given, str):
            return choose(kind, given, choices)
        return given and [choose(kind, item, choices) for item in given]

    return typer.Option(flag, metavar="|".join(choices), help=help, callback=check, **settings)


def repeatable(flag: str, metavar: str, help: str, default: str | bool) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help}; repeatable.", show_default=default)


Functions = Annotated[
    list[str] | None,
    typer.Argument(metavar="FUNCTION", help="Names from `ogive list`.", show_default=False),
]
Backends = Annotated[
    list[str] | None,
    typer.Option(
        "--backend",
        "-b",
        metavar="NAME[=COMMAND]",
        help="A framework to run; repeatable. COMMAND starts the Python that has it, such as "
        "'ssh HOST python'.",
        show_default="ogive and every installed framework",
    ),
]
Device = Annotated[str, choice_option("--device", DEVICES, "Where the operators run.")]
Mode = Annotated[
    str | None,
    choice_option("--mode", MODES, "Compiled or operator by operator.", show_default="graph for MindSpore"),
]
Dtype = Annotated[
    str,
    typer.Option("--dtype", metavar="DTYPE", help="float16, bfloat16, float32 or float64."),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=NUMBER", help="A parameter, such as beta=2; repeatable."),
]
Derivative = Annotated[
    int,
    typer.Option("--derivative", metavar="1|2", help="The first or second derivative.", show_default=False),
]
Format = Annotated[str, choice_option("--format", FORMATS, "How to print the results.")]
Timeout = Annotated[
    float,
    typer.Option("--timeout", metavar="SECONDS", help="How long to wait for one answer from a framework."),
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show the frameworks' own logs.")]
