"""SciPy's and NumPy's functions, and the plain NumPy that people write where there is none."""

from ogive.backends.backend import Backend, Namesake

_FUNCTION = {
    "tanh": "np.tanh(x)",
    "sigmoid": "special.expit(x)",
    "log_sigmoid": "special.log_expit(x)",
    "logit": "special.logit(x)",
    "softplus": "special.softplus(x)",
    "step": "np.heaviside(x - {threshold}, 0)",
    "relu": "np.maximum(x, 0)",
    "relu6": "np.clip(x, 0, 6)",
    "hardtanh": "np.clip(x, {min_val}, {max_val})",
    "softmax": "special.softmax(x, axis={axis})",
    "log_softmax": "special.log_softmax(x, axis={axis})",
    "logsumexp": "special.logsumexp(x, axis={axis})",
}

# NumPy's own, where SciPy has one too.
_NUMPY = {
    "softplus": "np.logaddexp(x, 0)",
    "logsumexp": "np.logaddexp.reduce(x, axis={axis})",
}

_PLAIN = {
    "sigmoid": "1 / (1 + np.exp(-x))",
    "softsign": "x / (1 + np.abs(x))",
    "log_sigmoid": "-np.log1p(np.exp(-x))",
    "logit": "np.log(x / (1 - x))",
    "tanhshrink": "x - np.tanh(x)",
    "softplus": "np.log1p(np.exp(x))",
    "softplus_inverse": "np.log(np.expm1(x))",
    "squareplus": "(x + np.sqrt(x * x + {b})) / 2",
    "elu": "np.where(x > 0, x, {alpha} * np.expm1(x))",
    "celu": "np.where(x > 0, x, {alpha} * np.expm1(x / {alpha}))",
    "selu": "1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))",
    "gelu": "x * special.ndtr(x)",
    "gelu_tanh": "0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))",
    "quick_gelu": "x / (1 + np.exp(-1.702 * x))",
    "silu": "x / (1 + np.exp(-x))",
    "mish": "x * np.tanh(np.log1p(np.exp(x)))",
    "step": "(x > {threshold}).astype(x.dtype)",
    "relu_squared": "np.square(np.maximum(x, 0))",
    "leaky_relu": "np.where(x > 0, x, {negative_slope} * x)",
    "prelu": "np.where(x > 0, x, weight * x)",
    "hardsigmoid": "np.clip(x + 3, 0, 6) / 6",
    "hardswish": "x * np.clip(x + 3, 0, 6) / 6",
    "softshrink": "x - np.clip(x, -{lambd}, {lambd})",
    "hardshrink": "np.where(np.abs(x) <= {lambd}, 0, x)",
    "threshold": "np.where(x <= {threshold}, {value}, x)",
    "glu": "value / (1 + np.exp(-gate))",
    "reglu": "np.maximum(gate, 0) * value",
    "geglu": "gate * special.ndtr(gate) * value",
    "geglu_tanh": "gate / (1 + np.exp(-1.5957691216057308 * gate * (1 + 0.044715 * gate * gate))) * value",
    "swiglu": "gate / (1 + np.exp(-gate)) * value",
    "softmin": "special.softmax(-x, axis={axis})",
}

_NAMESAKES = (
    Namesake("softmax", "special.softmax(x)", "softmax(x, axis=None)"),
    Namesake("log_softmax", "special.log_softmax(x)", "log_softmax(x, axis=None)"),
    Namesake("logsumexp", "special.logsumexp(x)", "logsumexp(x, axis=None)"),
)

BACKEND = Backend(
    name="scipy",
    title="SciPy",
    has_gradients=False,
    install_hint="pip install scipy",
    imports="import numpy as np\nfrom scipy import special",
    takes_many_axes=True,
    cpu_only=True,
    on_request=("plain",),
    table={"function": _FUNCTION, "numpy": _NUMPY, "plain": _PLAIN},
    namesakes=_NAMESAKES,
)
