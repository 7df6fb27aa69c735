import pytest

from ogive.lab.bench import contenders
from ogive.lab.bench.contenders import choose_contenders
from ogive.lab.bench.grid import make_grid


@pytest.mark.parametrize(
    ("backends", "titles"),
    [
        ([], ["ogive", "PyTorch", "JAX"]),
        (["mindspore=python"], ["ogive", "PyTorch", "JAX", "MindSpore"]),
        (["tensorflow", "mindspore=python"], ["ogive", "TensorFlow", "MindSpore"]),
        (["ogive"], ["ogive"]),
    ],
)
def test_names_choose_the_peers_and_commands_add_to_them(monkeypatch, backends, titles):
    monkeypatch.setattr(contenders, "installed", lambda: ["ogive", "torch", "jax", "tensorflow"])
    assert [who.title for who in choose_contenders(backends)] == titles


def test_a_peer_gets_every_ordinary_way_and_the_compiler_only_gated_functions():
    _, scipy, compiled = choose_contenders(["scipy"], compiled=True)
    sigmoid, swiglu = make_grid(["sigmoid", "swiglu"], sizes=["5"])
    assert [operator.entry for operator in scipy.operators(sigmoid)] == ["function", "plain"]
    assert not compiled.operators(sigmoid)
    assert [operator.expression for operator in compiled.operators(swiglu)] == ["F.silu(gate) * value"]
