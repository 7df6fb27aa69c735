"""Memory for results. On the CPU a large block is reused, as fresh pages cost more than the work.

The storages are PyTorch's own, so a result is an ordinary tensor that can be resized, shared and saved.
"""

from __future__ import annotations

import collections
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ogive.arrays.torch.frames import never_compiled_alone
from ogive.cpu.buffers import MOST_SPARE_BYTES, SPARE_BLOCKS

# Below this, looking for a spare block costs more than it is likely to save.
LEAST_BYTES = 1 << 20


# What torch.compile's own code makes its tensors with, in half the time of the public functions.
_guards: Any = torch._C._dynamo.guards


class _Block:
    def __init__(self, size: int, dtype: torch.dtype) -> None:
        self.tensor = _guards._empty_strided_cpu((size // dtype.itemsize,), (1,), dtype)
        self.storage = self.tensor.untyped_storage()
        self._as_new = self._state()

    def _state(self) -> tuple[object, ...]:
        # Its holders are in C++, such as tensors, and in Python.
        # Sharing or resizing moves a storage, and NumPy's view of one fixes its size for good.
        holders = torch._C._storage_Use_Count(self.storage._cdata), sys.getrefcount(self.storage)
        return holders, self.storage.nbytes(), self.storage.data_ptr(), self.storage.resizable()

    def is_spare(self, size: int, dtype: torch.dtype) -> bool:
        return self.tensor.nbytes == size and self.tensor.dtype is dtype and self._state() == self._as_new


# The latest blocks, in use or not. A thread takes one out to look at it.
_blocks: collections.deque[_Block] = collections.deque(maxlen=SPARE_BLOCKS)


def _take(size: int, dtype: torch.dtype) -> _Block:
    try:
        for _ in range(len(_blocks)):
            block = _blocks.pop()
            if block.is_spare(size, dtype):
                return block
            _blocks.appendleft(block)
    except IndexError:
        pass
    return _Block(size, dtype)


@never_compiled_alone
def _reused(size: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    block = _take(size, dtype)
    tensor: Tensor = _guards._reinterpret_tensor(block.tensor, shape, strides, 0)
    _blocks.append(block)
    return tensor


def maker_like(tensor: Tensor) -> Callable[[], Tensor]:
    """It makes empty tensors of this one's shape, strides, dtype and device. The strides leave no gaps."""
    shape, strides, dtype = tuple(tensor.shape), tensor.stride(), tensor.dtype
    if not tensor.is_cpu:
        return functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=tensor.device)
    if LEAST_BYTES <= tensor.nbytes <= MOST_SPARE_BYTES:
        return functools.partial(_reused, tensor.nbytes, shape, strides, dtype)
    return functools.partial(_guards._empty_strided_cpu, shape, strides, dtype)
