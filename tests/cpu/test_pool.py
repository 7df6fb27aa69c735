"""The pool under concurrent callers, fork and exit."""

import json
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.children import run_script
from support.digests import QUICK, digest
from support.samples import assert_same, ordinary, varied
from support.threads import threads

import ogive

START = """
    import os, sys, threading, time, warnings
    import numpy as np, ogive
    from support.forms import FORMS
    from support.samples import assert_same, ordinary
    from support.threads import native_threads

    ogive.set_num_threads(3)
    x = ordinary(300_000)

    def in_background(work, count=1):
        for _ in range(count):
            threading.Thread(target=work, daemon=True).start()

    def compute_for_ever():
        while True:
            ogive.tanh(x), ogive.softmax(x)

    def compile_for_long():
        for each in FORMS:
            each(*[x[:1].astype("f2")] * each.arity)
"""
IN_CHILD = """
    def in_child(work):
        if not (child := os.fork()):
            import signal, traceback

            signal.alarm(60)
            try:
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

    def computes_on_three_threads():
        before = native_threads()
        assert_same(ogive.tanh(x), expected)
        assert native_threads() == before + 2
"""


def test_concurrent_callers():
    functions = [ogive.tanh, ogive.softmax, lambda x: ogive.swiglu(x[::2], x[::-2])]
    jobs = [(f, ordinary(size, seed=size)) for f in functions for size in (10, 5000, 70_000, 70_000, 300_000)]
    with threads(4), ThreadPoolExecutor(6) as executor:
        expected = [function(x) for function, x in jobs]

        def work(index):
            function, x = jobs[index % len(jobs)]
            if index % 20 == 0:
                ogive.set_num_threads(index % 7 + 1)
            assert_same(function(x), expected[index % len(jobs)])

        list(executor.map(work, range(450)))


def test_first_calls_race():
    script = """
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-5)
        calls = [ogive.tanh, ogive.softmax, ogive.derivative(ogive.relu), lambda x: ogive.tanh(x[::2])] * 2
        barrier = threading.Barrier(len(calls))

        def first_call(call):
            barrier.wait()
            return call(x)

        with ThreadPoolExecutor(len(calls)) as executor:
            assert_same(tuple(executor.map(first_call, calls)), tuple(call(x) for call in calls))
        print("done")
    """
    assert run_script(START, script) == "done"


def test_the_gil_is_released():
    x, out = ordinary(1 << 20), np.zeros(1 << 20, np.float32)
    ogive.tanh(x, out=out)
    may_run, has_run, interval = threading.Event(), threading.Event(), sys.getswitchinterval()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    # With no forced switch, the other thread runs only when this one lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        ran_meanwhile = any(ogive.tanh(x) is not None and has_run.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


if hasattr(os, "fork"):

    def test_fork_warns_of_no_threads_and_both_sides_get_them_again():
        script = """
            expected = ogive.tanh(x)
            for _ in range(30):
                # Python drops this warning if it is made an error.
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    in_child(computes_on_three_threads)
                assert not caught, caught[0]
                assert_same(ogive.tanh(x), expected)
                assert native_threads() == 3
            in_child(lambda: (ogive.sigmoid(x), in_child(computes_on_three_threads)))
            print("done")
        """
        assert run_script(START, IN_CHILD, script, OPENBLAS_NUM_THREADS="1") == "done"

    @pytest.mark.parametrize("work", ["compute_for_ever", "compile_for_long"])
    def test_fork_while_another_thread_is_busy(work):
        script = f"""
            warnings.simplefilter("ignore", DeprecationWarning)
            expected = ogive.tanh(x)
            in_background({work}, 2)
            for _ in range(3):
                time.sleep(0.01)
                in_child(lambda: (computes_on_three_threads(), ogive.relu(x[::2])))
            print("done")
        """
        assert run_script(START, IN_CHILD, script) == "done"

    def test_an_adapter_that_is_first_wanted_while_a_fork_waits_for_the_compiler():
        script = """
            import pandas
            from ogive.cpu.jit import no_fork

            warnings.simplefilter("ignore", DeprecationWarning)
            series, is_compiling = pandas.Series(x), threading.Event()

            def compile_slowly():
                with no_fork():
                    is_compiling.set()
                    time.sleep(0.5)

            threading.Thread(target=compile_slowly).start()
            assert is_compiling.wait(60)
            threading.Thread(target=ogive.tanh, args=[series]).start()
            time.sleep(0.1)
            in_child(lambda: ogive.sigmoid(series))
            print("done")
        """
        assert run_script(START, IN_CHILD, script) == "done"

    @pytest.mark.parametrize(
        ("module", "array"), [("cpu.sweep", "x"), ("arrays.pandas.values", "pandas.Series(x)")]
    )
    def test_fork_while_another_thread_imports_a_part_that_loads_late(module, array):
        script = f"""
            import logging, pandas

            warnings.simplefilter("ignore", DeprecationWarning)
            has_begun = threading.Event()

            class Watcher:
                def find_spec(self, name, *_):
                    if name == "ogive.{module}":
                        has_begun.set()

            def dawdle(event, arguments):
                if event == "exec" and has_begun.is_set() and threading.current_thread().daemon:
                    time.sleep(0.05)
                    logging.getLogger("library")  # As JAX's modules do. A fork takes this lock too.

            sys.meta_path.insert(0, Watcher())
            sys.addaudithook(dawdle)
            in_background(lambda: ogive.softmax({array}))
            assert has_begun.wait(60)
            in_child(lambda: ogive.logsumexp({array}))
            print("done")
        """
        assert run_script(START, IN_CHILD, script) == "done"


def test_spawned_processes():
    x, functions = ordinary(100_000), [ogive.tanh, ogive.derivative(ogive.relu)]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for function in functions:
            assert_same(pool.apply_async(function, (x,)).get(120), function(x))


@pytest.mark.parametrize("work", ["compute_for_ever", "compile_for_long"])
def test_exit_with_daemon_threads_in_a_call(work):
    script = f"""
        kept = ogive.tanh(x), ogive.softmax(x)
        in_background({work}, 3)
        time.sleep(0.1)
        print("done")
    """
    assert run_script(START, script) == "done"


def test_a_first_call_from_atexit_and_a_call_from_a_finaliser():
    script = """
        import atexit

        class Late:
            def __del__(self, relu=ogive.relu, ones=np.ones(300_000), write=os.write):
                write(1, b"%d" % relu(ones)[-1])

        late = Late()
        atexit.register(lambda: print(ogive.relu(np.full(300_000, 2.0))[-1], flush=True))
    """
    assert run_script(START, script).split() == ["2.0", "1"]


@pytest.mark.frameworks
def test_the_callers_flush_to_zero_mode_changes_nothing_and_is_kept():
    import torch

    tiny = np.float32([1e-40])
    calls = [
        *(
            lambda x=x: ogive.silu(x)
            for dtype in ("float32", "float64", "bfloat16")
            for x in (varied(300, dtype), varied(300_000, dtype))
        ),
        lambda: ogive.softmax(np.float32([0, -95])),
        lambda: ogive.relu([1e-310]),
        lambda: ogive.leaky_relu(np.float32([-1]), negative_slope=1e-40),
    ]
    expected = [call() for call in calls]
    with threads(3):
        assert torch.set_flush_denormal(True)
        try:
            results, product = [call() for call in calls], tiny * np.float32(1)
        finally:
            torch.set_flush_denormal(False)
    assert product == 0
    assert_same(tuple(results), tuple(expected))


@pytest.mark.frameworks
def test_kernels_compiled_while_the_caller_flushes_to_zero():
    script = """
        import json, torch
        from support.digests import QUICK, digest

        inputs = [list(case.calls()) for case in QUICK]
        assert torch.set_flush_denormal(True)
        print(json.dumps([digest(calls) for calls in inputs]))
    """
    assert json.loads(run_script(script)) == [digest(case.calls()) for case in QUICK]
