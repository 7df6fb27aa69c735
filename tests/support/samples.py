"""Inputs that are the same on every machine, and comparison bit for bit."""

import numpy as np

from ogive.dtypes import FORMATS, numpy_dtype


def ordinary(shape, dtype="float32", seed=0):
    """Values from −8 to 8, from integer arithmetic alone."""
    raw = np.random.PCG64(seed).random_raw(int(np.prod(shape))) >> np.uint64(11)
    return (raw.astype(np.float64) * 2.0**-49 - 8).reshape(shape).astype(numpy_dtype(dtype))


def special(dtype):
    form = FORMATS[dtype]
    tiny = 2.0**form.min_exponent
    sizes = [0, tiny * 2.0**-form.fraction_bits, tiny / 2, tiny, 0.5, 1, 3, 6, form.largest, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(numpy_dtype(dtype))


def varied(count, dtype="float32", seed=0):
    """Special values, then shuffled tails and bit patterns of every kind, then a run of ordinary values."""
    form, part = FORMATS[dtype], count // 6 + 1
    patterns = np.random.PCG64(seed).random_raw(part).astype(f"u{form.width // 8}").view(numpy_dtype(dtype))
    scaled = [
        (ordinary(part, "float64", seed + index) * scale).astype(numpy_dtype(dtype))
        for index, scale in enumerate((1 / 8, 4, 16, 128))
    ]
    mixed = np.concatenate([patterns, *scaled])
    order = np.argsort(np.random.PCG64(seed + 1).random_raw(mixed.size), kind="stable")
    return np.concatenate([np.roll(special(dtype), seed), mixed[order], ordinary(part, dtype, seed)])[:count]


def bits(values):
    """As unsigned integers, with every NaN made the same."""
    array = np.asarray(values)
    array = array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    raw = array.view(f"u{array.itemsize}")
    infinity = np.array(np.inf, array.dtype).view(raw.dtype)
    largest = raw.dtype.type(np.iinfo(raw.dtype).max)
    return np.where(raw & (largest >> raw.dtype.type(1)) > infinity, largest, raw)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def assert_same(actual, expected):
    """The same shape, float format and bits, for one result or a tuple of them."""
    for got, wanted in zip(as_tuple(actual), as_tuple(expected), strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        kinds = [(array.shape, array.dtype.name) for array in (got, wanted)]
        assert kinds[0] == kinds[1], f"{kinds[0]} for {kinds[1]}"
        differs = bits(got) != bits(wanted)
        assert not differs.any(), (
            f"{differs.sum()} of {differs.size} differ, first at {np.argwhere(differs)[0]}: "
            f"{got[differs][:4]} for {wanted[differs][:4]}"
        )
