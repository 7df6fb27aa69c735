"""The examples in docs/commands.md run and print what the page shows, and the README's commands run."""

import re
import shlex
from pathlib import Path

import pytest

from ogive.lab import hosts
from ogive.lab.bench import contenders

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGE = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^\$ ogive (.*)\n((?:.*\n)*?)(?=\$|```)", PAGE, re.MULTILINE)
PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
README_COMMANDS = re.findall(r"^ogive (\w.*?) *(?:#.*)?$", "".join(README.split("```")[1::2]), re.MULTILINE)
MARKS = {"mindspore": pytest.mark.mindspore, "torch": pytest.mark.frameworks}
# Added to the commands that would otherwise take long.
SHORTER = {"bench": ["--size", "5", "--budget", "0.001", "--no-startup"]}


def test_no_example_is_missed():
    assert (len(COMMANDS), len(PROGRAMS)) == (PAGE.count("$ ogive"), PAGE.count("```python"))
    assert README_COMMANDS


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


@pytest.mark.parametrize(
    "command",
    [pytest.param(line, marks=[MARKS[name] for name in MARKS if name in line]) for line in README_COMMANDS],
)
def test_readme_command(command, run, monkeypatch, tmp_path):
    monkeypatch.setattr(contenders, "installed", lambda: ["ogive"])
    words = shlex.split(command)
    result = run(*words, *SHORTER.get(words[0], ()))
    lacks_device = "--device" in words and "not available here" in result.out
    assert result.status == (3 if lacks_device else 0), result.err
    written = [word for word in words if word.endswith((".png", ".html"))]
    assert [path.name for path in tmp_path.iterdir()] == written
    assert result.out or written
