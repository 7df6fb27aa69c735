"""Which adapter takes a call. None is imported until its array type turns up."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ogive.arrays.call import Call
from ogive.cpu.jit import fork_lock

# apply(call, operands, out, mask)
Adapter = Callable[[Call, Sequence[Any], Any, Any], Any]
# shortcut(out, arguments) takes a call as an Entry does, and gives None where it leaves it to `apply`.
Shortcut = Callable[[Any, tuple[Any, ...]], Any]
# Module, array classes and adapter. Where a call mixes libraries, the first listed takes it.
_LIBRARIES = (
    ("xarray", ("DataArray", "Dataset", "Variable"), "xarray.adapter"),
    ("dask.dataframe", ("DataFrame", "Series", "Scalar"), "dask.frame_adapter"),
    ("pandas", ("Series", "DataFrame", "Index"), "pandas.adapter"),
    ("dask.array", ("Array",), "dask.adapter"),
    ("torch.fx", ("Proxy",), "torch.fx_adapter"),
    ("torch", ("Tensor",), "torch.adapter"),
    ("jax", ("Array",), "jax.adapter"),
    ("mindspore", ("Tensor",), "mindspore.adapter"),
    ("cupy", ("ndarray",), "cupy.adapter"),
)
_found: dict[tuple[type, ...], Adapter | None] = {}
# A child would wait for ever on an adapter that another thread had begun to import. This lock is newer than
# the compiler's, which the import may need.
_importing = fork_lock()


def adapter_for(arrays: Sequence[Any]) -> Adapter | None:
    """None for NumPy's arrays, and whatever else NumPy is to make an array of."""
    types = tuple(map(type, arrays))
    if types not in _found:
        _found[types] = _search(arrays)
    return _found[types]


def shortcut_maker_for(array: Any) -> Callable[..., Shortcut] | None:
    """An adapter may offer a `shortcut`, as PyTorch's does, for calls that begin with its own array."""
    adapter = adapter_for((array,))
    return None if adapter is None else getattr(sys.modules[adapter.__module__], "shortcut", None)


def is_traced_by_torch() -> bool:
    """Whether torch.compile is following this code. It would compile again each time a cache had grown."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def _search(arrays: Iterable[Any]) -> Adapter | None:
    for module, names, adapter in _LIBRARIES:
        classes = tuple(getattr(sys.modules.get(module), name, ()) for name in names)
        if any(isinstance(array, classes) for array in arrays):
            with _importing:
                apply: Adapter = importlib.import_module(f"ogive.arrays.{adapter}").apply
            return apply
    return None
