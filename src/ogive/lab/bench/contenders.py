"""Who runs in a benchmark, and with which operators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from ogive.backends import BACKENDS, Host, Operator, Unsupported, installed, parse_host
from ogive.lab.bench.grid import Cell
from ogive.lab.hosts import check_environment, titles

_USUAL_PEERS: Final = ("torch", "jax", "onnxruntime", "scipy", "mindspore")
# One operator is several times faster outside MindSpore's graphs than inside.
_FASTEST_MODE: Final = {"mindspore": "eager"}
# These can beat the framework's own operator, as ONNX Runtime's x·σ(x) beats its Swish.
_OTHER_WAYS: Final = ("composed", "plain")


@dataclass(frozen=True)
class Contender:
    title: str
    host: Host
    mode: str | None = None
    gated_only: bool = False

    def operators(self, cell: Cell) -> list[Operator]:
        """The default entry point, and the other ordinary ways to compute the same."""
        if self.gated_only and cell.record.kind != "gated":
            return []
        found = []
        for entry in (None, *_OTHER_WAYS):
            with suppress(Unsupported):
                found.append(
                    BACKENDS[self.host.name].operator(cell.record.name, cell.parameters, cell.axis, entry)
                )
        return list(dict.fromkeys(found))

    def copies(self) -> list[Operator]:
        copy = BACKENDS[self.host.name].copy
        return [Operator("copy", copy, ("x",))] if copy and not self.gated_only else []


def choose_contenders(backends: Sequence[str] = (), compiled: bool = False) -> list[Contender]:
    """ogive, then its peers: those named, or else the installed ones, and any given as NAME=COMMAND."""
    check_environment()
    named = [parse_host(text) for text in backends]
    chosen = [host for host in named if host.label == host.name]
    usual = [parse_host(name) for name in _USUAL_PEERS if not chosen and name in installed()]
    hosts = list(dict.fromkeys([parse_host("ogive"), *usual, *named]))
    contenders = [
        Contender(title, host, _FASTEST_MODE.get(host.name)) for host, title in titles(hosts).items()
    ]
    if compiled:
        host = next((host for host in hosts if host.name == "torch"), parse_host("torch"))
        contenders.append(Contender("torch.compile", host, "graph", gated_only=True))
    return contenders
