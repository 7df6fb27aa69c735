"""Hold your own kernel to a function's equation, in your own tests."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ogive.lab.audit.checks import check_kernel
from ogive.lab.audit.records import Result

__all__ = ["assert_accurate"]


def assert_accurate(
    kernel: Callable[..., Any],
    function: str | Callable[..., Any],
    dtype: Any = "float32",
    max_ulp: float = 2,
    exhaustive: bool = False,
    allow: Iterable[str] | str = (),
    *,
    parameters: Mapping[str, float] | None = None,
) -> Result:
    """Audit `kernel`'s values as `ogive audit` does a framework's, and return the result.

    Args:
        kernel: From NumPy array to NumPy array. A gated function's kernel and prelu's get two arrays,
            and a row function's is called with `axis=`.
        function: A name such as "sigmoid", or ogive's function itself.
        dtype: float16, bfloat16, float32 or float64.
        max_ulp: The largest error to accept where the exact result is a normal number.
        exhaustive: Run all 2^32 float32 inputs. A 16-bit type always gets all of its own.
        allow: Kinds of finding to accept, such as "flushed_subnormals". A failure's message names them.
        parameters: Those of the equation, such as `{"beta": 2}`. They are not passed to the kernel.

    Raises:
        AssertionError: The kernel fails to run, exceeds `max_ulp`, or has a finding that is not allowed.
        ValueError: An argument is wrong. Nothing has run.
    """
    __tracebackhide__ = True
    return check_kernel(kernel, function, dtype, max_ulp, exhaustive, allow, parameters or {})
