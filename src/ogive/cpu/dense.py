"""The elementwise loop over elements that a vector can load."""

from __future__ import annotations

from collections.abc import Sequence

from ogive.cpu.code import Code, Word
from ogive.cpu.jit import new_function
from ogive.cpu.kernel import Kernel
from ogive.cpu.storage import in_any_order
from ogive.cpu.vectors import Vectors

# Vectors in flight: enough to hide latency, few enough for sixteen registers.
UNROLL = 4
# Streaming stores are slow among a formula's own work, so they go out from the stack in bursts of this size.
_BURST_BYTES = 1024
_PREFETCH_BYTES = 2048


def dense_task(kernel: Kernel, streaming: bool = False) -> Code:
    """A task over elements, which needs no layout.

    A streaming task writes past the cache.
    """
    code = new_function(4)
    words, begin, end, _ = code.arguments
    vectors = Vectors(code, kernel.program.working)
    block = UNROLL * vectors.lanes
    pitches = kernel.pitches
    invariants = kernel.invariants(vectors, words + 8 * (1 + len(pitches)))
    load, store = in_any_order(kernel.storages)
    inputs, outputs = range(len(kernel.operands)), range(len(kernel.operands), len(pitches))

    def blocks(addresses: Sequence[Word], length: Word) -> None:
        with code.loop(0, length, block) as index:
            for i in inputs if streaming else range(len(pitches)):
                code.prefetch(
                    addresses[i] + index * pitches[i] + _PREFETCH_BYTES, block * pitches[i], level=1
                )
            scope = invariants.inner()
            for i, node in enumerate(kernel.operands):
                scope.known[node] = load(
                    vectors, kernel.storages[i], addresses[i] + index * pitches[i], UNROLL
                )
            for i, bundle in zip(outputs, scope.compute(kernel.program.outputs), strict=True):
                store(vectors, kernel.storages[i], bundle, addresses[i] + index * pitches[i])

    burst = _BURST_BYTES // pitches[-1]
    spares = [code.stack((burst if streaming else block) * max(s.size, s.pitch)) for s in kernel.storages]
    position = code.variable(begin)
    with code.while_(lambda: position < end):
        # What is too short for a block goes by way of the stack, and so through the same instructions.
        here = [words[i + 1] + position * pitch for i, pitch in enumerate(pitches)]
        left = end - position
        if streaming:
            before_line = ((here[-1] * -1) & 63) // pitches[-1]
            left = left.at_most(code.select(before_line > 0, before_line, burst))
        is_short = left < block
        length = code.select(is_short, left, left // block * block)
        with code.when(is_short):
            for i in inputs:
                code.clear(spares[i], block * pitches[i])
                code.copy_bytes(spares[i], here[i], (length - 1) * pitches[i] + kernel.storages[i].size)
        places = [code.select(is_short, *pair) for pair in zip(spares, here, strict=True)]
        blocks(places[: len(inputs)] + spares[len(inputs) :] if streaming else places, length)
        for i in outputs:
            if streaming:
                code.stream_bytes(here[i], spares[i], length * pitches[i])
            else:
                with code.when(is_short):
                    code.copy_bytes(here[i], spares[i], length * pitches[i])
        position.set(position + length)
    if streaming:
        code.builder.fence("seq_cst")
    code.finish()
    return code
