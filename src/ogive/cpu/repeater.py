"""Repeat a call on another library's arrays without running a line of Python.

`replay` reads NumPy's arrays in memory. This knows no layout: it makes a key of what the library's own
accessors say. Between two matrix products the caches are cold, and each Python frame costs microseconds.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ogive.cpu.code import INT, VOID, Code, Value, Variable, Word
from ogive.cpu.interpreter import TYPE_OFFSET, builtin, python_api
from ogive.cpu.jit import compile_module, new_function, once
from ogive.cpu.objects import Calls, Items, each_of, held, item_of, length_of

MOST_REMEMBERED = 1024
_MOST_ARGUMENTS, _MOST_FOR_ONE_KEY = 10, 8
# An array without memory counts its offset from a null pointer, and no offset is larger than this.
_LARGEST_OFFSET = 1 << 44


class Recipe(NamedTuple):
    """How to make any call like a given one."""

    # Each gives a new array for a result.
    makers: tuple[Callable[[], Any], ...]
    # Takes the addresses of the arrays among the arguments, of `out` and of the results, then the parameters.
    launch: Callable[..., Any]
    parameters: tuple[float, ...] = ()
    # finish(found, out, arguments). `found` is one result, a pair, or without makers what `launch` gave.
    finish: Callable[..., Any] | None = None


class Library(NamedTuple):
    array_types: frozenset[type]
    # A key holds each array's shape, every other argument, and these states of the thread.
    shape_of: Callable[[Any], Any]
    states: tuple[Callable[[], Any], ...]
    # If one of these gives a true value, the call is declined before any array is touched.
    vetoes: tuple[Callable[[], Any], ...]
    # For an array, a test of whether another is like it in all else that a recipe depends on.
    likeness_to: Callable[[Any], Callable[[Any], bool]]
    address_of: Callable[[Any], int]
    has_no_memory: Callable[[Any], bool]


_Planner = Callable[[Any, tuple[Any, ...]], Recipe | None]


def repeater(library: Library, recipe_for: _Planner) -> Callable[..., Any]:
    """`f(out, arguments)`. It gives None, with nothing written, where there is no key or no recipe."""
    recipes: dict[object, Any] = {}
    find = functools.partial(find_recipe, library, recipe_for, recipes)
    return builtin("repeat", _repeat(), (*library, recipes, find))


def find_recipe(
    library: Library, recipe_for: _Planner, recipes: dict[object, Any], key: object, out: Any, arguments: Any
) -> Recipe | None:
    """For a call unlike any before. A key leads to a few recipes, each with a test for each of its arrays."""
    if (recipe := recipe_for(out, arguments)) is not None:
        if len(recipes) >= MOST_REMEMBERED:
            recipes.clear()
        tests = tuple(
            library.likeness_to(each) for each in (*arguments, out) if type(each) in library.array_types
        )
        recipes[key] = ((tests, recipe), *recipes.get(key, ()))[:_MOST_FOR_ONE_KEY]
    return recipe


@once
def _repeat() -> int:
    code = new_function(3)
    own, given, _ = code.arguments
    out, arguments = given[0], given[1]
    library = {name: item_of(own, index) for index, name in enumerate((*Library._fields, "recipes", "find"))}
    calls, result = Calls(code), code.variable(id(None))
    words, arrays = Items(calls), Items(calls)
    key = _write_key(calls, library, arrays, words)
    recipe = _write_search(calls, library["recipes"], key, arrays)
    with code.branch(code.call(python_api("PyErr_Occurred")).differs(0)) as (failed, fine):
        with failed, code.branch(_is_ordinary_error(code)) as (ordinary, interrupted):
            # Such as an array without strides, or an option that cannot be hashed.
            with ordinary:
                code.call(python_api("PyErr_Clear"), returns=VOID)
            with interrupted:
                result.set(0)
        with fine, calls.if_going():
            with code.when(recipe.equals(0)):
                recipe.set(calls.apply_to(library["find"], key, out, arguments))
                result.set(recipe)
            with calls.if_going(), code.when(recipe.differs(id(None))):
                result.set(_write_recipe(calls, recipe, words))
    calls.finish(result)
    return compile_module(code, effort=1)(code)


def _is_ordinary_error(code: Code) -> Value:
    matches = code.call(python_api("PyErr_ExceptionMatches"), id(Exception), returns=INT)
    return code.builder.icmp_signed("!=", matches, INT(0))


def _write_key(calls: Calls, library: dict[str, Word], arrays: Items, addresses: Items) -> Word:
    """It also gathers the arrays and their addresses."""
    code, key = calls.code, Items(calls)
    out, arguments = code.arguments[1][0], code.arguments[1][1]
    with each_of(library["vetoes"]) as veto:
        calls.stop_if(calls.is_true("PyObject_IsTrue", calls.apply(veto)))
    with each_of(library["states"]) as state:
        key.add(calls.apply(state))
    count = length_of(arguments)
    calls.stop_if(count > _MOST_ARGUMENTS)
    with calls.if_going(), code.loop(0, count + 1) as index:
        argument = code.variable(out)
        with code.when(index < count):
            argument.set(item_of(arguments, index))
        kind = (argument + TYPE_OFFSET)[0]
        key.add(kind)
        with code.branch(calls.is_true("PySet_Contains", library["array_types"], kind)) as (array, other):
            with array:
                address = calls.apply_to(library["address_of"], argument)
                addresses.add(address)
                with (
                    calls.if_going(),
                    code.when(code.call(python_api("PyLong_AsSsize_t"), address) < _LARGEST_OFFSET),
                ):
                    is_null = calls.apply_to(library["has_no_memory"], argument)
                    calls.stop_if(is_null.equals(id(True)))
                arrays.add(argument)
                key.add(calls.apply_to(library["shape_of"], argument))
            with other:
                key.add(argument)
    return key.as_tuple()


def _write_search(calls: Calls, recipes: Word, key: Word, arrays: Items) -> Variable:
    """The remembered recipe, or 0."""
    code, recipe = calls.code, calls.code.variable(0)
    with calls.if_going():
        # Held, because another thread may clear the memory while the kernel runs.
        candidates = held(code.call(python_api("PyDict_GetItemWithError"), recipes, key))
        calls.keep(candidates)
        with code.when(candidates.differs(0)), each_of(candidates) as candidate, code.when(recipe.equals(0)):
            recipe.set(item_of(candidate, 1))
            with code.loop(0, arrays.count) as index:
                fits = calls.apply_to(item_of(item_of(candidate, 0), index), arrays[index])
                recipe.set(code.select(fits.equals(id(True)), recipe, 0))
    return recipe


def _write_recipe(calls: Calls, recipe: Word, words: Items) -> Word:
    """The call's result, or 0 with an exception set."""
    code, results = calls.code, Items(calls)
    makers, launch, parameters, finish = (item_of(recipe, index) for index in range(len(Recipe._fields)))
    address_of, found = item_of(code.arguments[0], Library._fields.index("address_of")), code.variable(0)
    with each_of(makers) as make:
        found.set(calls.apply(make))
        results.add(found)
        words.add(calls.apply_to(address_of, found))
    with each_of(parameters) as parameter:
        words.add(parameter)
    launched = words.passed_to(launch)
    found.set(code.select(results.count.equals(0), launched, found))
    with code.when(results.count > 1):
        found.set(results.as_tuple())
    with code.when(finish.differs(id(None))):
        found.set(calls.apply_to(finish, found, code.arguments[1][0], code.arguments[1][1]))
    return code.select(calls.has_stopped.equals(0), found, 0)
