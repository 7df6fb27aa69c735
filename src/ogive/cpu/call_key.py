"""Native code that sums up a call's arguments: two calls with one key are served by one plan."""

from __future__ import annotations

import numpy as np

from ogive.cpu.code import BIT, INT, WORD, Code, Value, Word
from ogive.cpu.interpreter import BODY_OFFSET, TYPE_OFFSET, python_api
from ogive.cpu.numpy_api import C_CONTIGUOUS, WRITEABLE, ArrayObject

_MOST_ARGUMENTS, _MOST_AXES = 10, 8


def is_type(argument: Word, python_type: type) -> Value:
    return (argument + TYPE_OFFSET)[0].equals(id(python_type))


class CallKey:
    """The key of a call whose first argument is `out` and whose second is an array.

    It has no length if an argument is anything but a plain array, a Python number, a tuple of those or None,
    or if `out` may overlap an input without starting where it starts.
    """

    def __init__(self, code: Code, arguments: Word, count: Word, shape_is_free: Value) -> None:
        self._code, self._arguments = code, arguments
        self.address = code.stack(8 * (2 + _MOST_ARGUMENTS * (4 + 2 * _MOST_AXES)))
        self.length, self.size, self.is_dense = code.variable(2), code.variable(1), code.variable(0)
        self._is_usable = code.variable(0)
        out_is_plain = code.either(arguments[0].equals(id(None)), is_type(arguments[0], np.ndarray))
        is_plain = code.both(out_is_plain, is_type(arguments[1], np.ndarray))
        with code.when(code.both(is_plain, count <= _MOST_ARGUMENTS)):
            self._is_usable.set(1)
            self.first = ArrayObject(arguments[1])
            with code.when(shape_is_free):
                self._find_if_dense(count)
            with code.loop(0, count) as index:
                self._add_argument(index)
        self.length.set(self.length * self._is_usable)

    def _find_if_dense(self, count: Word) -> None:
        code, first = self._code, self.first
        self.is_dense.set(1)
        with code.loop(0, count) as index, code.when(is_type(self._arguments[index], np.ndarray)):
            array = ArrayObject(self._arguments[index])
            with code.when(
                code.either((array.flags & C_CONTIGUOUS).equals(0), array.rank.differs(first.rank))
            ):
                self.is_dense.set(0)
            with code.loop(0, array.rank * self.is_dense) as axis:
                self.is_dense.set(code.select(array.shape[axis].equals(first.shape[axis]), self.is_dense, 0))
        with code.loop(0, first.rank) as axis:
            self.size.set(self.size * first.shape[axis])

    def _add(self, *words: Word | int) -> None:
        for word in words:
            self.address[self.length] = word
            self.length.set(self.length + 1)

    def _refuse_if(self, condition: Value) -> None:
        self._is_usable.set(self._code.select(condition, 0, self._is_usable))

    def _add_argument(self, index: Word) -> None:
        code, argument = self._code, self._arguments[index]
        # How a dense call allocates and stores depends only on its size's binade.
        binade = Word(code, code.intrinsic("llvm.ctlz.i64", WORD, [self.size.value, BIT(0)]))
        self.address[0], self.address[1] = self.is_dense, binade * self.is_dense
        self._add((argument + TYPE_OFFSET)[0])
        with code.branch(is_type(argument, np.ndarray)) as (array, other):
            with array:
                self._add_array(index)
            with other, code.branch(is_type(argument, tuple)) as (several, one):
                with several:
                    length = code.call(python_api("PyTuple_Size"), argument)
                    self._refuse_if(length > _MOST_AXES)
                    self._add(length)
                    with code.loop(0, length.at_most(_MOST_AXES)) as item:
                        self._add_scalar(code.call(python_api("PyTuple_GetItem"), argument, item))
                with one:
                    self._add_scalar(argument)

    def _add_scalar(self, argument: Word) -> None:
        code = self._code
        value, is_known = code.variable(argument), code.variable(0)
        for constant in (None, True, False):
            is_known.set(code.select(argument.equals(id(constant)), 1, is_known))
        with code.when(is_type(argument, float)):
            value.set((argument + BODY_OFFSET)[0])
            is_known.set(2)
        with code.when(is_type(argument, int)):
            overflow = code.stack(8)
            value.set(code.call(python_api("PyLong_AsLongLongAndOverflow"), argument, overflow))
            is_known.set(code.select(code.builder.icmp_signed("==", code.load(INT, overflow), INT(0)), 3, 0))
        self._refuse_if(is_known.equals(0))
        self._add(is_known, value)

    def _add_array(self, index: Word) -> None:
        code, array, out = self._code, ArrayObject(self._arguments[index]), self._arguments[0]
        self._add(array.dtype_code)
        with code.when(self.is_dense.equals(0)):
            self._refuse_if(array.rank > _MOST_AXES)
            self._add(array.rank)
            with code.loop(0, array.rank.at_most(_MOST_AXES)) as axis:
                self._add(array.shape[axis], array.strides[axis])
        with code.when(is_type(out, np.ndarray)):
            target = ArrayObject(out)
            (low, high), (out_low, out_high) = _extent(array), _extent(target)
            is_apart = code.either(high <= out_low, out_high <= low)
            self._refuse_if((target.flags & WRITEABLE).equals(0))
            self._refuse_if(code.both(code.builder.not_(is_apart), array.data.differs(target.data)))
            self._add(code.select(is_apart, 0, 1))


def _extent(array: ArrayObject) -> tuple[Word, Word]:
    """The first byte of an array's lowest element, and just past the first byte of its highest."""
    code = array.data.code
    # No element is wider than this, so a neighbour closer than that is taken to overlap.
    low, high = code.variable(array.data), code.variable(array.data + 8)
    with code.loop(0, array.rank) as axis:
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low.set(low + reach.at_most(0))
        high.set(high + reach.at_least(0))
    return low, high
