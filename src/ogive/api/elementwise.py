"""The public elementwise and gated functions."""

from __future__ import annotations

from typing import Any

from ogive.api.calls import callers, public


@public
def tanh(x: Any, *, out: Any = None) -> Any:
    """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)"""
    return callers.tanh.plain(x, out)


@public
def sigmoid(x: Any, *, out: Any = None) -> Any:
    """1 / (1 + e⁻ˣ)"""
    return callers.sigmoid.plain(x, out)


@public
def softsign(x: Any, *, out: Any = None) -> Any:
    """x / (1 + |x|)"""
    return callers.softsign.plain(x, out)


@public
def log_sigmoid(x: Any, *, out: Any = None) -> Any:
    """log(1 / (1 + e⁻ˣ))"""
    return callers.log_sigmoid.plain(x, out)


@public
def logit(x: Any, *, out: Any = None) -> Any:
    """log(x / (1 − x))"""
    return callers.logit.plain(x, out)


@public
def tanhshrink(x: Any, *, out: Any = None) -> Any:
    """x − tanh x"""
    return callers.tanhshrink.plain(x, out)


@public
def softplus(x: Any, *, beta: float = 1, out: Any = None) -> Any:
    """log(1 + e^(βx)) / β"""
    return callers.softplus.with_parameters(x, out, beta)


@public
def softplus_inverse(x: Any, *, out: Any = None) -> Any:
    """log(eˣ − 1)"""
    return callers.softplus_inverse.plain(x, out)


@public
def squareplus(x: Any, *, b: float = 4, out: Any = None) -> Any:
    """(x + √(x² + b)) / 2"""
    return callers.squareplus.with_parameters(x, out, b)


@public
def elu(x: Any, *, alpha: float = 1, out: Any = None) -> Any:
    """x if x > 0, else α(eˣ − 1)"""
    return callers.elu.with_parameters(x, out, alpha)


@public
def celu(x: Any, *, alpha: float = 1, out: Any = None) -> Any:
    """x if x > 0, else α(e^(x/α) − 1)"""
    return callers.celu.with_parameters(x, out, alpha)


@public
def selu(x: Any, *, out: Any = None) -> Any:
    """1.0507… · elu(x) with α = 1.6732…"""
    return callers.selu.plain(x, out)


@public
def gelu(x: Any, *, out: Any = None) -> Any:
    """x Φ(x)"""
    return callers.gelu.plain(x, out)


@public
def gelu_tanh(x: Any, *, out: Any = None) -> Any:
    """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2"""
    return callers.gelu_tanh.plain(x, out)


@public
def quick_gelu(x: Any, *, out: Any = None) -> Any:
    """x σ(1.702 x)"""
    return callers.quick_gelu.plain(x, out)


@public
def silu(x: Any, *, out: Any = None) -> Any:
    """x σ(x)"""
    return callers.silu.plain(x, out)


@public
def mish(x: Any, *, out: Any = None) -> Any:
    """x tanh(softplus x)"""
    return callers.mish.plain(x, out)


@public
def step(x: Any, *, threshold: float = 0, out: Any = None) -> Any:
    """1 if x > threshold, else 0"""
    return callers.step.with_parameters(x, out, threshold)


@public
def relu(x: Any, *, out: Any = None) -> Any:
    """max(x, 0)"""
    return callers.relu.plain(x, out)


@public
def relu6(x: Any, *, out: Any = None) -> Any:
    """min(max(x, 0), 6)"""
    return callers.relu6.plain(x, out)


@public
def relu_squared(x: Any, *, out: Any = None) -> Any:
    """max(x, 0)²"""
    return callers.relu_squared.plain(x, out)


@public
def leaky_relu(x: Any, *, negative_slope: float = 0.01, out: Any = None) -> Any:
    """x if x > 0, else negative_slope · x"""
    return callers.leaky_relu.with_parameters(x, out, negative_slope)


@public
def prelu(x: Any, weight: Any, axis: int | None = None, *, out: Any = None) -> Any:
    """x if x > 0, else weight · x

    The weight broadcasts as in NumPy, or is 1-D along `axis`. Without `axis`, a 1-D weight goes along
    axis 1 or the last axis, whichever it fits; where it fits both, `axis` must say which.
    """
    return callers.prelu.general((x, weight), out, (), axis)


@public
def hardtanh(x: Any, *, min_val: float = -1, max_val: float = 1, out: Any = None) -> Any:
    """min(max(x, min_val), max_val)"""
    return callers.hardtanh.with_parameters(x, out, min_val, max_val)


@public
def hardsigmoid(x: Any, *, out: Any = None) -> Any:
    """min(max(x + 3, 0), 6) / 6"""
    return callers.hardsigmoid.plain(x, out)


@public
def hardswish(x: Any, *, out: Any = None) -> Any:
    """x · hardsigmoid x"""
    return callers.hardswish.plain(x, out)


@public
def softshrink(x: Any, *, lambd: float = 0.5, out: Any = None) -> Any:
    """0 if |x| ≤ λ, else x ∓ λ"""
    return callers.softshrink.with_parameters(x, out, lambd)


@public
def hardshrink(x: Any, *, lambd: float = 0.5, out: Any = None) -> Any:
    """0 if |x| ≤ λ, else x"""
    return callers.hardshrink.with_parameters(x, out, lambd)


@public
def threshold(x: Any, *, threshold: float = 1, value: float = 0, out: Any = None) -> Any:
    """x if x > threshold, else value"""
    return callers.threshold.with_parameters(x, out, threshold, value)


@public
def glu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """sigmoid(gate) · value"""
    return callers.glu.general((gate, value), out)


@public
def reglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """relu(gate) · value"""
    return callers.reglu.general((gate, value), out)


@public
def geglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """gelu(gate) · value"""
    return callers.geglu.general((gate, value), out)


@public
def geglu_tanh(gate: Any, value: Any, *, out: Any = None) -> Any:
    """gelu_tanh(gate) · value"""
    return callers.geglu_tanh.general((gate, value), out)


@public
def swiglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """silu(gate) · value"""
    return callers.swiglu.general((gate, value), out)
