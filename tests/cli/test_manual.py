"""The examples in docs/commands.md run, and print what the page shows."""

import re
import shlex
from pathlib import Path

import pytest

from ogive.lab import hosts

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^\$ ogive (.*)\n((?:.*\n)*?)(?=\$|```)", PAGE, re.MULTILINE)
PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_no_example_is_missed():
    assert (len(COMMANDS), len(PROGRAMS)) == (PAGE.count("$ ogive"), PAGE.count("```python"))


@pytest.mark.parametrize(("command", "shown"), COMMANDS, ids=[command for command, _ in COMMANDS])
def test_command(command, shown, run, monkeypatch):
    monkeypatch.setattr(hosts, "installed", list)
    result = run(*shlex.split(command))
    assert (result.status, result.err) == (0, "")
    assert " ".join(result.out.split()).startswith(" ".join(shown.split()))


@pytest.mark.parametrize("program", PROGRAMS, ids=range(len(PROGRAMS)))
def test_program(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(program, {})
