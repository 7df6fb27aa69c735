"""ONNX Runtime's operators. `op.Name(...)` is a node of the standard operator set."""

from ogive.backends.backend import Backend, Namesake

_OPERATOR = {
    "tanh": "op.Tanh(x)",
    "sigmoid": "op.Sigmoid(x)",
    "softsign": "op.Softsign(x)",
    "softplus": "op.Softplus(x)",
    "elu": "op.Elu(x, alpha={alpha})",
    "celu": "op.Celu(x, alpha={alpha})",
    "selu": "op.Selu(x)",
    "gelu": "op.Gelu(x)",
    "gelu_tanh": "op.Gelu(x, approximate='tanh')",
    "quick_gelu": "op.Swish(x, alpha=1.702)",
    "silu": "op.Swish(x)",
    "mish": "op.Mish(x)",
    "relu": "op.Relu(x)",
    "relu6": "op.Clip(x, 0.0, 6.0)",
    "leaky_relu": "op.LeakyRelu(x, alpha={negative_slope})",
    "prelu": "op.PRelu(x, weight)",
    "hardtanh": "op.Clip(x, {min_val}, {max_val})",
    "hardsigmoid": "op.HardSigmoid(x, alpha=1 / 6)",
    "hardswish": "op.HardSwish(x)",
    "softshrink": "op.Shrink(x, lambd={lambd}, bias={lambd})",
    "hardshrink": "op.Shrink(x, lambd={lambd})",
    "threshold": "op.ThresholdedRelu(x, alpha={threshold})",
    "softmax": "op.Softmax(x, axis={axis})",
    "log_softmax": "op.LogSoftmax(x, axis={axis})",
    "logsumexp": "op.ReduceLogSumExp(x, [{axis}], keepdims=0)",
}

_COMPOSED = {
    "log_sigmoid": "op.Log(op.Sigmoid(x))",
    "logit": "op.Log(op.Div(x, op.Sub(1.0, x)))",
    "tanhshrink": "op.Sub(x, op.Tanh(x))",
    "softplus_inverse": "op.Log(op.Sub(op.Exp(x), 1.0))",
    "squareplus": "op.Mul(op.Add(x, op.Sqrt(op.Add(op.Mul(x, x), {b}))), 0.5)",
    "quick_gelu": "op.Mul(x, op.Sigmoid(op.Mul(x, 1.702)))",
    "silu": "op.Mul(x, op.Sigmoid(x))",
    "step": "op.CastLike(op.Greater(x, {threshold}), x)",
    "relu_squared": "op.Pow(op.Relu(x), 2.0)",
    "glu": "op.Mul(op.Sigmoid(gate), value)",
    "reglu": "op.Mul(op.Relu(gate), value)",
    "geglu": "op.Mul(op.Gelu(gate), value)",
    "geglu_tanh": "op.Mul(op.Gelu(gate, approximate='tanh'), value)",
    "swiglu": "op.Mul(op.Mul(gate, op.Sigmoid(gate)), value)",
    "softmin": "op.Softmax(op.Neg(x), axis={axis})",
}

_NAMESAKES = (
    Namesake("hardsigmoid", "op.HardSigmoid(x)", "hardtanh(0.2 * x + 0.5, min_val=0)"),
    Namesake("softshrink", "op.Shrink(x)", "hardshrink(x)"),
    Namesake("logsumexp", "op.ReduceLogSumExp(x, keepdims=0)", "logsumexp(x, axis=None)"),
)

BACKEND = Backend(
    name="onnxruntime",
    title="ONNX Runtime",
    has_gradients=False,
    install_hint="pip install onnxruntime",
    imports="import onnxruntime",
    modes=("graph",),
    table={"operator": _OPERATOR, "composed": _COMPOSED},
    namesakes=_NAMESAKES,
)
