"""Match a name that a user typed against the valid ones."""

from __future__ import annotations

from collections.abc import Iterable


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "")


def unknown_name(kind: str, given: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_spelling = {_plain(choice): choice for choice in choices}
    # A short list helps more than a loose guess, such as "cpu" for "cuda".
    cutoff = 0.5 if len(by_spelling) > 3 else 0.6
    if nearest := get_close_matches(_plain(given), by_spelling, n=1, cutoff=cutoff):
        return f"no {kind} {given!r}; did you mean {by_spelling[nearest[0]]!r}?"
    return f"no {kind} {given!r}; choose from {', '.join(by_spelling.values())}"


def choose(kind: str, given: str, choices: Iterable[str]) -> str:
    """The choice that `given` spells, whatever its case or underscores, or a ValueError with the nearest."""
    by_spelling = {_plain(choice): choice for choice in choices}
    if _plain(given) not in by_spelling:
        raise ValueError(unknown_name(kind, given, by_spelling.values()))
    return by_spelling[_plain(given)]
