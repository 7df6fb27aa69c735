"""Compile a subset's kernels for AVX-512 and run none. Prints JSON: whether each case has zmm code.

It takes over the compiler, so it needs a process of its own.
"""

import json
import sys

import numpy as np
from support.digests import SUBSETS, replace_everywhere

import ogive
from ogive.cpu import jit, target


def main(subset):
    # The pool, the allocator and the task that stands in for every kernel do run, so they are compiled first.
    ogive.set_num_threads(3)
    ogive.relu6(np.zeros(1 << 20, np.int8))
    idle = jit.new_function(4)
    idle.finish()
    idle_task, listings = jit.compile_function(idle), []

    def list_only(code):
        listings.append(jit.assembly(code))
        return idle_task

    replace_everywhere(target.host, lambda: target.x86_level("avx512"))
    replace_everywhere(jit.compile_function, list_only)
    uses_zmm = {}
    for case in SUBSETS[subset]:
        listings.clear()
        for call in case.calls():
            call()
        # A case that shares an earlier one's kernel compiles nothing.
        if listings:
            uses_zmm[str(case)] = any("%zmm" in listing for listing in listings)
    print(json.dumps(uses_zmm))


if __name__ == "__main__":
    main(sys.argv[1])
