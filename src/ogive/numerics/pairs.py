"""Double-word arithmetic: a number held as the unrounded sum of two Reals.

A 16-bit result needs none of it, so there the low word is dropped and each operation is the plain one.
Infinite operands give NaN: clamp first.
"""

from __future__ import annotations

from fractions import Fraction

from ogive.dtypes import round_to_working
from ogive.graph import Mask, Number, Real, equal, fma, real, wanted, where
from ogive.numerics.basics import clamp, compensated, times_sign


class Pair:
    __slots__ = ("high", "low")

    def __init__(self, high: Number, low: Number | None = None) -> None:
        self.high = real(high)
        self.low = real(low) if low is not None and compensated() else None

    def rounded(self) -> Real:
        return self.high if self.low is None else self.high + self.low

    def plus_low(self, extra: Real | None) -> Pair:
        """Add a term that is far smaller than the high word."""
        if extra is None:
            return self
        return Pair(self.high, extra if self.low is None else self.low + extra)

    def _plus_low_product(self, a: Real, b: Real | None) -> Pair:
        if b is None:
            return self
        return Pair(self.high, a * b if self.low is None else fma(a, b, self.low))

    def normalised(self) -> Pair:
        """After a cancellation, move what the low word holds into the high one."""
        return self if self.low is None else exact_sum(self.high, self.low)

    def scaled(self, power_of_two: Number) -> Pair:
        return Pair(self.high * power_of_two, None if self.low is None else self.low * power_of_two)

    def clamped(self, lowest: Number, highest: Number) -> Pair:
        high = clamp(self.high, lowest, highest)
        return Pair(high, None if self.low is None else where(equal(high, self.high), self.low, 0))

    def __neg__(self) -> Pair:
        return Pair(-self.high, None if self.low is None else -self.low)

    def __abs__(self) -> Pair:
        return Pair(abs(self.high), None if self.low is None else times_sign(self.low, self.high))

    def __add__(self, other: Pair | Number) -> Pair:
        other = pair(other)
        return exact_sum(self.high, other.high).plus_low(self.low).plus_low(other.low)

    def __sub__(self, other: Pair | Number) -> Pair:
        return self + -pair(other)

    def plus_smaller(self, other: Pair | Number) -> Pair:
        """A cheaper sum, for when `ordered_sum` applies."""
        other = pair(other)
        return ordered_sum(self.high, other.high).plus_low(self.low).plus_low(other.low)

    def __mul__(self, other: Pair | Number) -> Pair:
        other = pair(other)
        product = exact_product(self.high, other.high)
        return product._plus_low_product(self.high, other.low)._plus_low_product(other.high, self.low)

    def times(self, factor: Number) -> Real:
        """The product, rounded once."""
        return self.high * factor if self.low is None else fma(self.high, factor, self.low * factor)

    def __truediv__(self, other: Pair | Number) -> Pair:
        other = pair(other)
        if not compensated():
            return Pair(self.high / other.high)
        inverse = 1 / other.high
        quotient = self.high * inverse
        remainder = Pair(quotient, fma(-quotient, other.high, self.high))
        low = remainder.plus_low(self.low)._plus_low_product(-quotient, other.low).low
        assert low is not None
        return Pair(quotient, low * inverse)


def pair(value: Pair | Number) -> Pair:
    return value if isinstance(value, Pair) else Pair(value)


def constant(value: Fraction) -> Pair:
    high = round_to_working(float(value), wanted())
    return Pair(high, float(value - Fraction(high)))


def choose(condition: Mask, if_true: Pair | Number, if_false: Pair | Number) -> Pair:
    a, b = pair(if_true), pair(if_false)
    high = where(condition, a.high, b.high)
    if a.low is None and b.low is None:
        return Pair(high)
    return Pair(high, where(condition, 0 if a.low is None else a.low, 0 if b.low is None else b.low))


def ordered_sum(larger: Number, smaller: Number) -> Pair:
    """Exact if the first is zero or has no lower an exponent than the second (Dekker's Fast2Sum)."""
    total = real(larger) + smaller
    return Pair(total, smaller - (total - larger))


def exact_sum(a: Number, b: Number) -> Pair:
    """Knuth's TwoSum."""
    total = real(a) + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def exact_product(a: Number, b: Number) -> Pair:
    product = real(a) * b
    return Pair(product, fma(a, b, -product))


def product_plus(a: Number, b: Number, c: Number) -> Pair:
    """a·b + c, where c minus the result is exact: c is the larger term, or has few bits and the same sign."""
    total = fma(a, b, c)
    return Pair(total, fma(a, b, c - total))
