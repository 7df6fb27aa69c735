"""The public elementwise and gated functions."""

from __future__ import annotations

from typing import Any

from ogive.api.calls import entries, public


@public
def tanh(x: Any, *, out: Any = None) -> Any:
    """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)"""
    return entries["tanh"].call(out, x)


@public
def sigmoid(x: Any, *, out: Any = None) -> Any:
    """1 / (1 + e⁻ˣ)"""
    return entries["sigmoid"].call(out, x)


@public
def softsign(x: Any, *, out: Any = None) -> Any:
    """x / (1 + |x|)"""
    return entries["softsign"].call(out, x)


@public
def log_sigmoid(x: Any, *, out: Any = None) -> Any:
    """log(1 / (1 + e⁻ˣ))"""
    return entries["log_sigmoid"].call(out, x)


@public
def logit(x: Any, *, out: Any = None) -> Any:
    """log(x / (1 − x))"""
    return entries["logit"].call(out, x)


@public
def tanhshrink(x: Any, *, out: Any = None) -> Any:
    """x − tanh x"""
    return entries["tanhshrink"].call(out, x)


@public
def softplus(x: Any, *, beta: float = 1, out: Any = None) -> Any:
    """log(1 + e^(βx)) / β"""
    return entries["softplus"].call(out, x, beta)


@public
def softplus_inverse(x: Any, *, out: Any = None) -> Any:
    """log(eˣ − 1)"""
    return entries["softplus_inverse"].call(out, x)


@public
def squareplus(x: Any, *, b: float = 4, out: Any = None) -> Any:
    """(x + √(x² + b)) / 2"""
    return entries["squareplus"].call(out, x, b)


@public
def elu(x: Any, *, alpha: float = 1, out: Any = None) -> Any:
    """x if x > 0, else α(eˣ − 1)"""
    return entries["elu"].call(out, x, alpha)


@public
def celu(x: Any, *, alpha: float = 1, out: Any = None) -> Any:
    """x if x > 0, else α(e^(x/α) − 1)"""
    return entries["celu"].call(out, x, alpha)


@public
def selu(x: Any, *, out: Any = None) -> Any:
    """1.0507… · elu(x) with α = 1.6732…"""
    return entries["selu"].call(out, x)


@public
def gelu(x: Any, *, out: Any = None) -> Any:
    """x Φ(x)"""
    return entries["gelu"].call(out, x)


@public
def gelu_tanh(x: Any, *, out: Any = None) -> Any:
    """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2"""
    return entries["gelu_tanh"].call(out, x)


@public
def quick_gelu(x: Any, *, out: Any = None) -> Any:
    """x σ(1.702 x)"""
    return entries["quick_gelu"].call(out, x)


@public
def silu(x: Any, *, out: Any = None) -> Any:
    """x σ(x)"""
    return entries["silu"].call(out, x)


@public
def mish(x: Any, *, out: Any = None) -> Any:
    """x tanh(softplus x)"""
    return entries["mish"].call(out, x)


@public
def step(x: Any, *, threshold: float = 0, out: Any = None) -> Any:
    """1 if x > threshold, else 0"""
    return entries["step"].call(out, x, threshold)


@public
def relu(x: Any, *, out: Any = None) -> Any:
    """max(x, 0)"""
    return entries["relu"].call(out, x)


@public
def relu6(x: Any, *, out: Any = None) -> Any:
    """min(max(x, 0), 6)"""
    return entries["relu6"].call(out, x)


@public
def relu_squared(x: Any, *, out: Any = None) -> Any:
    """max(x, 0)²"""
    return entries["relu_squared"].call(out, x)


@public
def leaky_relu(x: Any, *, negative_slope: float = 0.01, out: Any = None) -> Any:
    """x if x > 0, else negative_slope · x"""
    return entries["leaky_relu"].call(out, x, negative_slope)


@public
def prelu(x: Any, weight: Any, axis: int | None = None, *, out: Any = None) -> Any:
    """x if x > 0, else weight · x

    The weight broadcasts as in NumPy, or is 1-D along `axis`. Without `axis`, a 1-D weight goes along
    axis 1 or the last axis, whichever it fits; where it fits both, `axis` must say which.
    """
    return entries["prelu"].call(out, x, weight, axis)


@public
def hardtanh(x: Any, *, min_val: float = -1, max_val: float = 1, out: Any = None) -> Any:
    """min(max(x, min_val), max_val)"""
    return entries["hardtanh"].call(out, x, min_val, max_val)


@public
def hardsigmoid(x: Any, *, out: Any = None) -> Any:
    """min(max(x + 3, 0), 6) / 6"""
    return entries["hardsigmoid"].call(out, x)


@public
def hardswish(x: Any, *, out: Any = None) -> Any:
    """x · hardsigmoid x"""
    return entries["hardswish"].call(out, x)


@public
def softshrink(x: Any, *, lambd: float = 0.5, out: Any = None) -> Any:
    """0 if |x| ≤ λ, else x ∓ λ"""
    return entries["softshrink"].call(out, x, lambd)


@public
def hardshrink(x: Any, *, lambd: float = 0.5, out: Any = None) -> Any:
    """0 if |x| ≤ λ, else x"""
    return entries["hardshrink"].call(out, x, lambd)


@public
def threshold(x: Any, *, threshold: float = 1, value: float = 0, out: Any = None) -> Any:
    """x if x > threshold, else value"""
    return entries["threshold"].call(out, x, threshold, value)


@public
def glu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """sigmoid(gate) · value"""
    return entries["glu"].call(out, gate, value)


@public
def reglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """relu(gate) · value"""
    return entries["reglu"].call(out, gate, value)


@public
def geglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """gelu(gate) · value"""
    return entries["geglu"].call(out, gate, value)


@public
def geglu_tanh(gate: Any, value: Any, *, out: Any = None) -> Any:
    """gelu_tanh(gate) · value"""
    return entries["geglu_tanh"].call(out, gate, value)


@public
def swiglu(gate: Any, value: Any, *, out: Any = None) -> Any:
    """silu(gate) · value"""
    return entries["swiglu"].call(out, gate, value)
