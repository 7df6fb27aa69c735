"""PyTorch: eager, or under `torch.compile` in graph mode."""

from __future__ import annotations

import functools
from typing import Sequence

import numpy as np
import torch

from .driver import Array, Call, Driver, Function, Line, NoDevice, Tensor

_DEVICE_TYPES = {"cpu": "cpu", "gpu": "cuda", "ascend": "npu"}


class TorchDriver(Driver):
    version = str(torch.__version__)

    def start(self) -> None:
        self._place = _DEVICE_TYPES[self.device]
        if self.device != "cpu":
            # Importing torch loads torch_npu, where that is installed.
            runtime = getattr(torch, self._place, None)
            if runtime is None or not runtime.is_available():
                raise NoDevice(f"torch has no {self._place} device")
            self.accelerator = runtime.get_device_name()
        if self.threads:
            torch.set_num_threads(self.threads)
        torch.set_grad_enabled(False)

    def tensor(self, array: Array) -> Tensor:
        if array.dtype == np.uint16:
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(self._place)
        return torch.from_numpy(array).to(self._place)

    def own_tensor(self, array: Array) -> Tensor:
        shared = self.tensor(array)
        return shared.new_empty_strided(shared.shape, shared.stride()).copy_(shared)

    def array(self, tensor: Tensor) -> Array:
        tensor = tensor.detach().cpu()
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy().view(np.uint16)
        return tensor.numpy()

    def device_of(self, tensor: Tensor) -> str:
        return self.device if tensor.device.type == self._place else str(tensor.device.type)

    def function(self, line: Line, dtype: str) -> Function:
        function = super().function(line, dtype)
        if self.mode == "eager":
            return function
        from torch._functorch import config

        config.donated_buffer = False  # A backward step is run more than once.
        torch._dynamo.config.cache_size_limit = 64  # An audit tries one operator on many shapes.
        torch.compiler.reset()  # Or it soon counts too many compilations, and stops making them.
        return torch.compile(function, fullgraph=True, dynamic=False)

    def derivative(self, line: Line, dtype: str, order: int) -> Function:
        function = self.function(line, dtype)

        def derivative(x: Tensor, *others: Tensor) -> Tensor:
            with torch.enable_grad():
                result = function(x.requires_grad_(), *others)
                for remaining in reversed(range(order)):
                    # Recording a backward step makes PyTorch use other formulas for it.
                    (result,) = _gradients(result, [x], torch.ones_like(result), create_graph=remaining > 0)
            return result

        return derivative

    def vjp(self, line: Line, dtype: str) -> Function:
        function = self.function(line, dtype)
        return lambda cotangent, *operands: _gradients(_recorded(function, operands), operands, cotangent)

    def backward_calls(
        self, line: Line, dtype: str, cotangent: Tensor, operands: Sequence[Tensor]
    ) -> list[Call]:
        result = _recorded(self.function(line, dtype), operands)
        node = result.grad_fn
        if callable(node) and all(hasattr(source, "variable") for source, _ in node.next_functions):
            return [functools.partial(node, cotangent)]  # One step needs no engine to schedule it.
        return [functools.partial(torch.autograd.grad, result, operands, cotangent, retain_graph=True)]


def _recorded(function: Function, operands: Sequence[Tensor]) -> Tensor:
    with torch.enable_grad():
        return function(*(operand.requires_grad_() for operand in operands))


def _gradients(
    result: Tensor, operands: Sequence[Tensor], cotangent: Tensor, create_graph: bool = False
) -> list[Tensor]:
    """Zeros where the result does not depend on an operand, as a straight line's slope does not."""
    found: Sequence[Tensor] = [None] * len(operands)
    if result.requires_grad:
        found = torch.autograd.grad(result, operands, cotangent, create_graph=create_graph, allow_unused=True)
    return [torch.zeros_like(x) if gradient is None else gradient for x, gradient in zip(operands, found)]


DRIVER = TorchDriver
