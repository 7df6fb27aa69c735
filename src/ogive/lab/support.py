"""Find out where operators run, by running each on every device, dtype and mode, forward and backward."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Final

from ogive.backends import (
    BACKENDS,
    BackendError,
    Host,
    Unavailable,
    Unsupported,
    Worker,
    WorkerFailed,
    Workload,
    sample,
)
from ogive.devices import DEVICES, MODES
from ogive.dtypes import DTYPES, numpy_dtype
from ogive.functions import CATALOGUE, Activation
from ogive.lab.cases import dtype_name, find_records
from ogive.lab.compare import DEFAULT_FUNCTIONS, Progress
from ogive.lab.hosts import choose_hosts

SUPPORTED: Final = "supported"
UNSUPPORTED: Final = "unsupported"
CRASHED: Final = "crashed"
NOT_AVAILABLE: Final = "not available here"
PASSES: Final = ("forward", "backward")
_SHAPE: Final = (3, 8)
# An operator that corrupts memory can get through its first few calls.
_CALLS: Final = 10


@dataclass(frozen=True)
class Place:
    """Where one worker runs."""

    host: Host
    device: str
    mode: str


@dataclass(frozen=True)
class Trial:
    """One way to call an operator. `entry` is None for a function that the backend has no operator for."""

    record: Activation
    entry: str | None
    dtype: str
    direction: str


@dataclass(frozen=True)
class Result:
    place: Place
    trial: Trial
    error: BackendError | None

    @property
    def status(self) -> str:
        if self.error is None:
            return SUPPORTED
        if isinstance(self.error, Unsupported):
            return UNSUPPORTED
        return NOT_AVAILABLE if isinstance(self.error, Unavailable) else CRASHED

    def record(self) -> dict[str, Any]:
        host, function, entry = self.place.host, self.trial.record, self.trial.entry
        operator = entry and BACKENDS[host.name].operator(function.name, function.defaults, entry=entry)
        return {
            "function": function.name,
            "backend": host.name,
            "label": host.label,
            "entry": entry,
            "operator": operator.expression if operator else None,
            "device": self.place.device,
            "mode": self.place.mode,
            "dtype": self.trial.dtype,
            "pass": self.trial.direction,
            "status": self.status,
            "reason": self.error and str(self.error),
        }


class Survey:
    """One run of `support`. Making it checks the arguments, of which an empty one means all there are.

    Running it fills `results` as it goes, so an interrupted survey holds what was finished.
    """

    def __init__(
        self,
        functions: Iterable[Any] = (),
        everything: bool = False,
        backends: Iterable[str] | None = None,
        devices: Sequence[str] = (),
        dtypes: Sequence[str] = (),
        modes: Sequence[str] = (),
    ) -> None:
        named = find_records(functions)
        if named and everything:
            raise ValueError("FUNCTION and --all both choose the functions; use one of them")
        self.records = named or find_records(CATALOGUE if everything else DEFAULT_FUNCTIONS)
        self.hosts = choose_hosts(backends, devices or DEVICES)
        self.dtypes = list(dict.fromkeys(map(dtype_name, dtypes or DTYPES)))
        self._named_devices = bool(devices)
        self._places = [
            Place(host, device, mode)
            for host, device in product(self.hosts, dict.fromkeys(devices or DEVICES))
            for mode in _modes(host, modes or MODES)
        ]
        self.results: list[Result] = []
        self.info: dict[Place, dict[str, str]] = {}  # Each started worker's versions and hardware.
        self.absent: dict[tuple[Host, str], BackendError] = {}  # Why a host did not start on a device.
        self._crashes: list[str] = []

    def run(self, timeout: float, verbose: bool, progress: Progress) -> None:
        workers = {at: Worker(at.host, at.device, at.mode, verbose, timeout) for at in self._places}
        trials = {host: list(self._trials(host)) for host in self.hosts}
        total = sum(len(trials[place.host]) for place in self._places)
        for place, worker in workers.items():
            where = f"{place.host.name}, {place.device}, {place.mode}"
            progress(where, len(self.results), total)
            try:
                refusal = self._start(place, worker)
                for trial in trials[place.host]:
                    progress(f"{where}: {trial.record.name}", len(self.results), total)
                    self.results.append(
                        Result(place, trial, refusal) if refusal else self._try(place, worker, trial)
                    )
            finally:
                worker.close()

    def failures(self) -> list[str]:
        """Crashes, hosts that started nowhere, and devices that were asked for by name and are absent."""
        started = {place.host for place in self.info}
        reasons = [
            f"{host.label}: {error}"
            for (host, _), error in self.absent.items()
            if self._named_devices or host not in started or isinstance(error, WorkerFailed)
        ]
        return list(dict.fromkeys(reasons + self._crashes))

    def _try(self, place: Place, worker: Worker, trial: Trial) -> Result:
        """A worker can die of damage that an earlier operator did, so a crash must recur in a fresh one."""
        result = Result(place, trial, _attempt(worker, trial))
        if result.status == CRASHED:
            first, result = result, Result(place, trial, _attempt(worker, trial))
            crash = "{label}: {operator} crashed on the {device} ({mode}, {dtype}, {pass})".format_map(
                first.record()
            )
            doubt = ", but not again in a fresh worker" * (result.status != CRASHED)
            self._crashes.append(f"{crash}{doubt}: {first.error}")
        return result

    def _trials(self, host: Host) -> Iterator[Trial]:
        backend = BACKENDS[host.name]
        for record in self.records:
            entries: list[str | None] = [
                entry for entry in backend.entries(record.name) if entry not in backend.on_request
            ]
            for entry, dtype, direction in product(entries or [None], self.dtypes, PASSES):
                yield Trial(record, entry, dtype, direction)

    def _start(self, place: Place, worker: Worker) -> BackendError | None:
        if (place.host, place.device) not in self.absent:
            try:
                self.info[place] = worker.__enter__().info
            except BackendError as error:
                self.absent[place.host, place.device] = error
        return self.absent.get((place.host, place.device))


def _modes(host: Host, wanted: Sequence[str]) -> Sequence[str]:
    """A backend with one mode keeps to it."""
    own = BACKENDS[host.name].modes
    return [mode for mode in own if mode in wanted] or own


def _attempt(worker: Worker, trial: Trial) -> BackendError | None:
    record, dtype = trial.record, trial.dtype
    work = Workload(_SHAPE, dtype, result_shape=_SHAPE[:-1] if record.reduces else None, domain=record.domain)
    cotangent, *operands = (array.view(numpy_dtype(dtype)) for array in sample(work, record.operands))
    try:
        for _ in range(_CALLS):
            if trial.direction == "forward":
                worker.evaluate(record.name, operands, record.defaults, entry=trial.entry)
            else:
                worker.vjp(record.name, cotangent, operands, record.defaults, entry=trial.entry)
    except BackendError as error:
        return error
    return None
