"""What the commands print, and the statuses with which they exit."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum


class Status(IntEnum):
    OK = 0
    BREACH = 1  # A limit that the user set was passed.
    USAGE = 2  # A wrong name, number, file or option.
    BACKEND = 3  # A missing framework or device, or a worker that died or hung.
    BUG = 70
    INTERRUPTED = 130


def say(*lines: str) -> None:
    """Print results on standard output."""
    say_all(lines)


def say_all(lines: Iterable[str]) -> None:
    """Print results as they are made."""
    sys.stdout.writelines(f"{line}\n" for line in lines)
    # A closed pipe must surface here, where Typer ends the command quietly, and not at interpreter exit.
    sys.stdout.flush()


def complain(reason: object) -> None:
    """Print a reason as one line on standard error."""
    lines = (line.strip() for line in str(reason).splitlines())
    print("ogive:", " ".join(lines), file=sys.stderr, flush=True)


def terminal_width() -> int | None:
    """The columns available, or None when the output goes to a file or a pipe."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield `report(description, done, total)`. A terminal shows a bar for as long as done < total."""
    if not sys.stderr.isatty():
        yield lambda description, done, total: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task("")

    def report(description: str, done: int, total: int) -> None:
        if done < total:
            if not bar.live.is_started:
                bar.reset(task)
            bar.update(task, description=escape(description), completed=done, total=total)
            bar.start()
        elif bar.live.is_started:
            bar.stop()

    try:
        yield report
    finally:
        report("", 0, 0)
