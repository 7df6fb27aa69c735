import os
import subprocess
import sys

import pytest

from ogive.backends import Host, parse_host


def test_a_bare_name_is_hosted_by_this_python():
    assert parse_host("MindSpore") == Host("mindspore", (sys.executable,), "mindspore")


def test_a_command_is_split_into_words_and_nothing_in_it_is_run():
    host = parse_host("torch=env A=$(B) '/my envs/python';")
    assert host.command == ("env", "A=$(B)", "/my envs/python;")
    assert host.label == "torch=env A=$(B) '/my envs/python';"


def test_a_leading_tilde_is_the_home_directory():
    assert parse_host("jax=~/env/python").command == (os.path.expanduser("~/env/python"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pytorch", "no backend 'pytorch'; did you mean 'torch'"),
        ("=python", "no backend ''; choose from ogive, mindspore"),
        ("torch= ", "no command after '='"),
        ("torch='python", "no closing quotation"),
    ],
)
def test_a_slip_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse_host(text)


def test_installed_frameworks_are_found_without_being_imported():
    code = "import sys, ogive.backends as b; print(*set(b.installed()) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["ogive"]
