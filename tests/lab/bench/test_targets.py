import pytest
from support.benchmarks import scripted_grid

from ogive.lab.bench.measurements import Measurements
from ogive.lab.bench.report import report
from ogive.lab.bench.targets import judge


def missed(measured):
    return {(each["work"], each["rule"], each["interface"]) for each in judge(measured) if not each["met"]}


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_grid_has_cells_for_every_target_and_without_them_none_is_met(device):
    assert not missed(scripted_grid(device))
    assert {each["met"] for each in judge(Measurements(2, device))} == {None}


def test_one_slow_cell_misses_a_floor_and_not_a_mean():
    slow = "gelu float32 forward 64k through torch"
    measured = scripted_grid(seconds=lambda cell: 6.0 if str(cell) == slow else 1.0)
    assert missed(measured) == {("Smooth", "least", "torch")}
    (verdict,) = (each for each in judge(measured) if not each["met"])
    assert (verdict["figure"], verdict["cells_short"], verdict["worst"][0]["cell"]) == (0.5, 1, slow)
    assert f"0.50× {slow.removesuffix(' through torch')}" in "".join(report(measured, "table"))


def test_a_verdict_on_some_of_a_targets_cells_says_so():
    measured = scripted_grid()
    assert "so far" not in "".join(report(measured, "table"))
    measured.results = [row for row in measured.results if row["function"] != "softmax"]
    partial = {each["work"].split(",")[0] for each in judge(measured) if each["cells_untimed"]}
    assert {"The five in float32", "Rows and gated"} <= partial
    assert "Smooth" not in partial
    assert "met so far" in "".join(report(measured, "table"))


def test_the_first_result_is_judged_by_the_slowest_to_compile():
    measured = scripted_grid()
    measured.startup["softmax_vjp_seconds"] = 5.0
    (verdict,) = (each for each in judge(measured) if not each["met"])
    assert verdict["worst"][0] == {"cell": "vjp(softmax)", "figure": 5}


def test_each_dtype_and_pass_has_its_own_mean():
    def seconds(cell):
        is_slow = (cell.dtype, cell.pass_, cell.record.family) == ("float64", "backward", "Self-gated")
        return 2.9 if is_slow and cell.size > 5 else 1.0

    verdicts = {(v["work"], v["interface"]): v["figure"] for v in judge(scripted_grid(seconds=seconds))}
    assert verdicts["Smooth, float64 forward", "numpy"] == pytest.approx(3)
    assert 2 < verdicts["Smooth, float64 backward", "numpy"] < 2.5


def test_a_limit_from_above_is_missed_by_the_slowest_cell():
    measured = scripted_grid(
        seconds=lambda cell: 1.6 if cell.record.name == "sigmoid" and cell.size < 2**24 else 1
    )
    assert missed(measured) == {
        ("5 elements, over np.tanh's time", "most", "numpy"),
        ("One of two cores busy, over the quiet time", "most", "numpy"),
        ("One of two cores busy, over the quiet time", "most", "torch"),
    }


def test_on_a_gpu_long_rows_have_a_lower_share():
    measured = scripted_grid("gpu", lambda cell: 1.3 if cell.shape[-1] in (2**15, 2**16) else 1)
    assert {work for work, _, _ in missed(measured)} == {
        "Rows of 128 to 32k, forward, of a copy's speed",
        "Rows of 128 to 32k, backward, of a copy's speed",
    }
