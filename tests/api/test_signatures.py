"""The public functions agree with their records, and travel between processes."""

import copy
import inspect
import pickle
import pydoc
import subprocess
import sys
import typing

import pytest
from support.forms import FORMS

import ogive
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE

each_form = pytest.mark.parametrize("function", FORMS, ids=str)


def test_the_exports_are_the_catalogue_and_a_few_more():
    others = {"compare", "plot", "derivative", "vjp", "get_num_threads", "set_num_threads"}
    others.add("replace_activations")
    assert set(ogive.__all__) == set(dir(ogive)) >= CATALOGUE.keys() | others


@each_form
def test_signature(function):
    record, parameters = function.record, inspect.signature(function.function).parameters.values()
    positional = dict.fromkeys(
        ["cotangent"] * (function.way == "vjp") + [*record.operands], inspect.Parameter.empty
    )
    keywords = {**record.defaults, "out": None}
    if record.kind == "row":
        positional["axis"] = -1
        keywords |= {"dim": None, "mask": None} | ({"keepdims": False} if record.reduces else {})
    elif "weight" in record.operands:
        positional["axis"] = None
    assert [(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == [
        *positional.items()
    ]
    assert {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY} == keywords


@pytest.mark.parametrize("name", CATALOGUE)
def test_help_gives_the_equation_the_purpose_and_the_bounds(name):
    function, record = getattr(ogive, name), CATALOGUE[name]
    assert function.__doc__.splitlines()[0] == record.equation_text
    assert record.purpose in pydoc.render_doc(function)
    assert all(f"{record.bound(dtype):g} in {dtype}" in function.__doc__ for dtype in DTYPES)
    assert typing.get_type_hints(function).keys() == {*inspect.signature(function).parameters, "return"}


@each_form
def test_pickling_and_copying_give_the_same_function(function):
    original = function.function
    assert pickle.loads(pickle.dumps(original)) is original
    assert copy.deepcopy(original) is original


def test_gradients_have_distinct_names_and_give_their_equations():
    assert len({each.function.__name__ for each in FORMS}) == len(FORMS)
    for each in FORMS:
        assert each.record.equation_text in each.function.__doc__
        assert typing.get_type_hints(each.function)


def test_a_pickled_gradient_loads_in_a_process_that_has_not_made_it():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0.0, beta=2))"
    pickled = pickle.dumps(ogive.derivative(ogive.softplus, order=2))
    assert float(subprocess.check_output([sys.executable, "-c", script], input=pickled)) == 0.5
