"""Compile a subset's kernels for AVX-512 and run none. Prints JSON: whether each case has zmm code.

It takes over the compiler and the launch, so it needs a process of its own.
"""

import json
import sys

from support.digests import SUBSETS, replace_everywhere

from ogive.cpu import buffers, jit, launch, target


def main(subset):
    listings = []

    def list_only(code):
        listings.append(jit.assembly(code))
        return 0

    replace_everywhere(target.host, lambda: target.x86_level("avx512"))
    replace_everywhere(jit.compile_function, list_only)
    replace_everywhere(launch.launcher, lambda: lambda *words: None)
    replace_everywhere(buffers.allocate, lambda make, *arguments: make(*arguments))
    launch.set_num_threads(3)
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
