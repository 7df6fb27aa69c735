"""Run audits, read their findings, and run their reproducers."""

import contextlib
import io
import runpy
from dataclasses import replace

import numpy as np

from ogive.lab.audit.job import Audit, plan
from ogive.lab.audit.operators import audit_operator
from ogive.lab.audit.subjects import Local


def audit_kernel(kernel, function, dtype="float32", bits=None, **parameters):
    (case,), depth = plan([function], [dtype], parameters, False, None)
    identity = {"backend": "kernel", "label": "kernel", "entry": "function"}
    return audit_operator(Local(case, kernel), identity, replace(depth, gradients=False, bits=bits))


def audit_backend(backend, *operators, gradients=True, bits=None, **options):
    """Results by name, for operators such as "tanh" or "tanh float64"."""
    plans = [
        plan([name], dtypes or ["float32"], {}, False, None) for name, *dtypes in map(str.split, operators)
    ]
    depth = replace(plans[0][1], gradients=gradients, bits=bits)
    job = Audit([case for (case,), _ in plans], depth, [backend], **options)
    job.run()
    return dict(zip(operators, job.results, strict=True))


def kinds(result):
    return {each["kind"] for each in result["findings"]}


def found(result, kind, of="values", rows=None):
    every = result["findings"] + result["conventions"]
    matches = [
        each for each in every if (each["kind"], each["of"]) == (kind, of) and rows in (None, each["rows"])
    ]
    assert matches, [each["text"] for each in every]
    return matches[0]


def covers(finding, x):
    return any(low <= x <= high for low, high in finding["intervals"])


def assert_reproduced(finding, folder, **names):
    """The script prints the faulty output last; and first another, if the fault is a difference."""
    script = (
        folder / f"reproducer_{len(list(folder.iterdir()))}.py"
    )  # A compiler may read and cache its source.
    script.write_text(finding["reproducer"], encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed, np.errstate(all="ignore"):
        runpy.run_path(str(script), names)
    *before, last = printed.getvalue().split()
    if finding["kind"] == "changed_dtype":
        assert f"comes back as {before[0]}." in finding["text"]
        return
    assert np.array_equal(float(last), float(finding["example"]["output"]), equal_nan=True), finding
    if finding["kind"].endswith("_dependent") and before:
        assert float(before[-1]) != float(last), finding
