"""Turn calls such as `op.Elu(x, alpha=2.0)` into an ONNX model, so that a host needs no `onnx` package.

The numbers below are the field numbers and enumerations of onnx.proto.
"""

from __future__ import annotations

import functools
import struct
from typing import Any, Callable, Sequence

import numpy as np

ELEMENT_TYPES = {"float32": 1, "float16": 10, "float64": 11, "bfloat16": 16}
PROVIDERS = {"cpu": "CPUExecutionProvider", "gpu": "CUDAExecutionProvider", "ascend": "CANNExecutionProvider"}
# The first with Gelu. A newer one is asked for only when needed, so that older releases run the rest.
_OPSET = 20
_OPSET_WITH_SWISH = 24
_IR_VERSION = 9
_FLOAT, _INT, _STRING, _TENSOR = 1, 2, 3, 4
_INT64_ELEMENTS = 7


def model_of(expression: str, operands: Sequence[str], dtype: str) -> bytes:
    graph = Graph(dtype)
    output = eval(expression, {"op": graph, **{name: name for name in operands}})
    return graph.model(operands, output, _OPSET_WITH_SWISH if "op.Swish" in expression else _OPSET)


class Graph:
    """`graph.Name(*inputs, **attributes)` adds a node, and returns the name of its output."""

    def __init__(self, dtype: str) -> None:
        self._element_type = ELEMENT_TYPES[dtype]
        self._nodes: list[bytes] = []

    def __getattr__(self, kind: str) -> Callable[..., str]:
        return functools.partial(self._node, kind)

    def model(self, inputs: Sequence[str], output: str, opset: int) -> bytes:
        tensor_type = _field(2, _field(1, _field(1, self._element_type)))
        graph = b"".join(_field(1, node) for node in self._nodes) + _field(2, "operator")
        graph += b"".join(_field(11, _field(1, name) + tensor_type) for name in inputs)
        graph += _field(12, _field(1, output) + tensor_type)
        return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, opset))

    def _node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        node = b"".join(_field(1, self._input(value)) for value in inputs)
        output = f"result{len(self._nodes)}"
        node += _field(2, output) + _field(4, kind)
        node += b"".join(_field(5, _field(1, name) + _attribute(value)) for name, value in attributes.items())
        self._nodes.append(node)
        return output

    def _input(self, value: str | float | list[int]) -> str:
        """A name stands for itself, a number for a scalar of the graph's dtype, and a list for axes."""
        if isinstance(value, str):
            return value
        if isinstance(value, list):
            return self._node("Constant", value=np.array(value, "<i8"))
        return self._node("Cast", self._node("Constant", value=np.array(value, "<f8")), to=self._element_type)


def _attribute(value: Any) -> bytes:
    if isinstance(value, float):
        return _field(2, value) + _field(20, _FLOAT)
    if isinstance(value, int):
        return _field(3, value) + _field(20, _INT)
    if isinstance(value, str):
        return _field(4, value) + _field(20, _STRING)
    element_type = _INT64_ELEMENTS if value.dtype.kind == "i" else ELEMENT_TYPES[value.dtype.name]
    tensor = b"".join(_field(1, length) for length in value.shape)
    tensor += _field(2, element_type) + _field(9, value.tobytes())
    return _field(5, tensor) + _field(20, _TENSOR)


def _field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
