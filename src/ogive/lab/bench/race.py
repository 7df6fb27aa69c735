"""Time the contenders on each cell in interleaved rounds, one at a time."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Final

import ogive
from ogive.backends import BackendError, Operator, Unsupported, Worker, Workload
from ogive.lab.bench.accuracy import sample_cell, worst_error
from ogive.lab.bench.contenders import Contender
from ogive.lab.bench.grid import Cell

ROUNDS: Final = 5
_LONGEST_BUDGET: Final = 60.0
# A peer this many times slower than the fastest peer sits out the cell's later rounds...
_BEHIND: Final = 2.0
# ...but one whose call is shorter than this may only have met a stall, and gets a second round.
_LONGEST_STALL_SECONDS: Final = 0.03
# From this size on overheads do not count, so a peer this far behind sits out the larger sizes too.
_LARGE: Final = 2**20
_FAR_BEHIND: Final = 5.0


@dataclass(frozen=True)
class Timing:
    operator: Operator
    #: The median time of a call in each round.
    rounds: list[float]

    @property
    def seconds(self) -> float:
        """Other work on the machine only ever adds time, so the best round is the least disturbed."""
        return min(self.rounds)


@dataclass(frozen=True)
class Result:
    cell: Cell
    timings: Mapping[Contender, Timing]
    ours: Contender
    #: The fastest peer, if any runs this cell.
    peer: Contender | None
    #: The worst error of those two, in ULP.
    errors: Mapping[Contender, float]
    copy_seconds: float | None

    @property
    def ratio(self) -> float | None:
        """How many times faster ogive is than the fastest peer."""
        return self.timings[self.peer].seconds / self.timings[self.ours].seconds if self.peer else None


class Race:
    """One benchmark run. The first contender is ogive. Running it fills `results`, `info` and `failures`."""

    def __init__(
        self,
        contenders: Sequence[Contender],
        threads: int | None = None,
        budget: float = 0.15,
        timeout: float = 120.0,
        verbose: bool = False,
    ) -> None:
        processors = os.cpu_count() or 1
        if threads is not None and not 1 <= threads <= processors:
            raise ValueError(
                f"cannot time on {threads} threads; choose 1 to {processors}, one for each processor"
            )
        if not 0 < budget <= _LONGEST_BUDGET:
            raise ValueError(f"the budget must be above 0 and at most {_LONGEST_BUDGET:g} s, not {budget:g}")
        self.threads, self.budget = threads or ogive.get_num_threads(), budget
        self.results: list[Result] = []
        self.info: dict[Contender, dict[str, str]] = {}
        self.failures: list[str] = []
        self._ours = contenders[0]
        self._workers = {
            who: Worker(who.host, "cpu", who.mode, verbose, timeout, self.threads, exclusive=True)
            for who in contenders
        }
        self._far_behind: set[tuple[Contender, Cell]] = set()
        self._errors: dict[tuple[Contender, str, Cell], float] = {}
        self._copies: dict[Workload, float | None] = {}

    def run(self, cells: Sequence[Cell], progress: Callable[[str, int, int], None]) -> None:
        with ExitStack() as stack:
            for who, worker in self._workers.items():
                progress(f"Starting {who.title}", 0, len(cells))
                with self._noting_failure(who.title):
                    self.info[who] = stack.enter_context(worker).info
            if self._ours not in self.info:
                return
            for done, cell in enumerate(cells):
                progress(str(cell), done, len(cells))
                self._run_cell(cell)

    def _run_cell(self, cell: Cell) -> None:
        any_size = replace(cell, shape=(cell.shape[cell.axis],) if cell.record.kind == "row" else ())
        field = {who: who.operators(cell) for who in self.info if (who, any_size) not in self._far_behind}
        timings = self._time(str(cell), field, cell.workload, self.budget)
        if self._ours not in timings:
            return
        peers = {who: timing.seconds for who, timing in timings.items() if who != self._ours}
        peer = min(peers, key=peers.__getitem__, default=None)
        if peer and cell.size >= _LARGE:
            self._far_behind |= {(who, any_size) for who in peers if peers[who] > _FAR_BEHIND * peers[peer]}
        errors = {}
        for who in filter(None, (self._ours, peer)):
            with self._noting_failure(f"{who.title}, {cell}"):
                errors[who] = self._error(who, timings[who].operator.entry, sample_cell(cell))
        self.results.append(Result(cell, timings, self._ours, peer, errors, self._copy_seconds(cell)))

    def _time(
        self, subject: str, field: Mapping[Contender, Sequence[Operator]], workload: Workload, budget: float
    ) -> dict[Contender, Timing]:
        timings = {}
        for who in filter(field.get, field):
            with self._noting_failure(f"{who.title}, {subject}", may_lack=who != self._ours):
                timings[who] = Timing(self._workers[who].prepare_timing(field[who], workload), [])
        running = list(timings)
        for number in range(ROUNDS):
            # Whoever went first in one round goes last in the next.
            for who in running[:: -1 if number % 2 else 1]:
                with self._noting_failure(f"{who.title}, {subject}"):
                    timings[who].rounds.append(self._workers[who].time(budget / ROUNDS / len(running)))
            running = [who for who in running if len(timings[who].rounds) > number]
            running = still_in_the_running({who: timings[who] for who in running}, self._ours)
        return {who: timing for who, timing in timings.items() if timing.rounds}

    def _error(self, who: Contender, entry: str, sample: Cell) -> float:
        if (who, entry, sample) not in self._errors:
            self._errors[who, entry, sample] = worst_error(self._workers[who], entry, sample)
        return self._errors[who, entry, sample]

    def _copy_seconds(self, cell: Cell) -> float | None:
        """The fastest contender's copy of one operand."""
        shape = cell.shape if cell.layout == "transposed" else (cell.size,)
        workload = Workload(shape, cell.dtype, layout=cell.layout)
        if workload not in self._copies:
            timings = self._time("a copy", {who: who.copies() for who in self.info}, workload, self.budget)
            self._copies[workload] = min((timing.seconds for timing in timings.values()), default=None)
        return self._copies[workload]

    @contextmanager
    def _noting_failure(self, subject: str, may_lack: bool = False) -> Iterator[None]:
        try:
            yield
        except BackendError as error:
            if not (may_lack and isinstance(error, Unsupported)):
                self.failures.append(f"{subject}: {error}")


def still_in_the_running(timings: Mapping[Contender, Timing], ours: Contender) -> list[Contender]:
    """ogive, and the peers that could yet prove the fastest."""
    best = min((timing.seconds for who, timing in timings.items() if who != ours), default=math.inf)
    return [
        who
        for who, timing in timings.items()
        if who == ours
        or timing.seconds <= _BEHIND * best
        or (len(timing.rounds) == 1 and timing.seconds < _LONGEST_STALL_SECONDS)
    ]
