"""How many threads there are."""

import os

import numpy as np
import pytest
from support.children import run_script
from support.threads import threads

import ogive
from ogive.cpu.launch import Job, plan
from ogive.cpu.threads import default_thread_count


@pytest.fixture
def count_with(monkeypatch):
    def count(**variables):
        for name in ("OGIVE_NUM_THREADS", "OMP_NUM_THREADS"):
            monkeypatch.setenv(name, variables.get(name, ""))
        return default_thread_count()

    return count


def test_the_default_is_the_allowed_cores(count_with):
    assert 1 <= count_with() <= os.cpu_count()
    if hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(allowed)])
        try:
            assert count_with() == 1
        finally:
            os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("value", ["1", " 1 ", "1,4"])
def test_openmps_variable_limits(value, count_with):
    assert count_with(OMP_NUM_THREADS=value) == 1
    assert count_with(OMP_NUM_THREADS=value, OGIVE_NUM_THREADS="5") == 5


@pytest.mark.parametrize("value", ["0", "-1", "many", "1.5", "²", "100000"])
def test_a_bad_count_is_an_error_only_in_ogives_own_variable(value, count_with):
    assert count_with(OMP_NUM_THREADS=value) == count_with()
    with pytest.raises(ValueError, match=f"OGIVE_NUM_THREADS.*{value}"):
        count_with(OGIVE_NUM_THREADS=value)


@pytest.mark.parametrize(
    ("count", "error"),
    [
        (0, ValueError),
        (-1, ValueError),
        (10**6, ValueError),
        (2.0, TypeError),
        ("2", TypeError),
        (None, TypeError),
        (True, TypeError),
    ],
)
def test_a_bad_count_changes_nothing(count, error):
    with threads(np.int64(3)):
        with pytest.raises(error, match="threads"):
            ogive.set_num_threads(count)
        assert ogive.get_num_threads() == 3


def test_the_variable_then_the_function_limit_the_threads_that_start():
    script = """
        import numpy as np, ogive
        from support.threads import native_threads

        x, before = np.ones(1 << 22, np.float32), native_threads()
        for count in (None, 5):
            if count:
                ogive.set_num_threads(count)
            ogive.tanh(x)
            print(ogive.get_num_threads(), native_threads() - before + 1)
    """
    assert run_script(script, OGIVE_NUM_THREADS="3", OMP_NUM_THREADS="1").split() == ["3", "3", "5", "5"]


def test_the_function_overrides_a_bad_variable():
    script = """
        import ogive

        try:
            ogive.relu(1)
        except ValueError as error:
            print("OGIVE_NUM_THREADS" in str(error))
        ogive.set_num_threads(2)
        print(ogive.relu(1))
    """
    assert run_script(script, OGIVE_NUM_THREADS="all").split() == ["True", "1.0"]


@pytest.mark.parametrize(("team_size", "grains", "most"), [(2, 4, 2), (64, 23, 1), (64, 24, 64)])
def test_a_large_borrowed_team_is_started_only_for_more_work(team_size, grains, most):
    own = plan(Job(task=7, grain=256), 256 * grains, [5, 6])
    assert own.on_team(9, team_size) == plan(Job(7, 256, team=9, most_threads=most), own.items, [5, 6])
