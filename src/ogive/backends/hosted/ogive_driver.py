"""ogive itself: through NumPy arrays on the CPU, and on a GPU through PyTorch's or else CuPy's."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .driver import Array, Driver, Function, Line, NoDevice, Tensor
from .workload import stored

_LIBRARIES = {"cpu": ("numpy",), "gpu": ("torch", "cupy"), "ascend": ()}


class OgiveDriver(Driver):
    def start(self) -> None:
        self.version = importlib.import_module("ogive").__version__
        reasons = []
        for library in _LIBRARIES[self.device]:
            try:
                module = importlib.import_module(f".{library}_driver", __package__)
                self._holder: Driver = module.DRIVER("", self.device, "eager", self.threads, self.timing)
                break
            except (ImportError, NoDevice) as reason:
                reasons.append(" ".join(str(reason).replace("=", "").split()))
        else:
            needs = f"it needs PyTorch or CuPy to hold its arrays there ({'; '.join(reasons)})"
            raise NoDevice(needs if reasons else "it has no kernels for that device")
        self.accelerator = self._holder.accelerator
        self.arrays = "" if library == "numpy" else library

    def tensor(self, array: Array) -> Tensor:
        return self._holder.tensor(array)

    def own_tensor(self, array: Array) -> Tensor:
        return self._holder.own_tensor(array)

    def array(self, tensor: Tensor) -> Array:
        return self._holder.array(tensor)

    def device_of(self, tensor: Tensor) -> str:
        return self._holder.device_of(tensor)

    def finish(self, results: Any) -> None:
        self._holder.finish(results)

    def derivative(self, line: Line, dtype: str, order: int) -> Function:
        name, _, arguments = line.expression.partition("(")
        if len(line.operands) == 1:
            expression = f"ogive.derivative({name}, order={order})({arguments}"
            return self.function(Line(expression, line.operands), dtype)
        if order == 2:
            raise NotImplementedError("ogive has no second derivative of prelu or a gated function")
        vjp = self.vjp(line, dtype)
        one = stored(np.ones(1), dtype)
        return lambda x, other: vjp(self.tensor(np.resize(one, tuple(x.shape))), x, other)[0]

    def vjp(self, line: Line, dtype: str) -> Function:
        name, _, arguments = line.expression.partition("(")
        operands = ("cotangent", *line.operands)
        return self.function(Line(f"ogive.vjp({name})(cotangent, {arguments}", operands), dtype)


DRIVER = OgiveDriver
