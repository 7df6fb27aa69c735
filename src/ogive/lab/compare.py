"""Run functions on backends, and measure each output against the exact equation."""

import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from ogive import exact
from ogive.backends import BackendError, Host, Unsupported, Worker
from ogive.devices import DEVICES
from ogive.lab.cases import Case, dtype_name, find_records, has_derivative, make_cases
from ogive.lab.comparison import Comparison, Gap, Outcome
from ogive.lab.hosts import choose_hosts
from ogive.lab.numbers import Array, rounded
from ogive.names import choose

DEFAULT_FUNCTIONS: Final = ("tanh", "sigmoid", "softplus", "softsign", "softmax")
DEFAULT_X: Final = (1, 2, 3, 4, 5)
DEFAULT_TIMEOUT: Final = 120.0
MAX_VALUES: Final = 2**24
# Exact values are made this many at a time, which bounds their memory and paces the progress bar.
_CHUNK: Final = 2**14

Progress = Callable[[str, int, int], None]


class Incomplete(BackendError):
    """A backend failed. `records` holds the results that could be had."""

    def __init__(self, reason: str, records: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(reason)
        self.records = records


def compare(
    *functions: Any,
    x: ArrayLike = DEFAULT_X,
    backends: Iterable[str] | str | None = None,
    dtype: Any = "float32",
    parameters: Mapping[str, Any] | None = None,
    derivative: int = 0,
    axis: int = -1,
    device: str = "cpu",
    mode: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    verbose: bool = False,
) -> list[dict[str, Any]]:
    """Return a record for each value and backend, as `ogive compare --format json` prints them.

    Args:
        functions: Names such as "tanh", or ogive's functions themselves. The default is tanh, sigmoid,
            softplus, softsign and softmax.
        x: Real numbers in any shape, which are first rounded to `dtype`.
        backends: Each is "NAME" or "NAME=COMMAND". The default is ogive and every installed framework.
        dtype: float16, bfloat16, float32 or float64.
        parameters: Such as `{"beta": 2}`; also a gated function's `value` and prelu's `weight`.
        derivative: 1 or 2 compares that derivative, taken by each framework's own autodiff.
        axis: The axis along which a row function's rows run.
        device: "cpu", "gpu" or "ascend".
        mode: "graph" or "eager". The default is each backend's own.
        timeout: Seconds to wait for one answer from a backend.
        verbose: Let the frameworks' logs through to standard error.

    Raises:
        ValueError: An argument is wrong. Nothing has run.
        Incomplete: A framework or device is missing, or a worker died or hung.
    """
    job = Job(functions, x, backends, dtype, parameters or {}, derivative, axis)
    comparisons = job.run(device=device, mode=mode, timeout=timeout, verbose=verbose)
    records = [record for comparison in comparisons for record in comparison.records()]
    if failures := job.failures():
        raise Incomplete("; ".join(map(str, failures)), records)
    return records


class Job:
    """One run of `compare`. Making it checks the arguments; running it fills `info` and `gaps`."""

    def __init__(
        self,
        functions: Iterable[Any],
        x: ArrayLike,
        backends: Iterable[str] | str | None,
        dtype: Any,
        parameters: Mapping[str, Any],
        derivative: int,
        axis: int,
    ) -> None:
        named = find_records(functions)
        usual = [record for record in find_records(DEFAULT_FUNCTIONS) if has_derivative(record, derivative)]
        self.cases = make_cases(named or usual, dtype_name(dtype), parameters, derivative)
        self.hosts = choose_hosts(backends)
        self.x = _checked_x(x, dtype_name(dtype))
        self.axis = axis
        if not -self.x.ndim <= axis < self.x.ndim:
            raise ValueError(f"no axis {axis} in x of shape {self.x.shape}; choose 0 to {self.x.ndim - 1}")
        self._operands = [case.operands(self.x) for case in self.cases]
        self._named_functions, self._named_hosts = bool(named), bool(backends)
        self._answered: set[Host] = set()
        self.info: dict[Host, dict[str, str]] = {}  # Each started worker's versions, device and mode.
        self.gaps: list[Gap] = []

    def run(
        self,
        *,
        device: str,
        mode: str | None,
        timeout: float,
        verbose: bool,
        progress: Progress | None = None,
    ) -> Generator[Comparison, None, None]:
        """Return the comparisons, each made as it is asked for. The workers end when the iterator does."""
        if not self._named_hosts:
            self.hosts = choose_hosts(None, [choose("device", device, DEVICES)])
        workers = [Worker(host, device, mode, verbose, timeout) for host in self.hosts]
        return self._run(workers, progress or (lambda description, done, total: None))

    def failures(self) -> list[Gap]:
        """The gaps that leave the user without something that they asked for.

        A lacking operator counts only on a backend that was named, for a function that was named,
        or where that backend could run nothing at all.
        """
        return [
            gap
            for gap in self.gaps
            if not isinstance(gap.error, Unsupported)
            or (self._named_hosts and (self._named_functions or gap.host not in self._answered))
        ]

    def _run(self, workers: Sequence[Worker], progress: Progress) -> Generator[Comparison, None, None]:
        with ExitStack() as stack:
            started = []
            for position, worker in enumerate(workers):
                progress(f"Starting {worker.host.name}", position, len(workers))
                try:
                    started.append(stack.enter_context(worker))
                    self.info[worker.host] = worker.info
                except BackendError as error:
                    self.gaps.append(Gap(worker.host, None, error))
            progress("", 0, 0)
            for case, operands in zip(self.cases, self._operands, strict=True):
                if started:
                    yield self._compare(case, operands, started, progress)

    def _compare(
        self, case: Case, operands: tuple[Array, ...], workers: Sequence[Worker], progress: Progress
    ) -> Comparison:
        name = case.record.name
        shape = _result_shape(case, self.x.shape, self.axis)
        # Frameworks take a gate and its value in one shape, but prelu's weight in its own.
        sent = (self.x, *case.others.values()) if "weight" in case.others else operands
        answers, gaps = [], []
        for worker in workers:
            try:
                operator = worker.operator(name, case.parameters, self.axis)
                output = worker.evaluate(name, sent, case.parameters, case.order, self.axis)
                if output.size != math.prod(shape):
                    raise BackendError(f"{operator} gave shape {output.shape} in place of {shape}")
            except BackendError as error:
                gaps.append(Gap(worker.host, name, error))
            else:
                self._answered.add(worker.host)
                answers.append(Outcome(worker.host, operator, output.reshape(shape), np.empty(shape)))
        self.gaps += gaps
        values = np.empty(shape)
        _measure(case, operands, self.axis, values, answers, progress)
        return Comparison(case, operands, self.axis, values, answers, gaps)


def _checked_x(x: ArrayLike, dtype: str) -> Array:
    # A masked array's hidden entries are not inputs.
    values = np.atleast_1d(x.compressed() if isinstance(x, np.ma.MaskedArray) and x.ndim < 2 else x)
    if np.ma.is_masked(values):
        raise ValueError("x has hidden entries; pass x.compressed(), or x.filled(-np.inf) to keep its rows")
    if not values.size:
        raise ValueError("x is empty; give at least one number")
    if values.size > MAX_VALUES:
        raise ValueError(
            f"x has {values.size:,} values, and the limit is {MAX_VALUES:,}; give a sample of it"
        )
    return rounded(values, dtype, "x")


def _result_shape(case: Case, shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """The shape of the result: that of x, less the axis where each row gives one value."""
    if not case.record.reduces:
        return shape
    return tuple(length for each, length in enumerate(shape) if each != axis % len(shape))


def _measure(
    case: Case,
    operands: Sequence[Array],
    axis: int,
    values: Array,
    outcomes: Sequence[Outcome],
    progress: Progress,
) -> None:
    """Fill in `values` and each outcome's errors, some thousands of values or some whole rows at a time."""
    is_row = case.record.kind == "row"
    step = max(1, _CHUNK // operands[0].shape[axis]) if is_row else _CHUNK
    batch_shape = list(operands[0].shape)
    if is_row:
        del batch_shape[axis]

    def batches(array: Array) -> Array:
        """A view in which the leading indices pick a value, or a row."""
        has_rows = is_row and array.ndim == operands[0].ndim
        return (np.moveaxis(array, axis, -1) if has_rows else array)[np.newaxis]

    total = math.prod(batch_shape)
    for start in range(0, total, step):
        chunk = np.unravel_index(np.arange(start, min(start + step, total)), (1, *batch_shape))
        inputs = [batches(operand)[chunk] for operand in operands]
        truth = exact.evaluate(case.record, inputs, case.parameters, order=case.order)
        batches(values)[chunk] = truth.value
        for outcome in outcomes:
            batches(outcome.ulp)[chunk] = truth.error(batches(outcome.output)[chunk])
        progress(f"Exact {case.record.name}", start + step, total)
