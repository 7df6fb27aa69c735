"""Every processor gives the same bits."""

import functools
import json
import sys

import llvmlite.binding as llvm
import pytest
from support.children import TESTS, run_python, run_script
from support.digests import SUBSETS, digests

from ogive.cpu import target
from ogive.functions.computation import computation
from ogive.graph import in_order, trace

IS_X86 = target.host().is_x86
# Each level of OGIVE_CPU: the feature that it needs, and the bytes in its vectors.
LEVELS = {"sse2": ("sse2", 16), "avx2": ("avx2", 32), "avx512": ("avx512vl", 64)}
RUNNABLE = [level for level, (feature, _) in LEVELS.items() if llvm.get_host_cpu_features().get(feature)]
each_subset = pytest.mark.parametrize("subset", ["quick", pytest.param("all", marks=pytest.mark.system)])
own_digests = functools.cache(digests)


def target_that_agrees(*names, options=(), **how):
    expected = own_digests(*names)
    report = json.loads(run_python("-m", "support.digests", *names, *options, timeout=1800, **how))
    assert report["digests"].keys() == expected.keys()
    assert [case for case, digest in expected.items() if report["digests"][case] != digest] == []
    return report["target"]


@functools.cache
def primitives(case):
    record, way = case.form.record, case.form.way
    what = computation(record, {"first": 1, "second": 2}.get(way, 0), way == "vjp")
    operation = what.operation(
        case.is_tuned and bool(record.defaults), case.is_tuned and record.kind == "row"
    )
    program = trace(operation.formula, case.dtype, operation.operands)
    return {(node.operation, type(node), program.working) for node in in_order(program.outputs)}


def with_every_primitive(subset):
    """The subset's name, and those of the cases that bring the primitives that it lacks."""
    names, seen = [subset], set().union(*map(primitives, SUBSETS[subset]))
    for case in SUBSETS["all"]:
        if not primitives(case) <= seen:
            names.append(str(case))
            seen |= primitives(case)
    return names


@each_subset
def test_wide_vectors_on_this_processors_instructions(subset):
    assert target_that_agrees(subset, options=["--wide"])["vector_bytes"] == 64


@pytest.mark.system
def test_arm():
    python = [TESTS.parent / ".ci" / "arm-python"]
    used = target_that_agrees(*with_every_primitive("broad"), python=python, PYTHON=sys.executable)
    assert used["triple"].startswith("aarch64")


if IS_X86:

    @each_subset
    @pytest.mark.parametrize("level", RUNNABLE)
    def test_each_level_that_this_processor_has(level, subset):
        used = target_that_agrees(subset, OGIVE_CPU=level)
        assert (used["vector_bytes"], used["has_fma"]) == (LEVELS[level][1], level != "sse2")

    @pytest.mark.system
    def test_a_processor_without_fma():
        python = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable]
        # An inherited choice of a newer core would crash NumPy's import.
        used = target_that_agrees(*with_every_primitive("quick"), python=python, OPENBLAS_CORETYPE="Nehalem")
        assert not used["has_fma"]

    @pytest.mark.parametrize("subset", ["quick", pytest.param("broad", marks=pytest.mark.system)])
    def test_kernels_compile_for_avx512(subset):
        uses = json.loads(run_python("-m", "support.avx512", subset, timeout=1800))
        assert uses
        assert [case for case, uses_zmm in uses.items() if not uses_zmm] == []

    def test_a_level_that_is_unknown_or_missing_is_refused():
        script = """
            import os, ogive

            for os.environ["OGIVE_CPU"] in os.environ["REFUSED"].split():
                try:
                    ogive.relu(1)
                except ValueError as error:
                    print(error)
        """
        refused = ["avx3", *(LEVELS.keys() - RUNNABLE)]
        lines = run_script(script, REFUSED=" ".join(refused)).splitlines()
        assert all("OGIVE_CPU" in line and level in line for level, line in zip(refused, lines, strict=True))
