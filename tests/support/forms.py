"""Every public callable, by a name such as "tanh", "tanh.first", "tanh.second" or "tanh.vjp"."""

from typing import NamedTuple

import ogive
from ogive.functions import CATALOGUE

_OTHER_VALUES = {"min_val": -0.3, "threshold": 0.7, "value": -2.5}


class Form(NamedTuple):
    name: str
    way: str = ""

    def __str__(self):
        return f"{self.name}.{self.way}".rstrip(".")

    def __call__(self, *arrays, **options):
        return self.function(*arrays, **options)

    @property
    def record(self):
        return CATALOGUE[self.name]

    @property
    def function(self):
        plain = getattr(ogive, self.name)
        if self.way == "vjp":
            return ogive.vjp(plain)
        return ogive.derivative(plain, ("first", "second").index(self.way) + 1) if self.way else plain

    @property
    def arity(self):
        return len(self.record.operands) + (self.way == "vjp")

    @property
    def other_parameters(self):
        """Valid, not the defaults, and not held exactly by any format."""
        return {name: _OTHER_VALUES.get(name, 1.7) for name in self.record.defaults}


def form(text):
    return Form(*text.split("."))


def forms_of(record):
    has_derivatives = record.kind == "elementwise" and len(record.operands) == 1
    return [Form(record.name, way) for way in ("", *("first", "second") * has_derivatives, "vjp")]


FORMS = [each for record in CATALOGUE.values() for each in forms_of(record)]
