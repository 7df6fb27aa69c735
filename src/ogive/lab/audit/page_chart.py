"""The geometry of a plot of error against input."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Final

import numpy as np

from ogive.dtypes import FORMATS

_INPUT_TICKS: Final = (0, 1, 10, 100, 0.1, 1e4, 1e10, 1e30)
_LOWEST_EXPONENT: Final = -1


def short_ulp(error: float) -> str:
    """An error in four characters or so."""
    if math.isinf(error):
        return "∞"
    if error < 999.5:
        return f"{error:.1f}" if 0 < error < 9.95 else f"{error:.0f}"
    digit, exponent = f"{error:.0e}".split("e")
    return f"{digit}e{int(exponent)}"


class Chart:
    """Axes that are `width` by `height`, with y downward: each bin as wide as the next, and a log of ULP."""

    width: Final = 360
    height: Final = 130

    def __init__(self, bins: Sequence[float], dtype: str) -> None:
        self._edges = np.array([float(edge) for edge in bins])
        # High enough for a result that has no digit right, and in four equal steps.
        self._top_exponent = 4 * math.ceil((FORMATS[dtype].fraction_bits + 1) * math.log10(2) / 4)

    def x(self, value: float) -> int:
        places = np.linspace(0, self.width, len(self._edges))
        return round(float(np.interp(value, self._edges[1:-1], places[1:-1])))

    def y(self, ulp: float) -> int:
        exponent = min(math.log10(max(float(ulp), 10**_LOWEST_EXPONENT)), self._top_exponent)
        return round(self.height * (self._top_exponent - exponent) / (self._top_exponent - _LOWEST_EXPONENT))

    def x_ticks(self) -> dict[int, str]:
        """Round inputs, as many as there is room to label."""
        ticks: dict[int, str] = {}
        for size in _INPUT_TICKS:
            places = {self.x(-size): f"−{size:g}", self.x(size): f"{size:g}"}
            crowded = any(abs(place - taken) < self.width / 13 for place in places for taken in ticks)
            if size <= self._edges[-2] and not crowded:
                ticks |= {
                    place: text.replace("e+0", "e").replace("e+", "e") for place, text in places.items()
                }
        return ticks

    def y_ticks(self) -> dict[int, str]:
        errors = [10.0**exponent for exponent in range(0, self._top_exponent + 1, self._top_exponent // 4)]
        return {
            self.y(error): "≥" * (error == errors[-1]) + short_ulp(error).removesuffix(".0")
            for error in errors
        }

    def path(self, errors: Sequence[float | None]) -> str:
        """An SVG path of steps, with a gap where nothing was measured."""
        return "".join(self._steps(errors))

    def _steps(self, errors: Sequence[float | None]) -> Iterator[str]:
        heights = [None if error is None else self.y(error) for error in errors]
        done, pen = 0, None
        for height, run in groupby(heights):
            start, done = done, done + len(list(run))
            left, right = (round(self.width * edge / len(errors)) for edge in (start, done))
            if height is None:
                yield "" if pen is None else f"V{self.height}"
            else:
                rise = f"M{left} {self.height}V{height}" if pen is None else f"v{height - pen}"
                yield f"{rise}h{right - left}"
            pen = height
        yield "" if pen is None else f"V{self.height}"
