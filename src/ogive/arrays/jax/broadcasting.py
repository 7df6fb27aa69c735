"""Broadcasting that keeps subnormals.

With AVX-512's bfloat16 instructions, XLA flushes that type even as it copies it. It copies float32 as it is,
but its conversions flush on any processor, so they are ogive's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ogive.arrays.jax.lowering import lower_cast


def evaluator(primitive: Primitive, option: str) -> Callable[..., Any]:
    """Runs a primitive that exists only in compiled programs, even where jit is disabled."""
    compiled = jax.jit(lambda *arrays, **options: primitive.bind(*arrays, **options), static_argnames=option)

    def evaluate(*arrays: Any, **options: Any) -> Any:
        with jax.disable_jit(False):
            return compiled(*arrays, **options)

    return evaluate


def keeping_subnormals(broadcast: Callable[[Any], Any], array: Any) -> Any:
    if array.dtype != jnp.bfloat16:
        return broadcast(array)
    return _cast.bind(broadcast(_cast.bind(array, dtype="float32")), dtype="bfloat16")


_cast = Primitive("ogive_cast")
_cast.def_impl(evaluator(_cast, "dtype"))
_cast.def_abstract_eval(lambda aval, dtype: aval.update(dtype=jnp.dtype(dtype)))
batching.defvectorized(_cast)
ad.deflinear2(_cast, lambda cotangent, given, dtype: [_cast.bind(cotangent, dtype=str(given.aval.dtype))])
mlir.register_lowering(_cast, mlir.lower_fun(lambda x, dtype: x.astype(dtype), multiple_results=False))
mlir.register_lowering(_cast, lower_cast, platform="cpu")
