"""What `ogive show` says of the frameworks. tests/backends/test_tables.py runs each line and namesake."""

from pathlib import Path

import pytest

from ogive.backends import BACKENDS
from ogive.functions import CATALOGUE
from ogive.lab.porting import porting_lines, spellings


def spelled(backend, function):
    return [operator.expression for operator in spellings(BACKENDS[backend], CATALOGUE[function])]


def sections(function):
    return "\n".join(porting_lines(CATALOGUE[function])).partition("Beware")[::2]


def test_the_spellings_come_apart_from_the_namesakes():
    same, other = sections("gelu")
    assert "jax.nn.gelu(x, approximate=False)" in same
    assert "nn.GELU(approximate=False)(x)" in same
    assert "jax.nn.gelu(x)" not in same
    assert "jax.nn.gelu(x) is gelu_tanh(x)" in other
    assert "F.softmax(x) is softmax(x, axis=0) if x is 3-D" in sections("softmax")[1]
    assert not sections("tanh")[1]


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "ogive"])
def test_every_function_is_spelled_and_every_namesake_shown(backend):
    for function in CATALOGUE:
        assert spelled(backend, function)[0] in sections(function)[0]
    for claim in BACKENDS[backend].namesakes:
        assert f"{claim.expression} is {claim.computes}" in sections(claim.function)[1]


def test_parts_are_put_together_only_where_there_is_no_proven_operator():
    assert spelled("onnxruntime", "silu") == ["op.Swish(x)"]
    assert spelled("mindspore", "swiglu") == ["ops.silu(gate) * value"]


def test_the_guide_shows_what_the_command_prints():
    guide = (Path(__file__).parents[2] / "docs" / "porting.md").read_text(encoding="utf-8")
    assert "\n".join(porting_lines(CATALOGUE["gelu"])) + "\n```" in guide
