"""What is audited: an operator in a worker, or a callable in this process."""

import abc
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from ogive.backends import BackendError, Operator, Unsupported, Worker
from ogive.backends.hosted.sweep import Counter
from ogive.backends.hosted.workload import laid_out
from ogive.lab.audit.reproducers import Script
from ogive.lab.cases import Case
from ogive.lab.numbers import Array


class Subject(abc.ABC):
    def __init__(self, case: Case, script: Script, spell: Callable[[int], Operator]) -> None:
        self.case = case
        self.script = script
        #: The operator along an axis.
        self.spell = spell
        #: The name of the dtype in which the last results came.
        self.returned = case.dtype

    def call(
        self,
        operands: Sequence[Array],
        cotangent: Array | None = None,
        axis: int = -1,
        layout: str = "contiguous",
    ) -> list[Array]:
        """Make a call for each index of the first axis: for values, or with a cotangent for gradients."""
        backward = cotangent is not None
        stacks = list(operands) if cotangent is None else [cotangent, *operands]
        results, self.returned = self._probe(stacks, backward, axis, layout)
        shapes = [operand.shape for operand in (operands if backward else operands[:1])]
        if self.case.record.reduces and not backward:
            shapes = [result_shape(operands[0].shape, axis % (operands[0].ndim - 1) + 1)]
        # Some frameworks give a lone number as an array of one.
        if [result.shape[1:] or (1,) for result in results] != [shape[1:] or (1,) for shape in shapes]:
            given = " and ".join(str(result.shape[1:]) for result in results)
            raise BackendError(f"it gave shape {given} in place of {shapes[0][1:]}")
        return [
            result.reshape(shape).astype(operands[0].dtype, copy=False)
            for result, shape in zip(results, shapes, strict=True)
        ]

    @abc.abstractmethod
    def _probe(self, stacks: list[Array], backward: bool, axis: int, layout: str) -> tuple[list[Array], str]:
        """As `Worker.probe`."""

    @abc.abstractmethod
    def sweep(
        self, starts: range, like: Array, others: Sequence[Array], backward: bool
    ) -> Generator[Array, None, None]:
        """As `Worker.sweep`."""


def result_shape(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """The shape that is left when each row gives one number."""
    return tuple(length for each, length in enumerate(shape) if each != axis % len(shape))


class Hosted(Subject):
    def __init__(self, case: Case, script: Script, spell: Callable[[int], Operator], worker: Worker) -> None:
        super().__init__(case, script, spell)
        self._worker = worker

    def _probe(self, stacks: list[Array], backward: bool, axis: int, layout: str) -> tuple[list[Array], str]:
        return self._worker.probe(self.spell(axis), stacks, backward, layout)

    def sweep(
        self, starts: range, like: Array, others: Sequence[Array], backward: bool
    ) -> Generator[Array, None, None]:
        return self._worker.sweep(self.spell(-1), starts, like, others, backward)


def spell_kernel(case: Case) -> Callable[[int], Operator]:
    record = case.record
    arguments = ", ".join(record.operands) + (", axis={}" if record.kind == "row" else "")
    return lambda axis: Operator("function", f"kernel({arguments.format(axis)})", record.operands)


class Local(Subject):
    def __init__(self, case: Case, kernel: Callable[..., Any]) -> None:
        super().__init__(case, Script("kernel", "", case.dtype), spell_kernel(case))
        self._kernel = kernel
        #: What the kernel last raised.
        self.raised: Exception | None = None

    def _probe(self, stacks: list[Array], backward: bool, axis: int, layout: str) -> tuple[list[Array], str]:
        calls = zip(*stacks, strict=True)
        results = np.stack(
            [self._run([laid_out(a, layout) for a in arrays], axis).copy() for arrays in calls]
        )
        return [results], results.dtype.name

    def sweep(
        self, starts: range, like: Array, others: Sequence[Array], backward: bool
    ) -> Generator[Array, None, None]:
        counter = Counter(like.shape)
        for start in starts:
            result = self._run([counter.starting_at(start), *(other.copy() for other in others)], -1)
            yield np.ascontiguousarray(result, np.float32).reshape(like.size)

    def _run(self, arrays: Sequence[Array], axis: int) -> Array:
        options = {"axis": axis} if self.case.record.kind == "row" else {}
        try:
            result = np.asarray(self._kernel(*arrays, **options))
        except Exception as error:
            self.raised = error
            raise Unsupported(f"it raised {error!r}") from error
        if not np.can_cast(result.dtype, np.float64, "same_kind"):
            raise BackendError(f"it gave {result.dtype} in place of real numbers")
        return result
