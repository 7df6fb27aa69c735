"""A framework in a process of its own, seen from ogive: NumPy arrays in, NumPy arrays out."""

import math
import os
import platform
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ogive.backends.backend import Axis, Backend, Operator
from ogive.backends.errors import ChangedDtype, Unavailable, Unsupported
from ogive.backends.hosted import sweep, wire
from ogive.backends.hosted.workload import Workload
from ogive.backends.hosts import Host
from ogive.backends.process import Process
from ogive.backends.tables import BACKENDS
from ogive.devices import DEVICES, MODES
from ogive.names import choose

_LONGEST_TIMEOUT = 10**6

Array = NDArray[Any]
Measure = Literal["median", "mean", "round_trip", "idle_share"]


class Worker:
    """Runs one backend's operators. It starts on entry, and again on the first call after a failure.

    A backend that has one mode keeps to it, and `info` says so. `timeout` limits each call, in seconds.
    An `exclusive` worker is for timing: it keeps to `threads` processors, and off them between calls.
    `backend` stands in for the host's, for operators that are in no table.
    `environment` is set before the framework loads.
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
        backend: Backend | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        device, mode = choose("device", device, DEVICES), mode and choose("mode", mode, MODES)
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise ValueError(
                f"the timeout must be above 0 and at most {_LONGEST_TIMEOUT:,} s, not {timeout:g}"
            )
        self.host = host
        self.backend = backend or BACKENDS[host.name]
        self.timeout = timeout
        #: version, python, numpy, device, mode and hardware, once started; `arrays` for ogive on a GPU.
        self.info: dict[str, str] = {}
        self.device = device
        self.mode = mode if mode and mode in self.backend.modes else self.backend.modes[0]
        self._verbose = verbose
        self._process: Process | None = None
        self._settings = {
            "backend": host.name,
            "imports": self.backend.imports,
            "device": device,
            "mode": self.mode,
            "threads": threads,
            "exclusive": exclusive,
            "environment": dict(environment or {}),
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

    def probe(
        self, operator: Operator, stacks: Sequence[Array], backward: bool, layout: str
    ) -> tuple[list[Array], str]:
        """Make a call for each index of the stacks' first axis, on arrays in this layout.

        Backward, the cotangent comes first. Returns the stacked results in whatever dtype the operator
        chose (float64 stands in for one that is no float), and that dtype's name.
        """
        request = {"do": "probe", "operator": asdict(operator), "backward": backward, "layout": layout}
        reply, results = self._request(request, _stored(stacks))
        return _restored(results), reply["dtype"]

    def sweep(
        self, operator: Operator, starts: range, like: Array, others: Sequence[Array], backward: bool
    ) -> Generator[Array, None, None]:
        """For each start, yield the results for the float32s whose bits count up from it, shaped `like`.

        The worker makes the inputs, and computes a chunk while the caller reads the one before.
        A chunk is valid until the next is asked for.
        """
        process = self._running()
        path = os.path.join(process.scratch, f"sweep-{like.size}")
        slots, counter = sweep.open_slots(path, like.size), sweep.Counter((like.size,))
        request = {"operator": asdict(operator), "backward": backward, "path": path, "node": platform.node()}
        self._request({"do": "prepare_sweep", **request}, [like, *others])

        def post(turn: int) -> None:
            process.post({"do": "sweep", "start": starts[turn], "slot": turn % 2}, self.timeout)

        post(0)
        try:
            for turn in range(len(starts)):
                if turn + 1 < len(starts):
                    post(turn + 1)
                reply, sent = _answer(process.collect(self.timeout))
                if "step" in reply:
                    sent = [counter.starting_at(reply["first"], reply["step"])]
                yield sent[0] if sent else slots[turn % 2]
        except BaseException:
            self.close()  # A reply may be on its way.
            raise

    def prepare_timing(self, operators: Sequence[Operator], workload: Workload) -> tuple[Operator, float]:
        """Make the inputs, and choose the fastest of those operators that run, for `time` to repeat.

        Returns it with the seconds that its first call took, any compiling included.
        """
        request = {"operators": [asdict(operator) for operator in operators], "workload": workload._asdict()}
        reply, _ = self._request({"do": "prepare_timing", **request})
        return operators[int(reply["chosen"])], float(reply["first_seconds"])

    def time(self, seconds: float, measure: Measure = "median") -> float:
        """Repeat the prepared call for about so long, and return its median or mean time.

        A `round_trip` starts and ends in host memory. `idle_share` is the use of a processor after a call.
        """
        reply, _ = self._request({"do": "time", "seconds": seconds, "measure": measure})
        return float(reply["figure"])

    def _compute(self, do: str, operator: Operator, arrays: Sequence[Array], **more: int) -> list[Array]:
        stored = _stored(arrays)
        return _restored(self._request({"do": do, "operator": asdict(operator), **more}, stored)[1])

    def _request(self, header: wire.Header, arrays: Sequence[Array] = ()) -> wire.Message:
        return _answer(self._exchange(self._running(), header, arrays))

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
            return f"device {self.device!r} is not available to {title} here: {reason}"
        return f"{title} did not start: {reason}"


def _stored(arrays: Sequence[Array]) -> list[Array]:
    dtypes = {array.dtype.name for array in arrays}
    if len(dtypes) > 1 or not dtypes <= wire.STORAGE.keys():
        raise TypeError(f"operands must share one float dtype, not {' and '.join(sorted(dtypes))}")
    return [array.view(np.uint16) if "bfloat16" in dtypes else array for array in arrays]


def _restored(arrays: Sequence[Array]) -> list[Array]:
    return [array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array for array in arrays]


def _answer(message: wire.Message) -> wire.Message:
    reply = message[0]
    if "error" in reply:
        raise (ChangedDtype if reply["error"] == "ChangedDtype" else Unsupported)(reply["reason"])
    return message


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
