"""The operators under test, each run in a worker process that any Python can host."""

from ogive.backends.backend import Backend, Operator
from ogive.backends.errors import BackendError, ChangedDtype, Unavailable, Unsupported, WorkerFailed
from ogive.backends.hosted.workload import Workload, sample
from ogive.backends.hosts import Host, installed, parse_host
from ogive.backends.tables import BACKENDS
from ogive.backends.worker import Worker

__all__ = [
    "BACKENDS",
    "Backend",
    "BackendError",
    "ChangedDtype",
    "Host",
    "Operator",
    "Unavailable",
    "Unsupported",
    "Worker",
    "WorkerFailed",
    "Workload",
    "installed",
    "parse_host",
    "sample",
]
