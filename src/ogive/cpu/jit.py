"""Turn a module into machine code that lives as long as the process."""

from __future__ import annotations

import functools
import logging  # noqa: F401 (see fork_lock)
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

import llvmlite.binding as llvm

from ogive.cpu.code import Code, new_module
from ogive.cpu.target import host

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def fork_lock() -> AbstractContextManager[object]:
    """A new lock that every fork waits for. A fork takes the newest first, so its holder may need older ones.

    logging has such a lock, and is imported above so that its lock is the older.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


# A child must not inherit LLVM half way through another thread's work.
_compiling = fork_lock()


def no_fork() -> AbstractContextManager[object]:
    """For a late import too: a child would wait for ever on a module that another thread had begun."""
    return _compiling


def once(build: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Cache a function that compiles, so that racing callers get one result."""
    built: dict[object, _Result] = {}

    @functools.wraps(build)
    def cached(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        key = (arguments, *keywords.items())
        if key not in built:
            with _compiling:
                if key not in built:
                    built[key] = build(*arguments, **keywords)
        return built[key]

    return cached


def new_function(arity: int) -> Code:
    """A function in a module of its own."""
    target = host()
    return Code(new_module(target), target, "main", arity)


def _prepare(code: Code, effort: int) -> tuple[Any, Any]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = code.target
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=effort, jit=True
    )
    module = llvm.parse_assembly(str(code.module), llvm.create_context())
    module.data_layout = str(machine.target_data)
    # The code is written vectorised and unrolled. It only needs its variables put in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module, machine


def compile_module(code: Code, effort: int = 2) -> Callable[[Code], int]:
    """Compile the module that holds this function. Returns a look-up of its functions' addresses."""
    with _compiling:
        engine = llvm.create_mcjit_compiler(*_prepare(code, effort))
        engine.finalize_object()
        names = [function.name for function in code.module.functions if function.blocks]
        addresses: dict[str, int] = {name: engine.get_function_address(name) for name in names}
        # Never freed: a thread may still be in this code while the interpreter exits.
        engine.detach()
    return lambda function: addresses[function.function.name]


def compile_function(code: Code) -> int:
    return compile_module(code)(code)


def assembly(code: Code) -> str:
    """For tuning, and for checking code for a processor that is not this one."""
    with _compiling:
        module, machine = _prepare(code, 2)
        return str(machine.emit_assembly(module))
