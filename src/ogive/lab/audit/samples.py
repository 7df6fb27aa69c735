"""The inputs of an elementwise or gated audit. They are seeded, so two audits meet the same ones."""

import functools
from collections.abc import Iterable, Iterator
from typing import Final

import numpy as np

from ogive.dtypes import FORMATS, numpy_dtype
from ogive.lab.cases import Case
from ogive.lab.numbers import Array

# Arrays come in few lengths, because a graph is compiled for each.
DENSE: Final = 2**18
BATCH: Final = 2**12
#: Longer than any vector, and a multiple of none.
ODD: Final = 67


def ordinals(x: Array) -> Array:
    """Integers that count a dtype's numbers in order, from 0 at zero."""
    bits = x.view(f"i{x.itemsize}").astype(np.int64)
    return np.where(bits < 0, -(bits & (2 ** (8 * x.itemsize - 1) - 1)), bits)


def from_ordinals(counts: Array, dtype: str) -> Array:
    kind = numpy_dtype(dtype)
    sizes = np.abs(counts).astype(f"i{kind.itemsize}").view(kind)
    return np.where(counts < 0, -sizes, sizes)


def between(low: float, high: float, count: int, dtype: str) -> Array:
    """Numbers of the dtype from `low` to `high`, evenly spaced in their order."""
    first, last = ordinals(np.array([low, high]).astype(numpy_dtype(dtype))).tolist()
    return from_ordinals(np.array([first + (last - first) * i // (count - 1) for i in range(count)]), dtype)


def stretch(low: float, high: float, dtype: str) -> Iterator[Array]:
    """The numbers from `low` to `high`, DENSE at a time: all of them, or as many as are quick to run."""
    first, last = ordinals(np.array([low, high]).astype(dtype)).tolist()
    most = DENSE * (16 if dtype == "float32" else 1)
    step = (last - first) // most + 1
    for start in range(first, last + 1, step * DENSE):
        yield from_ordinals(start + step * np.arange(DENSE), dtype)


def around(x: Array, reach: int, count: int, random: np.random.RandomState) -> Array:
    """For each of `x`, `count` numbers at most `reach` steps away."""
    steps = random.randint(-reach, reach + 1, (len(x), count), dtype=np.int64)
    end = int(ordinals(np.array([np.inf], x.dtype))[0]) - 1
    return from_ordinals(np.clip(ordinals(x)[:, None] + steps, -end, end).ravel(), x.dtype.name)


def _both_signs(sizes: Iterable[float], dtype: str) -> Array:
    return np.array([sign * size for size in sizes for sign in (1.0, -1.0)]).astype(numpy_dtype(dtype))


def corners(case: Case) -> Array:
    """Where a function may have a kink or a jump."""
    return np.unique(_both_signs([*range(9), *case.parameters.values()], case.dtype).astype(np.float64))


def probes(case: Case) -> Array:
    """ODD inputs that are tried in arrays of several lengths and layouts."""
    form = FORMATS[case.dtype]
    sizes = [
        0,
        1,
        2,
        3,
        4,
        5,
        6,
        10,
        17,
        20,
        50,
        100,
        1e4,
        1e-3,
        2.0 ** (form.min_exponent - 2),
        form.largest,
    ]
    chosen = np.append(_both_signs([*sizes, np.inf], "float64"), np.nan)
    ordinary = np.random.RandomState(0).normal(0, 3, ODD - len(chosen))
    return np.append(chosen, _into_domain(case.record.domain, ordinary).round(3)).astype(
        numpy_dtype(case.dtype)
    )


def _into_domain(domain: tuple[float, float], values: Array) -> Array:
    low, high = domain
    if np.isinf(low):
        return values
    folded: Array = low + (np.abs(values) if np.isinf(high) else np.abs(values) % (high - low))
    return folded


def dense(case: Case) -> Array:
    """Every input of a 16-bit type. For a wider one: every binade, and more where models and faults are."""
    return _dense(case.dtype, case.record.domain, tuple(corners(case)))


@functools.lru_cache(maxsize=4)
def _dense(dtype: str, domain: tuple[float, float], kinks: tuple[float, ...]) -> Array:
    form, kind, random = FORMATS[dtype], numpy_dtype(dtype), np.random.RandomState(0)
    if form.width == 16:
        return np.arange(2**16, dtype=np.uint16).view(kind)
    part = DENSE // 8
    ends = _both_signs([2.0**form.min_exponent, 0.5, form.largest], dtype)
    marks = np.concatenate([np.array(kinks).astype(kind), ends])
    underflow = 1.2 * np.log(2) * (form.fraction_bits - form.min_exponent)
    spread = [
        _into_domain(domain, random.normal(0, 3, 2 * part)),
        random.uniform(-20, 20, part),
        random.uniform(-underflow, underflow, part),
        np.exp2(random.uniform(-32, 12, part)) * random.choice([-1, 1], part),
        np.arange(-1024, 1025) / 8,
        np.array([-0.0, np.inf, -np.inf, np.nan]),
    ]
    near = [around(marks, 2**bits, 32, random) for bits in range(1, form.fraction_bits, 3)]
    chosen = np.concatenate([*(values.astype(kind) for values in spread), marks, *near])
    anywhere = np.frombuffer(random.bytes((DENSE - len(chosen)) * kind.itemsize), kind)
    # Sorted neighbours are alike, as a sweep's are. The probes show what unlike neighbours do.
    return np.sort(np.concatenate([chosen, anywhere]))


def partners(case: Case, x: Array, varied: bool) -> Array:
    """The second operand for each of `x`: a gate's value or prelu's weight."""
    constant = np.full(x.shape, next(iter(case.others.values()), np.ones(1)).flat[0], x.dtype)
    if not (varied and case.others):
        return constant
    random, size = np.random.RandomState(len(x)), np.abs(x.astype(np.float64))
    # Bounds hold while no factor overflows or underflows, so only an ordinary x gets a large partner.
    exponents = random.uniform(-2, np.where((size > 2**-4) & (size < 3), 6, 0))
    values = (np.exp2(exponents) * random.choice([-1, 1], len(x))).astype(x.dtype)
    # Kinks and flushed inputs are easier to read with the constant.
    return np.where((size < 2.0 ** FORMATS[case.dtype].min_exponent) | ~np.isfinite(size), constant, values)


def wide_partners(case: Case) -> tuple[Array, Array]:
    """First operands whose results are normal, with second ones of every size that cannot overflow them."""
    form, random = FORMATS[case.dtype], np.random.RandomState(0)
    lowest = -3.5 if case.dtype == "float16" else -8
    x = np.where(
        random.rand(BATCH) < 0.5, random.uniform(lowest, -0.1, BATCH), random.uniform(0.1, 7, BATCH) ** 2
    )
    exponents = random.uniform(form.min_exponent / 2, -form.min_exponent - 4, BATCH)
    exponents[::2] = random.uniform(-10, 10, BATCH // 2)
    other = np.exp2(exponents) * random.choice([-1, 1], BATCH)
    other[::8] = np.resize([0.0, -0.0, np.inf, -np.inf, np.nan], BATCH // 8)
    return x.astype(numpy_dtype(case.dtype)), other.astype(numpy_dtype(case.dtype))
