"""The `ogive` command: options in, one call to `ogive.lab`, output out."""

import io
import re
import sys
from collections.abc import Sequence

from ogive.cli.console import Status, complain

_NUMBER_LISTS = ("--x", "--range")
_STARTS_AS_NUMBER = re.compile(r"[-+−]?(\.?\d|nan\b|inf\b)", re.IGNORECASE)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Every failure is one line on standard error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run(_join_numbers(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except Exception as error:
        status, reason = _explain(error)
        if status == Status.BUG and sys.flags.dev_mode:
            raise
        complain(reason)
        return status


def _run(arguments: list[str]) -> int:
    from typer.main import get_command

    from ogive.cli.app import app

    return get_command(app).main(arguments, prog_name="ogive", standalone_mode=False) or Status.OK


def _join_numbers(arguments: Sequence[str]) -> list[str]:
    """Read `--range -3 3` as `--range -3,3`: an option takes one word, and no function's name is a number."""
    joined: list[str] = []
    for argument in arguments:
        if len(joined) >= 2 and joined[-2] in _NUMBER_LISTS and _STARTS_AS_NUMBER.match(argument):
            joined[-1] = f"{joined[-1].removesuffix(',')},{argument}"
        else:
            joined.append(argument)
    return joined


def _explain(error: Exception) -> tuple[Status, str]:
    from typer import TyperException

    if isinstance(error, TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "ogive"
        return Status.USAGE, f"{error.format_message()} (see `{command} --help`)"
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return Status.USAGE, f"{error.filename!r}: {reason}" if error.filename else reason
    if isinstance(error, ValueError):
        return Status.USAGE, str(error)
    if isinstance(error, MemoryError):
        return Status.USAGE, "out of memory; try a smaller input"

    from ogive.lab.hosts import BackendError

    if isinstance(error, BackendError):
        return Status.BACKEND, str(error)
    return Status.BUG, f"a fault in ogive: {error!r}; `python -X dev -m ogive ...` shows where"
