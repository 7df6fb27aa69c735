"""What to write in each framework to get one of the catalogue's functions, and what to beware of."""

from collections.abc import Iterator

from ogive.backends import BACKENDS, Backend, Operator
from ogive.functions import Activation


def spellings(backend: Backend, record: Activation) -> list[Operator]:
    """Each entry point's way to compute `record` with its default parameters.

    Only lines that the tests have held to the equation count, and one that is put together from parts only
    where the framework has no operator of its own.
    """
    entries = [
        entry for entry in backend.entries(record.name) if record.name not in backend.unproven.get(entry, ())
    ]
    own = [entry for entry in entries if entry not in ("composed", *backend.on_request)]
    return [backend.operator(record.name, record.defaults, entry=entry) for entry in own or entries]


def porting_lines(record: Activation) -> Iterator[str]:
    """Yield the frameworks' spellings, then their namesakes. Code is never wrapped, so it can be copied."""
    frameworks = [backend for backend in BACKENDS.values() if backend.name != "ogive"]
    yield "The same function in each framework"
    for backend in frameworks:
        yield from _under(backend.title, [operator.expression for operator in spellings(backend, record)])
    namesakes = {
        backend.title: [each for each in backend.namesakes if each.function == record.name]
        for backend in frameworks
    }
    if any(namesakes.values()):
        yield ""
        yield "Beware: the same name, but by default another function"
    for title, own in namesakes.items():
        claims = [
            f"{each.expression} is {each.computes}" + (f" if x is {each.ndim}-D" if each.ndim else "")
            for each in own
        ]
        yield from _under(title, claims)


def _under(title: str, lines: list[str]) -> Iterator[str]:
    for position, line in enumerate(lines):
        yield f"  {'' if position else title:<14}{line}"
