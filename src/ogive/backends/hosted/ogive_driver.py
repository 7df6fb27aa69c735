"""ogive itself, through NumPy arrays."""

from __future__ import annotations

import numpy as np

import ogive

from .driver import Function, Line
from .numpy_driver import NumPyDriver


class OgiveDriver(NumPyDriver):
    def start(self) -> None:
        from importlib.metadata import version

        super().start()
        self.version = version("ogive")
        if self.threads:
            ogive.set_num_threads(self.threads)

    def derivative(self, line: Line, dtype: str, order: int) -> Function:
        name, _, arguments = line.expression.partition("(")
        if len(line.operands) == 1:
            expression = f"ogive.derivative({name}, order={order})({arguments}"
            return self.function(Line(expression, line.operands), dtype)
        if order == 2:
            raise NotImplementedError("ogive has no second derivative of prelu or a gated function")
        vjp = self.vjp(line, dtype)
        return lambda x, other: vjp(np.ones_like(x), x, other)[0]

    def vjp(self, line: Line, dtype: str) -> Function:
        name, _, arguments = line.expression.partition("(")
        operands = ("cotangent", *line.operands)
        return self.function(Line(f"ogive.vjp({name})(cotangent, {arguments}", operands), dtype)


DRIVER = OgiveDriver
