"""Right kernels, and kernels with one planted fault. All of them take NumPy arrays."""

import os
import time

import numpy as np

SINGLE = np.float32(0.7182818)


def rounded(formula):
    """Computed in float64 and rounded once: right to half an ULP in the narrower types."""
    return lambda x, *others, **options: formula(*(a.astype("f8") for a in (x, *others)), **options).astype(
        x.dtype
    )


sigmoid = rounded(lambda x: 1 / (1 + np.exp(-x)))
tanh = rounded(np.tanh)
softplus = rounded(lambda x: np.logaddexp(x, 0))
glu = rounded(lambda gate, value: value / (1 + np.exp(-gate)))


@rounded
def softmax(x, axis):
    x = np.ascontiguousarray(np.moveaxis(x, axis, -1))
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.moveaxis(weights / weights.sum(-1, keepdims=True), -1, axis)


def sigmoid_but(where, value):
    return lambda x: np.where(where(x), x.dtype.type(value), sigmoid(x))


def nudged(y, where, steps=1):
    return np.where(where & (y > 0.01) & (y < 0.99), (y.view("u4") + np.uint32(steps)).view("f4"), y)


def flushing(x):
    y = sigmoid(x)
    return np.where(y < np.finfo(x.dtype).tiny, x.dtype.type(0), y)


def cancelling(x):
    return (1 + tanh(x / 2)) / 2


def wrong_once(x):
    return nudged(sigmoid(x), x == SINGLE, 9)


def wrong_remainder(x):
    return nudged(sigmoid(x), np.arange(x.shape[-1]) >= x.shape[-1] // 8 * 8)


def wrong_in_a_second_thread(x):
    return nudged(sigmoid(x), np.arange(x.shape[-1]) >= 2048)


def wrong_when_long(x):
    return nudged(sigmoid(x), x.size > 10_000)


def wrong_beside_a_nan(x):
    return nudged(sigmoid(x), np.isnan(x).any())


def ignores_strides(x):
    return sigmoid(x.ravel("K").reshape(x.shape))


def contiguous_only(x):
    if not x.flags.c_contiguous:
        raise ValueError("contiguous arrays only")
    return sigmoid(x)


def in_place(x):
    x[...] = sigmoid(x)
    return x


def chatty(x):
    print("computing")
    return sigmoid(x)


def dies(x):
    os._exit(9)


def hangs_in_float64(x):
    if x.dtype == np.float64:
        with open("pid", "w") as file:
            file.write(f"{os.getpid()}\n")
        time.sleep(100)
    return sigmoid(x)
