"""Print a digest of each case's results, so that processors can be compared.

`python -m support.digests NAME... [--wide]` prints JSON: the target, and the digests by case. A name is
quick, broad, all, or a case such as "tanh.vjp float32 dense".
"""

import argparse
import hashlib
import itertools
import json
import sys
from functools import partial
from typing import NamedTuple

import numpy as np
from support.forms import FORMS, Form, form, forms_of
from support.samples import as_tuple, bits, ordinary, special, varied

import ogive
from ogive.cpu import target
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE

# Shapes, with the row on axis 1, that between them reach each row loop.
ROW_LAYOUTS = {
    "short": [(67, 1), (67, 5), (35, 15), (300, 7), (90, 5, 3)],
    "along": [(24, 33), (24, 100), (5, 1000), (6, 4200)],
    "inner": [(3, 40, 37), (1, 4200, 37), (2, 20, 261)],
    "shared": [(1, 70_001)],
}


class Case(NamedTuple):
    form: Form
    dtype: str
    layout: str = "dense"
    # With other parameters than the defaults, and for rows with a mask.
    is_tuned: bool = False

    def __str__(self):
        return f"{self.form} {self.dtype} {self.layout}{' tuned' * self.is_tuned}"

    def calls(self):
        options = self.form.other_parameters if self.is_tuned else {}
        if self.layout == "broadcast":
            for shape in (101, 37), (20, 300):
                arrays = [ordinary(shape, self.dtype, seed) for seed in range(self.form.arity)]
                yield partial(self.form, *arrays[:-1], arrays[-1][0], **options)
            return
        if self.layout in ROW_LAYOUTS:
            for shape in ROW_LAYOUTS[self.layout]:
                yield self._row_call(shape, options)
            return
        # The streaming loop starts at 16 MiB of output.
        count = 9_000_001 if self.layout == "streaming" else 3 * 4099
        arrays = [np.resize(varied(3 * 4099, self.dtype, seed), count) for seed in range(self.form.arity)]
        yield partial(self.form, *self._laid_out(arrays), **options)

    def _laid_out(self, arrays):
        if self.layout == "strided":
            return [array.reshape(3, -1).T[:: -1 if index else 1][::2] for index, array in enumerate(arrays)]
        if self.layout == "swapped":
            return [array.astype(array.dtype.newbyteorder()) for array in arrays]
        if self.layout == "integers":
            kinds = itertools.cycle(("i8", "u1", "?"))
            return [np.arange(-300, 300).astype(next(kinds)) for _ in arrays]
        return arrays

    def _row_call(self, shape, options):
        x = ordinary(shape, self.dtype)
        x[1::3] *= 32
        x[2::3] += 1000
        for index, value in enumerate(special(self.dtype)[::-1][: max(shape[0] - 3, 0)]):
            x[index + 3, index % shape[1]] = value
        if self.is_tuned:
            options = {**options, "mask": ordinary(shape, seed=2) > -4}
        if self.form.way != "vjp":
            return partial(self.form, x, 1, **options)
        cotangent = ordinary(shape, self.dtype, 1)
        return partial(self.form, cotangent[:, 0] if self.form.record.reduces else cotangent, x, 1, **options)


def _cases(*lines):
    return [
        Case(form(name), dtype, layout, bool(rest)) for name, dtype, layout, *rest in map(str.split, lines)
    ]


QUICK = _cases(
    "tanh float32 dense",
    "tanh float64 dense",
    "gelu float16 dense",
    "softplus float64 dense tuned",
    "swiglu bfloat16 strided",
    "softmax float32 along",
    "softmax float32 inner",
    "log_softmax float64 short tuned",
)
_LOOPS = _cases(
    "gelu float32 dense",
    "gelu float64 dense",
    "logit float32 dense",
    "squareplus float32 dense",
    "squareplus float64 dense",
    "relu float16 streaming",
    "relu float32 streaming",
    "relu float16 swapped",
    "relu float64 swapped",
    "reglu.vjp float64 integers",
    "prelu.vjp float32 broadcast",
)


def _broad():
    """Each function once and each row loop in each dtype, taking the forms in turn: for an emulator."""
    cases = []
    for index, record in enumerate(r for r in CATALOGUE.values() if r.kind != "row"):
        forms = forms_of(record)
        cases.append(Case(forms[index // 4 % len(forms)], DTYPES[index % 4], "dense", bool(record.defaults)))
    rows = [each for each in FORMS if each.record.kind == "row"]
    for index, (layout, dtype) in enumerate(itertools.product(ROW_LAYOUTS, DTYPES)):
        cases.append(Case(rows[(index + index // 4) % len(rows)], dtype, layout, index % 3 == 0))
    return [*QUICK, *_LOOPS, *cases]


def _all():
    for each, dtype in itertools.product(FORMS, DTYPES):
        is_row = each.record.kind == "row"
        for layout in ROW_LAYOUTS if is_row else ["dense", "strided"]:
            yield Case(each, dtype, layout)
            if is_row or each.record.defaults:
                yield Case(each, dtype, layout, True)


SUBSETS = {"quick": QUICK, "broad": _broad(), "all": [*_broad(), *_all()]}


def digest(calls):
    hasher = hashlib.sha256()
    for call in calls:
        for result in as_tuple(call()):
            hasher.update(bits(result).tobytes())
    return hasher.hexdigest()[:16]


def digests(*names):
    cases = dict.fromkeys(case for name in names for case in SUBSETS.get(name) or _cases(name))
    return {str(case): digest(case.calls()) for case in cases}


class _Wide(target.Target):
    """AVX-512's vectors, which LLVM splits into this processor's own. No x86 intrinsic can be split."""

    is_x86 = False


def replace_everywhere(function, replacement):
    for name, module in list(sys.modules.items()):
        if name.startswith("ogive.") and vars(module).get(function.__name__) is function:
            setattr(module, function.__name__, replacement)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--wide", action="store_true", help="lay the code out in 64-byte vectors")
    arguments = parser.parse_args()
    if arguments.wide:
        wide = _Wide(*target.host()._replace(vector_bytes=64))
        replace_everywhere(target.host, lambda: wide)
    ogive.set_num_threads(3)
    print(json.dumps({"target": target.host()._asdict(), "digests": digests(*arguments.names)}, indent=0))


if __name__ == "__main__":
    main()
