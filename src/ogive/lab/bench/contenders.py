"""Who runs in a benchmark, and with which operators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from ogive.backends import BACKENDS, Backend, Host, Operator, Unsupported, installed, parse_host
from ogive.backends.interfaces import CONTAINERS, FRAMEWORKS, ogive_on, scipy_on
from ogive.lab.bench.grid import Cell
from ogive.lab.hosts import check_environment, titles

COMPILED: Final = "torch.compile"
# Those that are not FRAMEWORKS take NumPy's arrays, and so race only on the CPU.
_USUAL_PEERS: Final = ("torch", "jax", "onnxruntime", "scipy", "mindspore")
# One operator is several times faster outside MindSpore's graphs than inside.
_FASTEST_MODE: Final = {"mindspore": "eager"}
# These can beat the framework's own operator, as ONNX Runtime's x·σ(x) beats its Swish.
_OTHER_WAYS: Final = ("composed", "plain")


@dataclass(frozen=True)
class Contender:
    title: str
    host: Host
    backend: Backend = field(compare=False, repr=False)
    #: Where this is ogive, the library whose arrays it is given.
    interface: str | None = None
    #: The interface whose users would otherwise call this.
    native_to: str | None = None
    #: Whether it was not asked for, so that it may lack the device.
    optional: bool = False
    gated_only: bool = False

    @property
    def mode(self) -> str | None:
        return "graph" if self.title == COMPILED else _FASTEST_MODE.get(self.host.name)

    @property
    def is_peer(self) -> bool:
        return not self.interface and self.host.name not in CONTAINERS

    def operators(self, cell: Cell) -> list[Operator]:
        """The default entry point, and the other ordinary ways to compute the same."""
        if self.gated_only and cell.record.kind != "gated":
            return []
        if cell.pass_ == "backward" and not self.backend.has_gradients:
            return []
        found = []
        for entry in (None, *_OTHER_WAYS):
            with suppress(Unsupported):
                found.append(self.backend.operator(cell.record.name, cell.parameters, cell.axis, entry))
        # A compiler makes one loop of every spelling, and takes seconds over each.
        return found[-1:] if self.title == COMPILED else list(dict.fromkeys(found))

    def copies(self, device: str) -> list[Operator]:
        """Off the CPU the plain copy has the whole device already."""
        lines = () if self.title == COMPILED else self.backend.copies[: None if device == "cpu" else 1]
        return [Operator("copy", line, ("x", "out")) for line in lines]


def choose_contenders(
    backends: Sequence[str] = (), compiled: bool = False, interfaces: Sequence[str] = (), device: str = "cpu"
) -> list[Contender]:
    """ogive, its peers, and ogive again on each interface.

    The peers are those named, or else the installed ones; any given as NAME=COMMAND; and each interface's
    framework.
    """
    check_environment()
    named = [parse_host(text) for text in backends]
    usual = [name for name in _USUAL_PEERS if name in installed() and (device == "cpu" or name in FRAMEWORKS)]
    unasked = [] if any(host.label == host.name for host in named) else [*map(parse_host, usual)]
    hosts = list(dict.fromkeys([parse_host("ogive"), *unasked, *named]))
    needed = [name for name in FRAMEWORKS if name in interfaces]
    hosts += [parse_host(name) for name in needed if all(host.name != name for host in hosts)]
    # Of two hosts of one framework, the one that was named last.
    homes = {host.name: host for host in hosts if host.name in FRAMEWORKS}
    contenders = [
        Contender(
            title,
            host,
            BACKENDS[host.name],
            interface="numpy" if host == hosts[0] else None,
            native_to=host.name if homes.get(host.name) == host else None,
            optional=device != "cpu" and host in unasked and host not in named,
        )
        for host, title in titles(hosts).items()
    ]
    if compiled or (device != "cpu" and "torch" in homes):
        host = homes.get("torch", parse_host("torch"))
        contenders.append(
            Contender(COMPILED, host, BACKENDS["torch"], optional=not compiled, gated_only=device == "cpu")
        )
    for library in dict.fromkeys(interfaces):
        if library != "numpy":
            host = homes.get(library, Host(library, hosts[0].command, library))
            contenders.append(Contender(ogive_on(library).title, host, ogive_on(library), interface=library))
            if library in CONTAINERS and "scipy" in installed():
                theirs = scipy_on(library)
                contenders.append(Contender(theirs.title, host, theirs, native_to=library))
    return contenders
