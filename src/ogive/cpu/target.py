"""The processor that code is generated for."""

from __future__ import annotations

import functools
import os
from typing import NamedTuple

import llvmlite.binding as llvm

from ogive.names import choose

# The x86-64 levels that OGIVE_CPU can hold ogive to, with the feature that each needs.
_X86_LEVELS = {"sse2": ("x86-64", "sse2"), "avx2": ("x86-64-v3", "avx2"), "avx512": ("x86-64-v4", "avx512vl")}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    has_fma: bool
    has_float16: bool

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))


def x86_level(name: str) -> Target:
    modern = name != "sse2"
    vector_bytes = {"sse2": 16, "avx2": 32, "avx512": 64}[name]
    return Target(llvm.get_process_triple(), _X86_LEVELS[name][0], "", vector_bytes, modern, modern)


@functools.cache
def host() -> Target:
    has = llvm.get_host_cpu_features()
    target = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), has.flatten(), 16, True, True)
    if not target.is_x86:
        return target
    if wanted := os.environ.get("OGIVE_CPU"):
        level = choose("OGIVE_CPU level", wanted, _X86_LEVELS)
        if not has.get(_X86_LEVELS[level][1]):
            raise ValueError(f"OGIVE_CPU is {level}, which this processor lacks; unset it")
        return x86_level(level)
    vector_bytes = 64 if has.get("avx512vl") else 32 if has.get("avx2") else 16
    return target._replace(
        vector_bytes=vector_bytes, has_fma=bool(has.get("fma")), has_float16=bool(has.get("f16c"))
    )
