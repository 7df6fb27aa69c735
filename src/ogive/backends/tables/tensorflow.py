"""TensorFlow's operators, and Keras's activations, operations and layers on top of them."""

from ogive.backends.backend import Backend

_FUNCTION = {
    "tanh": "tf.nn.tanh(x)",
    "sigmoid": "tf.nn.sigmoid(x)",
    "softsign": "tf.nn.softsign(x)",
    "log_sigmoid": "tf.math.log_sigmoid(x)",
    "softplus": "tf.nn.softplus(x)",
    "elu": "tf.nn.elu(x)",
    "selu": "tf.nn.selu(x)",
    "gelu": "tf.nn.gelu(x)",
    "gelu_tanh": "tf.nn.gelu(x, approximate=True)",
    "quick_gelu": "tf.nn.silu(x, beta=1.702)",
    "silu": "tf.nn.silu(x)",
    "relu": "tf.nn.relu(x)",
    "relu6": "tf.nn.relu6(x)",
    "leaky_relu": "tf.nn.leaky_relu(x, alpha={negative_slope})",
    "hardtanh": "tf.clip_by_value(x, {min_val}, {max_val})",
    "softmax": "tf.nn.softmax(x, axis={axis})",
    "log_softmax": "tf.nn.log_softmax(x, axis={axis})",
    "logsumexp": "tf.reduce_logsumexp(x, axis={axis})",
}

_KERAS = {
    "tanh": "keras.activations.tanh(x)",
    "sigmoid": "keras.activations.sigmoid(x)",
    "softsign": "keras.activations.softsign(x)",
    "log_sigmoid": "keras.activations.log_sigmoid(x)",
    "tanhshrink": "keras.activations.tanh_shrink(x)",
    "softplus": "keras.activations.softplus(x)",
    "squareplus": "keras.activations.squareplus(x, b={b})",
    "elu": "keras.activations.elu(x, alpha={alpha})",
    "celu": "keras.activations.celu(x, alpha={alpha})",
    "selu": "keras.activations.selu(x)",
    "gelu": "keras.activations.gelu(x)",
    "gelu_tanh": "keras.activations.gelu(x, approximate=True)",
    "silu": "keras.activations.silu(x)",
    "mish": "keras.activations.mish(x)",
    "relu": "keras.activations.relu(x)",
    "relu6": "keras.activations.relu6(x)",
    "leaky_relu": "keras.activations.leaky_relu(x, negative_slope={negative_slope})",
    "hardtanh": "keras.activations.hard_tanh(x)",
    "hardsigmoid": "keras.activations.hard_sigmoid(x)",
    "hardswish": "keras.activations.hard_swish(x)",
    "softshrink": "keras.activations.soft_shrink(x, threshold={lambd})",
    "hardshrink": "keras.activations.hard_shrink(x, threshold={lambd})",
    "threshold": "keras.activations.threshold(x, {threshold}, {value})",
    "glu": "keras.activations.glu(tf.concat((value, gate), -1))",
    "softmax": "keras.activations.softmax(x, axis={axis})",
    "log_softmax": "keras.activations.log_softmax(x, axis={axis})",
}

_KERAS_OPS = {
    "gelu": "keras.ops.gelu(x, approximate=False)",
    "gelu_tanh": "keras.ops.gelu(x)",
    "logsumexp": "keras.ops.logsumexp(x, axis={axis})",
}

_KERAS_LAYERS = {
    "elu": "keras.layers.ELU(alpha={alpha})(x)",
    "relu": "keras.layers.ReLU()(x)",
    "relu6": "keras.layers.ReLU(max_value=6.0)(x)",
    "leaky_relu": "keras.layers.LeakyReLU(negative_slope={negative_slope})(x)",
    "softmax": "keras.layers.Softmax(axis={axis})(x)",
}

_COMPOSED = {
    "prelu": "tf.where(x > 0, x, weight * x)",
    "glu": "tf.nn.sigmoid(gate) * value",
    "reglu": "tf.nn.relu(gate) * value",
    "geglu": "tf.nn.gelu(gate) * value",
    "geglu_tanh": "tf.nn.gelu(gate, approximate=True) * value",
    "swiglu": "tf.nn.silu(gate) * value",
    "softmin": "tf.nn.softmax(-x, axis={axis})",
}

BACKEND = Backend(
    name="tensorflow",
    title="TensorFlow",
    install_hint="pip install tensorflow",
    imports="import tensorflow as tf\nimport keras",
    modes=("eager", "graph"),
    table={
        "function": _FUNCTION,
        "keras": _KERAS,
        "keras.ops": _KERAS_OPS,
        "keras.layers": _KERAS_LAYERS,
        "composed": _COMPOSED,
    },
)
