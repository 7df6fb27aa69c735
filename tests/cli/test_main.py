"""What every command shares: usage errors, the console and signals."""

import os
import platform
import signal
import subprocess
import sys
from importlib import metadata

import pytest

OGIVE = [sys.executable, "-m", "ogive"]


def test_version(run):
    assert run("--version") == (0, f"ogive {metadata.version('ogive')}\n", "")


def test_no_command_prints_the_help(run):
    result = run()
    assert result.status == 0
    assert all(command in result.out for command in ("compare", "plot", "list", "show"))


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("comapre", "'compare'"),
        ("compare --backnd torch", "--backend"),
        ("compare sigmod", "did you mean 'sigmoid'"),
        ("compare --backend mindspor", "did you mean 'mindspore'"),
        ("compare --dtype float23", "did you mean 'float32'"),
        ("compare --device gpus", "did you mean 'gpu'"),
        ("compare --device cuda", "choose from cpu, gpu, ascend"),
        ("compare --mode grpah", "did you mean 'graph'"),
        ("compare --format jsn", "did you mean 'json'"),
        ("compare --param bta=2", "did you mean 'beta'"),
        ("compare tanh --param beta=2", "no parameter 'beta'"),
        ("compare --param beta=0", "beta must be"),
        ("compare --param beta=1,5", "beta takes one number"),
        ("compare prelu --param weight=1,2", "one for each of the 5"),
        ("compare --x 1,two", "'two' is not a number"),
        ("compare --x 1,5 --x=2", "--x is given twice"),
        ("compare -i a.csv --input b.csv", "--input is given twice"),
        ("plot tanh -o a.png -o b.png", "--output is given twice"),
        ("compare --x", "requires an argument"),
        ("compare --x 1e6 --dtype float16 --format json", "too large for float16"),
        ("compare --x 1 --input x.csv", "use one"),
        ("compare --input missing.csv", "missing.csv"),
        ("compare --column 2", "--input"),
        ("compare --axis 1", "no axis 1"),
        ("compare --derivative 3", "1 or 2"),
        ("compare softmax --derivative 1", "matrix"),
        ("compare --timeout nan --format json", "timeout"),
        ("plot tanh", "--output"),
        ("plot -o a.png", "--all"),
        ("plot tanh --all -o a.png", "--all alone"),
        ("plot tanh -o a.pgn", "did you mean '.png'"),
        ("plot tanh -o missing/a.png", "no folder 'missing'"),
        ("plot tanh -o a.png --range 3,-3", "the lower first"),
        ("plot tanh -o a.png --range -inf,0", "two numbers"),
        ("plot logit -o a.png --range 2,3", "defined from 0 to 1"),
        ("show", "FUNCTION"),
        ("show gleu", "did you mean"),
    ],
)
def test_a_usage_error_is_one_line_and_nothing_else_happens(command, advice, run, tmp_path):
    result = run(*command.split())
    assert (result.status, result.out) == (2, "")
    (line,) = result.err.splitlines()
    assert advice in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "variable"),
    [
        ("compare", "OGIVE_NUM_THREADS"),
        ("support", "OGIVE_NUM_THREADS"),
        ("bench", "OGIVE_NUM_THREADS"),
        *[("compare", "OGIVE_CPU")] * (platform.machine() in ("x86_64", "AMD64")),
    ],
)
def test_a_wrong_environment_variable_is_a_usage_error(command, variable):
    environment = os.environ | {variable: "zz"}
    result = subprocess.run([*OGIVE, command, "tanh"], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert variable in line


def test_output_is_utf8_whatever_the_console_claims():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run([*OGIVE, "show", "gelu"], env=environment, capture_output=True, check=True)
    assert "Φ" in result.stdout.decode("utf-8")


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*OGIVE, "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_ends_the_command_and_its_worker_quietly():
    silent = "import os, sys, time; print(os.getpid(), file=sys.stderr, flush=True); time.sleep(60)"
    command = [*OGIVE, "compare", "--verbose", "--backend", f"torch='{sys.executable}' -c '{silent}'"]

    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        worker = int(process.stderr.readline())
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b""
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
