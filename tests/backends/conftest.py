import pytest

from ogive.backends import BACKENDS, Worker, parse_host


@pytest.fixture(scope="module")
def workers():
    """`workers(name, mode)` is a worker that the module's tests share."""
    started = {}

    def shared(name, mode=None):
        mode = mode or BACKENDS[name].modes[0]
        return started.setdefault((name, mode), Worker(parse_host(name), mode=mode))

    yield shared
    for worker in started.values():
        worker.close()


@pytest.fixture
def plant(monkeypatch):
    """`plant(expression)` gives a backend one more operator, and returns its name."""

    def plant(expression, backend="ogive"):
        first_entry_point = next(iter(BACKENDS[backend].table.values()))
        monkeypatch.setitem(first_entry_point, "planted", expression)
        return "planted"

    return plant
