"""A framework in a process of its own, seen from ogive: NumPy arrays in, NumPy arrays out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ogive.backends.backend import Axis, Operator
from ogive.backends.errors import ChangedDtype, Unavailable, Unsupported
from ogive.backends.hosted import wire
from ogive.backends.hosted.workload import Workload
from ogive.backends.hosts import Host
from ogive.backends.process import Process
from ogive.backends.tables import BACKENDS
from ogive.names import choose

DEVICES = ("cpu", "gpu", "ascend")
MODES = ("graph", "eager")
_LONGEST_TIMEOUT = 10**6

Array = NDArray[Any]


class Worker:
    """Runs one backend's operators. It starts on entry, and again on the first call after a failure.

    A backend that has one mode keeps to it, and `info` says so. `timeout` limits each call, in seconds.
    An `exclusive` worker is for timing: it keeps to `threads` processors, and off them between calls.
    """

    def __init__(
        self,
        host: Host,
        device: str = "cpu",
        mode: str | None = None,
        verbose: bool = False,
        timeout: float = 120.0,
        threads: int | None = None,
        exclusive: bool = False,
    ) -> None:
        device, mode = choose("device", device, DEVICES), mode and choose("mode", mode, MODES)
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise ValueError(
                f"the timeout must be above 0 and at most {_LONGEST_TIMEOUT:,} s, not {timeout:g}"
            )
        self.host = host
        self.backend = BACKENDS[host.name]
        self.timeout = timeout
        #: version, python, numpy, device, mode and hardware, once started.
        self.info: dict[str, str] = {}
        self._verbose = verbose
        self._process: Process | None = None
        self._settings = {
            "backend": host.name,
            "imports": self.backend.imports,
            "device": device,
            "mode": mode if mode in self.backend.modes else self.backend.modes[0],
            "threads": threads,
            "exclusive": exclusive,
        }

    def __enter__(self) -> "Worker":
        self._running()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process is not None:
            self._process.stop()

    def operator(
        self, function: str, parameters: Mapping[str, float], axis: Axis = -1, entry: str | None = None
    ) -> str:
        """The framework's spelling of `function`, which is the text that `evaluate` runs."""
        return self.backend.operator(function, parameters, axis, entry).expression

    def evaluate(
        self,
        function: str,
        operands: Sequence[Array],
        parameters: Mapping[str, float],
        order: int = 0,
        axis: Axis = -1,
        entry: str | None = None,
    ) -> Array:
        """The operator's values, or an elementwise one's derivative in x by the framework's autodiff."""
        if order not in (0, 1, 2):
            raise ValueError(f"no derivative of order {order}; choose 0, 1 or 2")
        operator = self.backend.operator(function, parameters, axis, entry)
        (result,) = self._compute("evaluate", operator, _arrange(operator, operands), order=order)
        return result.reshape(operands[0].shape) if "weight" in operator.operands else result

    def vjp(
        self,
        function: str,
        cotangent: Array,
        operands: Sequence[Array],
        parameters: Mapping[str, float],
        axis: Axis = -1,
        entry: str | None = None,
    ) -> tuple[Array, ...]:
        """The gradient for each operand, by the framework's autodiff."""
        operator = self.backend.operator(function, parameters, axis, entry)
        arranged = _arrange(operator, operands)
        if "weight" in operator.operands:
            cotangent = cotangent.reshape(arranged[0].shape)
        gradients = self._compute("vjp", operator, [cotangent, *arranged])
        return tuple(gradient.reshape(x.shape) for gradient, x in zip(gradients, operands, strict=True))

    def prepare_timing(self, operators: Sequence[Operator], workload: Workload) -> Operator:
        """Make the inputs, and return the fastest of those operators that run. `time` then repeats it."""
        request = {"operators": [asdict(operator) for operator in operators], "workload": workload._asdict()}
        reply, _ = self._request({"do": "prepare_timing", **request})
        return operators[int(reply["chosen"])]

    def time(self, seconds: float) -> float:
        """Repeat the prepared call for about so long, and return its median time."""
        reply, _ = self._request({"do": "time", "seconds": seconds})
        return float(reply["seconds"])

    def _compute(self, do: str, operator: Operator, arrays: Sequence[Array], **more: int) -> list[Array]:
        dtypes = {array.dtype.name for array in arrays}
        if len(dtypes) > 1 or not dtypes <= wire.STORAGE.keys():
            raise TypeError(f"operands must share one float dtype, not {' and '.join(sorted(dtypes))}")
        stored = [array.view(np.uint16) if "bfloat16" in dtypes else array for array in arrays]
        _, results = self._request({"do": do, "operator": asdict(operator), **more}, stored)
        return [array.view(ml_dtypes.bfloat16) if "bfloat16" in dtypes else array for array in results]

    def _request(self, header: wire.Header, arrays: Sequence[Array] = ()) -> wire.Message:
        reply, results = self._exchange(self._running(), header, arrays)
        if "error" in reply:
            raise (ChangedDtype if reply["error"] == "ChangedDtype" else Unsupported)(reply["reason"])
        return reply, results

    def _exchange(self, process: Process, header: wire.Header, arrays: Sequence[Array] = ()) -> wire.Message:
        reply = process.exchange(header, arrays, self.timeout)
        if self._settings["exclusive"]:
            process.exchange({"do": "pause"}, (), self.timeout)
        return reply

    def _running(self) -> Process:
        if self._process is None or not self._process.alive:
            self.close()
            self._process = Process(self.host.command, self._verbose)
            self._process.boot(self.timeout)
            reply, _ = self._exchange(self._process, {"do": "start", **self._settings})
            if "error" in reply:
                self.close()
                raise Unavailable(self._why_unavailable(reply["error"], reply["reason"]))
            self.info = reply
        return self._process

    def _why_unavailable(self, error: str, reason: str) -> str:
        title = self.backend.title
        if error == "ModuleNotFoundError":
            return f"{title} cannot be imported ({reason}); add it with: {self.backend.install_hint}"
        if error == "NoDevice":
            return f"device {self._settings['device']!r} is not available to {title} here: {reason}"
        return f"{title} did not start: {reason}"


def _arrange(operator: Operator, operands: Sequence[Array]) -> Sequence[Array]:
    """Give prelu a matrix and a weight for each column: the one form on which all frameworks agree."""
    if len(operands) != len(operator.operands):
        raise TypeError(f"{operator.expression} takes {' and '.join(operator.operands)}, not {len(operands)}")
    if "weight" not in operator.operands:
        return operands
    x, weight = operands
    if weight.size == 1:
        return [x.reshape(-1, 1), weight.reshape(1)]
    if weight.shape != x.shape[-weight.ndim :]:
        raise Unsupported(f"a weight of shape {weight.shape} does not match the last axes of {x.shape}")
    return [x.reshape(math.prod(x.shape[: -weight.ndim]), weight.size), weight.reshape(-1)]
