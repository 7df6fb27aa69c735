"""Native code that makes and calls Python objects, and keeps count of their references."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ogive.cpu.code import INT, VOID, WORD, Code, Value, Word
from ogive.cpu.interpreter import BODY_OFFSET, python_api

# No function makes more objects than this.
_MOST_OBJECTS = 256


def release(python_object: Word) -> None:
    python_object.code.call(python_api("Py_DecRef"), python_object, returns=VOID)


def held(python_object: Word) -> Word:
    python_object.code.call(python_api("Py_IncRef"), python_object, returns=VOID)
    return python_object


class Calls:
    """Calls of Python's interface. After a failure all are skipped, and `finish` frees what they made."""

    def __init__(self, code: Code) -> None:
        self.code, self.has_stopped = code, code.variable(0)
        self._made, self._count = code.stack(8 * _MOST_OBJECTS), code.variable(0)

    def __call__(self, name: str, *arguments: Word | int) -> Word:
        """A new object."""
        code, made = self.code, self.code.variable(0)
        with self.if_going():
            made.set(self.new(code.call(python_api(name), *arguments)))
        return made + 0

    def new(self, made: Word) -> Word:
        """Take charge of what a call gave: an object, or 0 on failure."""
        self.keep(made)
        self.stop_if(made.equals(0))
        return made

    def apply(self, function: Word, arguments: Word | int = 0, count: Word | int = 0) -> Word:
        """Call a Python object with this many objects, which lie at an address."""
        return self("PyObject_VectorcallDict", function, arguments, count, 0)

    def apply_to(self, function: Word, *arguments: Word) -> Word:
        places = self.code.stack(8 * len(arguments))
        for index, argument in enumerate(arguments):
            places[index] = argument
        return self.apply(function, places, len(arguments))

    def keep(self, python_object: Word) -> None:
        self._made[self._count] = python_object
        self._count.set(self._count + 1)

    def is_true(self, name: str, *arguments: Word | int) -> Value:
        """For a function that gives an int, and below zero on failure."""
        code, answer = self.code, self.code.variable(0)
        with self.if_going():
            answer.set(
                Word(code, code.builder.sext(code.call(python_api(name), *arguments, returns=INT), WORD))
            )
            self.stop_if(answer < 0)
        return answer > 0

    def stop_if(self, condition: Value) -> None:
        self.has_stopped.set(self.code.select(condition, 1, self.has_stopped))

    def if_going(self) -> AbstractContextManager[object]:
        return self.code.when(self.has_stopped.equals(0))

    def finish(self, result: Word) -> None:
        held(result)
        with self.code.loop(0, self._count) as index:
            release(self._made[index])
        self.code.finish(result)


class Items:
    """Objects gathered for a tuple or a call."""

    def __init__(self, calls: Calls) -> None:
        self._calls, self._items, self.count = (
            calls,
            calls.code.stack(8 * _MOST_OBJECTS),
            calls.code.variable(0),
        )

    def add(self, python_object: Word) -> None:
        self._items[self.count] = python_object
        self.count.set(self.count + 1)

    def __getitem__(self, index: Word) -> Word:
        return self._items[index]

    def passed_to(self, function: Word) -> Word:
        return self._calls.apply(function, self._items, self.count)

    def as_tuple(self) -> Word:
        code, made = self._calls.code, self._calls("PyTuple_New", self.count)
        with self._calls.if_going(), code.loop(0, self.count) as index:
            (made + tuple.__basicsize__)[index] = held(self[index])
        return made


def item_of(python_tuple: Word, index: Word | int) -> Word:
    return (python_tuple + tuple.__basicsize__)[index]


def length_of(python_tuple: Word) -> Word:
    return (python_tuple + BODY_OFFSET)[0]


@contextmanager
def each_of(python_tuple: Word) -> Iterator[Word]:
    with python_tuple.code.loop(0, length_of(python_tuple)) as index:
        yield item_of(python_tuple, index)
