"""Seeded inputs and parameters for the elementwise and gated functions."""

import contextlib
import math
import zlib

import numpy as np

from ogive.dtypes import FORMATS, numpy_dtype, working_dtype
from ogive.functions.computation import computation
from ogive.graph import in_order, trace


def seeded(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def cast(values, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(numpy_dtype(dtype))


def joined(dtype, *parts):
    return np.concatenate([cast(part, dtype).ravel() for part in parts])


def from_bits(bits, dtype):
    return np.asarray(bits).astype(f"u{FORMATS[dtype].width // 8}").view(numpy_dtype(dtype))


def smallest(dtype):
    return 2.0 ** (FORMATS[dtype].min_exponent - FORMATS[dtype].fraction_bits)


def underflow_distance(dtype):
    """e⁻ˣ is the smallest subnormal here."""
    return -math.log(smallest(dtype))


def special_values(dtype):
    form = FORMATS[dtype]
    sizes = np.array([0, smallest(dtype), 2.0**form.min_exponent, 0.5, 1, form.largest, math.inf])
    return joined(dtype, sizes, -sizes, math.nan)


def with_neighbours(x, dtype):
    bits = cast(x, dtype).view(f"u{FORMATS[dtype].width // 8}")
    return from_bits(np.unique([bits - 1, bits, bits + 1]), dtype)


def any_size(rng, dtype, count):
    """Finite, and as likely to fall in one binade as in another."""
    form = FORMATS[dtype]
    exponents = rng.integers(form.min_exponent - form.fraction_bits, form.max_exponent + 1, count)
    sizes = np.minimum(np.ldexp(rng.uniform(1, 2, count), exponents), form.largest)
    return cast(sizes * rng.choice([-1, 1], count), dtype)


def every_binade(rng, dtype):
    """One number from each binade, with the signs taking turns."""
    form = FORMATS[dtype]
    exponents = np.arange(form.min_exponent - form.fraction_bits, form.max_exponent + 1)
    return cast(np.ldexp(rng.uniform(1, 2, exponents.size), exponents) * (-1.0) ** exponents, dtype)


def curved_part(rng, dtype, count):
    """Where an activation bends, and its tails down to underflow and beyond, as float64."""
    end, share = underflow_distance(working_dtype(dtype)), max(count // 8, 1)
    sizes = [
        rng.uniform(0, 1, share),
        rng.uniform(0, 4, 2 * share),
        rng.uniform(0, 40, share),
        rng.uniform(0, 2.2 * end, share),
        rng.uniform(0.8 * end, 1.05 * end, share),
        2 ** rng.uniform(-1.2 * FORMATS[working_dtype(dtype)].fraction_bits, 0, share),
        2 ** rng.uniform(0, 1.2 * FORMATS[working_dtype(dtype)].fraction_bits, share),
    ]
    return np.concatenate(sizes) * rng.choice([-1, 1], 8 * share)


def branch_points(record, order, dtype):
    """From the traced formula: what it compares with, and where it takes the next anchor or exponent."""
    operation = computation(record, order).operation(False)
    points = []
    for node in in_order(trace(operation.formula, dtype, operation.operands).outputs):
        constants = [each.detail if each.operation == "constant" else None for each in node.arguments]
        if node.operation in ("less", "less_or_equal", "equal"):
            # tanh's derivatives compare 2x.
            points += [c * scale for c in constants if c is not None for scale in (1, 0.5)]
        elif node.operation == "fma" and constants[1] and (constants[2] or 0) > 2**16:
            points += [(k + 0.5) / constants[1] for k in range(16)]
    return with_neighbours(joined(dtype, points, np.negative(points)), dtype)


def thresholds(function, x):
    """Between these inputs, bisect to where the result turns subnormal, zero or infinite, or changes sign."""
    dtype = x.dtype.name

    def kind(bits):
        y = cast(function(from_bits(bits, dtype)), "float64")
        return np.sign(np.nan_to_num(y)) * (1 + (abs(y) >= 2.0 ** FORMATS[dtype].min_exponent) + np.isinf(y))

    bits = np.unique(x.view(f"u{x.itemsize}"))
    changes = np.flatnonzero(np.diff(kind(bits)))
    low, high = bits[changes], bits[changes + 1]
    at_low = kind(low)
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        is_low = kind(middle) == at_low
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return with_neighbours(from_bits(high, dtype), dtype)


def parameter_sizes(dtype):
    """Ordinary, subnormal, tiny, huge and the largest."""
    working = working_dtype(dtype)
    largest, least = FORMATS[working].largest, smallest(working)
    return [0.3, 1.9, 5.0, 1234.5, least, 12345 * least, largest**-0.7, largest**0.6, largest / 3, largest]


def other_parameters(record, dtype):
    """Every size and sign that the record accepts, bound for this dtype."""
    sizes = [*parameter_sizes(dtype), math.inf]
    values = [0.0, *sizes, *(-size for size in sizes)]
    if len(record.parameters) == 1:
        candidates = [(value,) for value in values]
    else:
        pairs = zip(values, values[9:] + values[:9], strict=True)
        candidates = [*pairs, (-math.inf, math.inf), (math.inf, math.inf), (-math.inf, -math.inf), (0.3, 0.3)]
        candidates += [pair[::-1] for pair in candidates[:-3]]
    accepted = []
    for candidate in candidates:
        with contextlib.suppress(ValueError):
            accepted.append(record.bind(dict(zip(record.defaults, candidate, strict=True)), dtype))
    return accepted


def scaled_to(rng, parameters, dtype, count):
    """Inputs that put x, x·p, x/p and x/√p in the curved part for each parameter p, and that meet p."""
    parts = [special_values(dtype), any_size(rng, dtype, count // 5), curved_part(rng, dtype, count // 5)]
    with np.errstate(all="ignore"):
        for value in parameters.values():
            a, b, c = (curved_part(rng, dtype, count // 5) for _ in range(3))
            parts += [
                a * value,
                b / value,
                c * math.sqrt(abs(value)),
                with_neighbours([value, -value], dtype),
            ]
    return joined(dtype, *parts)


def multipliers(rng, dtype, count):
    """Values, weights or cotangents: mostly ordinary, with some zeros and some of any size."""
    ordinary = rng.normal(size=count) * (rng.random(count) > 0.02)
    return cast(
        np.where(rng.random(count) < 0.7, ordinary, cast(any_size(rng, dtype, count), "float64")), dtype
    )
