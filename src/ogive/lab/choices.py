"""Match what a user typed against a short list of valid choices."""

from collections.abc import Iterable
from difflib import get_close_matches


def choose(kind: str, given: str, choices: Iterable[str]) -> str:
    """Return the choice that `given` spells in any case, or raise ValueError naming the nearest."""
    by_spelling = {choice.lower(): choice for choice in choices}
    spelling = given.strip().lower()
    if spelling in by_spelling:
        return by_spelling[spelling]
    listed = ", ".join(by_spelling.values())
    if nearest := get_close_matches(spelling, by_spelling, n=1, cutoff=0.5):
        raise ValueError(
            f"no {kind} {given!r}; did you mean {by_spelling[nearest[0]]!r}? (choices: {listed})"
        )
    raise ValueError(f"no {kind} {given!r}; choose from {listed}")
