"""ogive itself, through NumPy arrays."""

from __future__ import annotations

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
        return self.function(
            Line(f"ogive.derivative({name}, order={order})({arguments}", line.operands), dtype
        )

    def vjp(self, line: Line, dtype: str) -> Function:
        name, _, arguments = line.expression.partition("(")
        operands = ("cotangent", *line.operands)
        return self.function(Line(f"ogive.vjp({name})(cotangent, {arguments}", operands), dtype)


DRIVER = OgiveDriver
