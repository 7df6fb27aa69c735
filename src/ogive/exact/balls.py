"""Ball arithmetic: evaluate an equation as written, at whatever precision makes the result certain."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from flint import arb, arb_series, ctx

# Stands in for infinity: at this distance every function has reached its limit, whatever its parameters.
FAR = arb(2) ** 2200
_NEGLIGIBLE = arb(2) ** -1090
_HUGE = arb(2) ** 1025
_ACCURATE_BITS = 70
_PRECISIONS = (128, 320, 1280, 2560, 8192, 32768)
# python-flint keeps one precision for the whole process.
_context_lock = threading.RLock()


class Mathematics:
    """The `m` of an equation. Its functions take balls and power series alike."""

    @staticmethod
    def exp(x: Any) -> Any:
        return x.exp()

    @staticmethod
    def log(x: Any) -> Any:
        return x.log()

    @staticmethod
    def sqrt(x: Any) -> Any:
        return (arb(x) if isinstance(x, int) else x).sqrt()

    @staticmethod
    def erfc(x: Any) -> Any:
        return x.erfc()

    @staticmethod
    def tanh(x: Any) -> Any:
        return 1 - 2 / ((2 * x).exp() + 1)

    @staticmethod
    def pi() -> arb:
        return arb.pi()

    @staticmethod
    def exactly(number: Fraction | int) -> arb:
        return arb(number.numerator) / number.denominator


class Variable(arb_series):
    """The power series of the operand being differentiated. It compares as its value does."""

    def __lt__(self, other: Any) -> bool:
        return bool(self[0] < other)

    def __le__(self, other: Any) -> bool:
        return bool(self[0] <= other)

    def __gt__(self, other: Any) -> bool:
        return bool(self[0] > other)

    def __ge__(self, other: Any) -> bool:
        return bool(self[0] >= other)

    def __abs__(self) -> arb_series:
        return self * self[0].sgn()


def ball(x: float) -> arb:
    return arb(x) if math.isfinite(x) else FAR if x > 0 else -FAR


def derivative(function: Callable[[Any], Any], x: arb, order: int) -> arb:
    if order == 0:
        return arb(function(x))
    series = function(Variable([x, 1], prec=order + 1))
    return series[order] * math.factorial(order) if isinstance(series, arb_series) else arb(0)


def _is_certain(value: arb) -> bool:
    return value.rel_accuracy_bits() >= _ACCURATE_BITS or bool(abs(value) < _NEGLIGIBLE or abs(value) > _HUGE)


@contextmanager
def _precision(bits: int) -> Iterator[None]:
    with _context_lock:
        saved = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, 3
        try:
            yield
        finally:
            ctx.prec, ctx.cap = saved


def _as_doubles(value: arb) -> tuple[float, float]:
    """The nearest float64, and what remains in its ULP; just past overflow, what lies beyond the largest."""
    if abs(value) < _NEGLIGIBLE:
        return 0.0, 0.0
    if abs(value) > _HUGE:
        return math.inf if value > 0 else -math.inf, 0.0
    nearest = float(value)
    finite = math.copysign(min(abs(nearest), sys.float_info.max), nearest)
    remainder = value - finite
    return nearest, 0.0 if remainder.contains(0) else float(remainder / math.ulp(finite))


def certify(compute: Callable[[Sequence[int]], Sequence[arb]], count: int) -> list[tuple[float, float]]:
    """Call `compute` for the indices still uncertain, at rising precision, until none is."""
    results = [(math.nan, 0.0)] * count
    pending: Sequence[int] = range(count)
    for bits in _PRECISIONS:
        uncertain = []
        with _precision(bits):
            for index, value in zip(pending, compute(pending), strict=True):
                if _is_certain(value):
                    results[index] = _as_doubles(value)
                else:
                    uncertain.append(index)
        if not uncertain:
            return results
        pending = uncertain
    raise ArithmeticError(f"the equation is still uncertain at {_PRECISIONS[-1]} bits")


def or_uncertain(compute: Callable[[], arb]) -> arb:
    """A series refuses to divide by a ball that holds zero. More precision cures that."""
    try:
        return compute()
    except (ValueError, ZeroDivisionError):
        return arb("nan")
