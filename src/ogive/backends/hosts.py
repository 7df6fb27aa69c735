"""Which Python hosts which framework: the meaning of `NAME[=COMMAND]`."""

import importlib.util
import os
import shlex
import sys
from dataclasses import dataclass

from ogive.backends.tables import BACKENDS
from ogive.names import choose


@dataclass(frozen=True)
class Host:
    """A backend, the command that starts its Python, and a label that tells two of them apart."""

    name: str
    command: tuple[str, ...]
    label: str


def installed() -> list[str]:
    """The backends that this Python can import, found without importing them."""
    return [name for name in BACKENDS if importlib.util.find_spec(name) is not None]


def parse_host(text: str) -> Host:
    """Read `NAME` (hosted by this Python) or `NAME=COMMAND`."""
    given, has_command, command = (part.strip() for part in text.partition("="))
    name = choose("backend", given, BACKENDS)
    if not has_command:
        return Host(name, (sys.executable,), name)
    try:
        # A Windows path's backslashes are not escapes.
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise ValueError(f"cannot read the command in {text!r}: {str(error).lower()}") from None
    if not words:
        raise ValueError(f"no command after '=' in {text!r}; write {name} or {name}=/path/to/python")
    # Shells leave the ~ in NAME=~/env/bin/python alone.
    return Host(name, (os.path.expanduser(words[0]), *words[1:]), f"{name}={command}")
