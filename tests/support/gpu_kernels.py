"""Every computation of the catalogue, a check of its results on a GPU, and a check of its PTX."""

import contextlib
import itertools
import re
from typing import NamedTuple

import numpy as np
import pytest
from support.forms import Form
from support.samples import as_tuple, assert_same, ordinary, varied

from ogive.arrays.call import Call
from ogive.arrays.entry import compute
from ogive.dtypes import DTYPES, FORMATS
from ogive.functions import CATALOGUE
from ogive.functions.computation import Computation, computation


class Case(NamedTuple):
    computation: Computation
    has_parameters: bool

    def __str__(self):
        return f"{self.computation}{'-tuned' * self.has_parameters}"

    def __call__(self, *operands, axis=None, mask=None):
        values = Form(self.computation.record.name).other_parameters.values() if self.has_parameters else ()
        return compute(Call(self.computation, tuple(values), axis), operands, mask=mask)


def _cases(record):
    is_single = record.kind == "elementwise" and len(record.operands) == 1
    # For a function of one array, a tangent is one more factor, just as a cotangent is.
    ways = [(0, False, 0), (0, True, 0), (0, True, 1)]
    ways += [(1, False, 0), (2, False, 0), (1, True, 0)] if is_single else [(0, False, 1), (0, False, 2)]
    tunings = (False, True) if record.parameters else (False,)
    return [Case(computation(record, *way), tuned) for way in ways for tuned in tunings]


ELEMENTWISE = [case for record in CATALOGUE.values() if record.kind != "row" for case in _cases(record)]
ROWS = [case for record in CATALOGUE.values() if record.kind == "row" for case in _cases(record)]


def in_every_dtype(cases):
    every = pytest.mark.parametrize(("case", "dtype"), list(itertools.product(cases, DTYPES)), ids=str)
    return lambda test: pytest.mark.slow(every(test))


def check_elementwise(gpu, case, dtype, count):
    operands = [varied(count, dtype, seed) for seed in range(len(case.computation.operands))]
    assert_same(gpu.run(case, *operands), case(*operands))


def check_rows(gpu, case, dtype, shape, axis=-1, is_masked=False):
    """Near the CPU's float64 result, which catches a wrong element or total. Other tests hold the bounds."""
    x, *others = (ordinary(shape, dtype, seed) for seed in range(len(case.computation.operands)))
    if case.computation.is_vjp and case.computation.record.reduces:
        others[-1] = others[-1].max(axis)
    options = {"axis": axis, "mask": ordinary(shape, seed=9) < 5 if is_masked else None}
    result = gpu.run(case, x, *others, **options)
    with np.errstate(invalid="ignore"):
        expected = case(*(array.astype(np.float64) for array in (x, *others)), **options)
    assert result.dtype == x.dtype
    unit = 2.0 ** -FORMATS[dtype].fraction_bits
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0) if case.computation.degree else 0
    floor = max(64 * min(unit, 2.0**-23) * scale, unit * 2.0 ** FORMATS[dtype].min_exponent)
    tolerance = unit * (2 if FORMATS[dtype].width == 16 else 64)
    np.testing.assert_allclose(as_tuple(result)[0].astype(np.float64), expected, tolerance, floor)


def inexact_instructions(ptx):
    """Those that approximate or flush subnormals, and those that the assembler would be free to contract."""
    instructions = set(re.findall(r"^\s*(?:@\S+\s+)?([a-z][\w.]*)", ptx, re.MULTILINE))
    assert "ret" in instructions
    # Only a rounding mode forbids contraction.
    contractible = r"^(add|sub|mul|mad|div)\.(?!rn\.).*b?f(16|32|64)"
    return sorted(name for name in instructions if re.search(rf"\.(approx|ftz|full)\b|{contractible}", name))


def vector_accesses(ptx, kind):
    """How many 128-bit loads ("ld") or stores ("st") there are."""
    return len(re.findall(rf"\b{kind}\.global\S*\.(?:v4\.b32|v2\.b64)", ptx))


@contextlib.contextmanager
def compiled_for(gpu, capability):
    """Check the PTX of the one kernel that the block runs."""
    with gpu.cupy.cuda.Device(gpu.stand_in.capabilities.index(capability)):
        yield
    (module,) = gpu.stand_in.modules
    assert f".target sm_{capability}" in module.binary.ptx
    assert not inexact_instructions(module.binary.ptx)


def check_compiled_elementwise(gpu, case, dtype, capability):
    with compiled_for(gpu, capability):
        # A block of vectors in any dtype, and a rest.
        check_elementwise(gpu, case, dtype, 2100 * 16 // FORMATS[dtype].width)
    ptx = gpu.stand_in.modules[0].binary.ptx
    assert vector_accesses(ptx, "ld") >= 1
    assert vector_accesses(ptx, "st") >= case.computation.results


def check_compiled_rows(gpu, case, dtype, capability):
    """Long tiles take long to compile, so only plain values and vjps take those, in turn."""
    turn, own = ROWS.index(case) + capability // 10 + DTYPES.index(dtype), case.computation
    tiles = [((3, 8), -1), ((3, 9), 0), ((2, 7), -1)]
    if not (own.tangents or case.has_parameters):
        tiles = [((3, 1000), -1), ((70, 9), 0), ((2, 37), -1), ((1, 33_000), -1), ((33, 40), -1)]
    with compiled_for(gpu, capability):
        check_rows(gpu, case, dtype, *tiles[turn % len(tiles)], is_masked=turn % 4 == 0)
