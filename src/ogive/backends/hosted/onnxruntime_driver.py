"""ONNX Runtime: each operator is a model with a session of its own."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any, Sequence

import numpy as np

# Official builds report to their vendor from the moment they load, unless this is already set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

from .driver import Array, Call, Driver, Function, Line, NoDevice, Tensor
from .onnx_model import ELEMENT_TYPES, PROVIDERS, model_of


class OnnxRuntimeDriver(Driver):
    version = ort.__version__

    def start(self) -> None:
        ort.disable_telemetry_events()  # The variable does not cover Windows' event tracing.
        self._provider = PROVIDERS[self.device]
        if self._provider not in ort.get_available_providers():
            raise NoDevice(f"this build has no {self._provider}")
        if self.device != "cpu":
            try:
                self._session(Line("op.Relu(x)", ("x",)), "float32")
            except Exception as error:
                raise NoDevice(error) from error
            self.accelerator = self._provider

    def tensor(self, array: Array) -> Tensor:
        return array

    def array(self, tensor: Tensor) -> Array:
        return tensor

    def device_of(self, tensor: Tensor) -> str:
        return self.device  # A session that would use another is refused when it is made.

    def function(self, line: Line, dtype: str) -> Function:
        session = self._session(line, dtype)
        run = _run_bfloat16 if dtype == "bfloat16" else _run
        return lambda *operands: run(session, dict(zip(line.operands, operands)))

    def forward_calls(self, line: Line, dtype: str, operands: Sequence[Tensor]) -> list[Call]:
        if dtype == "bfloat16":
            return super().forward_calls(line, dtype, operands)
        session = self._session(line, dtype)
        outputs = [session.get_outputs()[0].name]
        return [functools.partial(session.run, outputs, dict(zip(line.operands, operands)))]

    def _session(self, line: Line, dtype: str) -> Any:
        model = model_of(line.expression, line.operands, dtype)
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads or 0
        if self.device != "cpu":
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        session = ort.InferenceSession(model, options, providers=[self._provider])
        session.disable_fallback()
        if session.get_providers()[0] != self._provider:
            raise RuntimeError(f"{self._provider} did not load")
        return session


def _run(session: Any, feed: dict[str, Array]) -> Array:
    return session.run(None, feed)[0]


def _run_bfloat16(session: Any, feed: dict[str, Array]) -> Array:
    """NumPy has no such dtype, so the bits go in and come out by address."""
    held = {name: np.require(bits, requirements="C") for name, bits in feed.items()}
    wrap = ort.OrtValue.ortvalue_from_numpy_with_onnx_type
    values = {name: wrap(bits, ELEMENT_TYPES["bfloat16"]) for name, bits in held.items()}
    (result,) = session.run_with_ort_values(None, values)
    bits = np.empty(result.shape(), np.uint16)
    ctypes.memmove(bits.ctypes.data, result.data_ptr(), bits.nbytes)
    return bits


DRIVER = OnnxRuntimeDriver
