"""The race's rules and arithmetic, on scripted times: no test here depends on a clock."""

import itertools

import pytest

from ogive.backends import Worker, WorkerFailed
from ogive.lab.bench import race
from ogive.lab.bench.contenders import choose_contenders
from ogive.lab.bench.grid import make_grid
from ogive.lab.bench.measurements import Measurements
from ogive.lab.bench.report import report
from ogive.lab.bench.summary import as_record, means


@pytest.fixture
def run(monkeypatch):
    """Run a race in which each backend's rounds take the given times, over and over."""

    def run(times, functions=("tanh",), sizes=("4k",), interfaces=(), **settings):
        scripts = {name: itertools.cycle(rounds) for name, rounds in times.items()}

        class Scripted(Worker):
            def __enter__(self):
                self.info = {"version": "1", "hardware": "abacus"}
                return self

            def prepare_timing(self, operators, workload):
                self.copying = operators[0].entry in ("copy", "bare")
                self.script = self.backend.title if " on " in self.backend.title else self.host.name
                return operators[0], 1.0

            def time(self, seconds, measure=None):
                scripted = 1e-6 if self.copying else next(scripts[self.script])
                if scripted is None:
                    raise WorkerFailed("the worker died")
                return scripted

        monkeypatch.setattr(race, "Worker", Scripted)
        monkeypatch.setattr(race, "worst_error", lambda worker, entry, cell: len(worker.host.name))
        contest = race.Race(
            choose_contenders([name for name in times if " on " not in name], False, interfaces),
            race.Settings(1, 1, **settings),
        )
        contest.run(make_grid(functions, sizes=sizes, interfaces=interfaces), lambda *progress: None)
        return contest

    return run


def rounds_run(result):
    return {who.host.name: len(timing.rounds) for who, timing in result.timings.items()}


def test_the_ratio_is_against_the_fastest_peer_and_the_error_is_that_peers(run):
    (result,) = run({"ogive": [3, 2, 9], "torch": [7], "jax": [8, 5]}).results
    record = as_record(result)
    assert (record["peer"], record["ratio"], record["peer_ulp"]) == ("JAX", 2.5, len("jax"))


def test_a_peer_far_behind_is_dropped_but_not_for_one_stall_and_never_ogive(run):
    times = {"ogive": [9], "torch": [8e-3, 1e-5], "jax": [1.5e-5], "onnxruntime": [1e-4], "scipy": [1]}
    (result,) = run(times).results
    assert rounds_run(result) == {"ogive": 5, "torch": 5, "jax": 5, "onnxruntime": 2, "scipy": 1}
    assert result.peer.title == "PyTorch"


def test_a_peer_far_behind_at_a_large_size_sits_out_larger_ones(run):
    results = run({"ogive": [1], "torch": [1], "scipy": [11]}, sizes=("16M", "1M", "4k")).results
    assert ["scipy" in rounds_run(result) for result in results] == [True, True, False]


def test_a_peer_that_dies_is_noted_and_the_rest_go_on(run):
    contest = run({"ogive": [1], "torch": [None], "jax": [2]})
    assert contest.failures == ["PyTorch, tanh float32 forward 4k: the worker died"]
    assert as_record(contest.results[0])["ratio"] == 2


def test_the_means_are_geometric_and_leave_out_the_smallest_size(run):
    times = [ratio for ratio in (100, 100, 2, 8) for _ in range(race.ROUNDS)]
    contest = run({"ogive": [1], "torch": times}, ("tanh", "sigmoid"), ("5", "4k"))
    records = [*map(as_record, contest.results)]
    groups = {group["group"]: group for group in means(records)}
    assert {name: round(group["geometric_mean"], 9) for name, group in groups.items()} == {
        "all cells": 20,
        "from 4k up": 4,
        "tanh, from 4k up": 2,
        "sigmoid, from 4k up": 8,
    }
    assert groups["all cells"]["worst_cell"] == "tanh float32 forward 4k"
    text = "".join(
        report(
            Measurements(1, results=records, startup={"ogive_seconds": 0.3, "numpy_seconds": 0.1}), "table"
        )
    )
    assert "20.00×" in text
    assert "tanh 300 ms (3.00×). Importing NumPy takes 100 ms" in text


def test_interfaces_share_their_peers_and_a_slow_native_operator_runs_every_round_and_size(run):
    times = {"ogive": [1e-3], "ogive on PyTorch": [2e-3], "torch": [2e-2], "jax": [3e-3]}
    results = run(times, sizes=("1M", "16M"), interfaces=("numpy", "torch")).results
    on_numpy, on_torch = map(as_record, results[2:])
    assert (on_numpy["ratio"], on_numpy["native_ratio"]) == (3, None)
    assert (on_torch["ratio"], on_torch["native"], on_torch["native_ratio"]) == (1.5, "PyTorch", 10)
    assert len(on_torch["contenders"]["PyTorch"]["rounds"]) == race.ROUNDS
    assert on_torch["contenders"].keys() == on_numpy["contenders"].keys() == {"ogive", "PyTorch", "JAX"}


def test_for_a_picture_nobody_sits_out(run):
    results = run({"ogive": [1], "torch": [1], "scipy": [11]}, sizes=("1M", "16M"), complete=True).results
    assert all("scipy" in rounds_run(result) for result in results)


def test_a_very_long_copy_is_scaled_from_a_shorter_one(run):
    results = run({"ogive": [1]}, sizes=("32M", "128M")).results
    assert [result.copy_seconds for result in results] == [1e-6, 4e-6]
