import csv
import json

import psutil
import pytest

from ogive.lab.bench.load import two_processors
from ogive.lab.bench.race import Race

QUICK = ("--budget", "0.01", "--no-startup")


def test_ogive_alone_forward_and_backward_with_its_start_time(run):
    options = "--pass forward --pass backward --size 4k --dtype bfloat16 --inputs tails --format json"
    status, out, err = run("bench", "logit", "logsumexp", "-b", "ogive", "--budget", "0.01", *options.split())
    assert status == 0
    report = json.loads(out)
    assert len(report["results"]) == 4
    for record in report["results"]:
        assert record["seconds"] > 0
        assert record["copy_seconds"] > 0
        assert record["ulp"] <= 1
        assert record["peer"] is record["ratio"] is None
    assert report["startup"].keys() == {
        "numpy_seconds",
        "ogive_seconds",
        "softmax_seconds",
        "softmax_vjp_seconds",
    }
    assert "[3/4] logsumexp bfloat16 backward 4x1k tails" in err


@pytest.mark.frameworks
def test_every_peer_runs_and_the_fastest_sets_the_ratio(run):
    options = "--shape 8x16 --axis 0 --layout transposed --pass forward --pass backward --format json"
    status, out, _ = run("bench", "softmax", "glu", *QUICK, *options.split())
    assert status == 0
    for record in json.loads(out)["results"]:
        peers = {
            title: timing["seconds"] for title, timing in record["contenders"].items() if title != "ogive"
        }
        forward_only = {"ONNX Runtime", "SciPy"} if record["pass"] == "forward" else set()
        assert peers.keys() == {"PyTorch", "JAX"} | forward_only
        assert record["ratio"] == min(peers.values()) / record["seconds"]
        assert record["peer_ulp"] > 0


@pytest.mark.mindspore
def test_mindspore_is_a_peer_when_installed(run):
    status, out, _ = run("bench", "tanh", "--size", "5", "--format", "json", *QUICK)
    assert status == 0
    assert json.loads(out)["results"][0]["contenders"]["MindSpore"]["operator"] == "ops.Tanh()(x)"


def test_a_missing_peer_exits_3_after_the_results(run):
    status, out, err = run("bench", "relu", "--size", "5", "-b", "ogive", "-b", "jax=no-such-python", *QUICK)
    assert status == 3
    assert "│ relu" in out
    assert err.splitlines()[-1].startswith("ogive: JAX: cannot run 'no-such-python'")


def test_an_interrupt_keeps_the_finished_cells(run, monkeypatch):
    run_cell = Race._run_cell

    def run_then_interrupt(race, *cell):
        run_cell(race, *cell)
        raise KeyboardInterrupt

    monkeypatch.setattr(Race, "_run_cell", run_then_interrupt)
    status, out, _ = run("bench", "-b", "ogive", "--format", "csv", *QUICK)
    assert status == 130
    assert [(row["function"], row["size"]) for row in csv.DictReader(out.splitlines())] == [("tanh", "5")]


@pytest.mark.parametrize(
    "option",
    [
        "--threads=0",
        "--budget=nan",
        "--timeout=0",
        "--layout=stride",
        "-bpytorch",
        "--interface=keras",
        "--part=row",
        "--shape=vocab",
        "--grid --size=5",
        "--merge=a.json --all",
        "--merge=a.json",
        "--plot=a.gif",
        "--plot=a.png --part=tiny",
        "--output=no/a.json",
    ],
)
def test_a_wrong_option_exits_2_with_one_line(run, option):
    status, out, err = run("bench", *option.split())
    assert (status, out, err.count("\n")) == (2, "", 1)


def interfaces_run(run, *interfaces):
    options = "--size 8 --pass forward --pass backward --threads 1 -b ogive --format json"
    chosen = [f"--interface={interface}" for interface in interfaces]
    status, out, err = run("bench", "sigmoid", "prelu", *QUICK, *options.split(), *chosen)
    assert status == 0, err
    results = json.loads(out)["results"]
    assert len(results) == 4 * len(interfaces)
    for record in results:
        assert record["contenders"]["ogive"]["operator"].startswith(f"ogive.{record['function']}(")
        assert record["ulp"] <= 4
    return results


@pytest.mark.parametrize(
    ("interface", "title"),
    [
        pytest.param("torch", "PyTorch", marks=pytest.mark.frameworks),
        pytest.param("jax", "JAX", marks=pytest.mark.frameworks),
        pytest.param("mindspore", "MindSpore", marks=pytest.mark.mindspore),
    ],
)
def test_a_frameworks_interface_is_set_against_its_own_operator(run, interface, title):
    for record in interfaces_run(run, interface):
        assert record["native"] == title
        assert record["native_ratio"] == record["contenders"][title]["seconds"] / record["seconds"]


@pytest.mark.frameworks
def test_a_containers_interface_is_set_against_scipy_where_that_keeps_the_container(run):
    results = interfaces_run(run, "pandas", "xarray", "dask")
    natives = {(row["function"], row["interface"]) for row in results if row["native"]}
    assert natives == {("sigmoid", "pandas"), ("sigmoid", "xarray"), ("sigmoid", "dask"), ("prelu", "dask")}
    assert not any(row["peer"] for row in results)


def test_parts_run_apart_are_merged_and_the_later_cell_stands(run, tmp_path):
    tiny = (
        "--part",
        "tiny",
        "--interface",
        "numpy",
        "--dtype",
        "float32",
        "--pass",
        "forward",
        "-b",
        "ogive",
    )
    assert run("bench", "relu", "tanh", *tiny, *QUICK, "-o", "first.json").status == 0
    assert run("bench", "tanh", *tiny, *QUICK, "-o", "second.json").status == 0
    status, out, _ = run("bench", "--merge", "first.json", "--merge", "second.json", "-o", "first.json")
    assert status == 0
    assert "2 of the grid's" in out
    assert "not measured" in out
    merged, second = (json.loads((tmp_path / name).read_bytes()) for name in ("first.json", "second.json"))
    assert [row["function"] for row in merged["results"]] == ["tanh", "relu"]
    assert merged["results"][0] == second["results"][0]
    assert [target["cells"] for target in merged["targets"] if target["met"] is not None] == [2]

    (tmp_path / "other.json").write_text(json.dumps({**second, "threads": 99}))
    assert "'other.json' has 99 threads" in run("bench", "--merge=first.json", "--merge=other.json").err
    second["results"][0]["seconds"] = "quick"
    for text in (json.dumps(second), "[]", '{"results": 1}', "tanh"):
        (tmp_path / "other.json").write_text(text)
        status, _, err = run("bench", "--merge=other.json")
        assert (status, "'other.json' is not a report" in err) == (2, True)


def test_a_busy_neighbour_is_timed_and_ended(run):
    before = set(psutil.Process().children())
    status, out, _ = run("bench", "sigmoid", "--part=load", "--interface=numpy", "--format=json", *QUICK)
    report = json.loads(out)
    assert status == 0
    assert len(report["load"]) == 3 * bool(two_processors()) == 3 - 3 * len(report["absent"])
    assert all(row["quiet_seconds"] > 0 and row["busy_seconds"] > 0 for row in report["load"])
    assert set(psutil.Process().children()) == before


def test_time_against_size_is_drawn(run, tmp_path):
    assert run("bench", "relu", "--size=5", "--size=64", "-bogive", "--plot=times.png", *QUICK).status == 0
    assert (tmp_path / "times.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_that_measures_nothing_leaves_an_earlier_output_alone(run, tmp_path):
    (tmp_path / "times.json").write_text("earlier")
    status, out, err = run(
        "bench", "-b", "ogive", "--device", "ascend", "-o", "times.json", "--plot", "t.png"
    )
    assert (status, out) == (3, "")
    assert "device 'ascend' is not available to ogive" in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
