import numpy as np
import pytest
from support.children import run_script
from support.samples import ordinary

import ogive
from ogive.cpu import buffers


def test_a_freed_block_serves_the_next_result_of_its_size():
    x = ordinary(buffers.LEAST_BYTES)
    address = ogive.tanh(x).ctypes.data
    others = [np.empty_like(x) for _ in range(3)]
    assert ogive.tanh(x).ctypes.data == address
    assert address not in [other.ctypes.data for other in others]


def test_other_arrays_keep_numpys_own_allocator():
    core = np._core if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else np.core
    result = ogive.tanh(ordinary(buffers.LEAST_BYTES))
    assert core.multiarray.get_handler_name(result) == "ogive"
    assert core.multiarray.get_handler_name(result + 1) == "default_allocator"


@pytest.mark.system
def test_no_more_is_held_back_than_the_cap():
    output = run_script(
        """
        import numpy as np, ogive, psutil
        from ogive.cpu.buffers import MOST_SPARE_BYTES, SPARE_BLOCKS

        def resident():
            return psutil.Process().memory_info().rss

        x = np.ones(MOST_SPARE_BYTES // 2, np.float32)
        ogive.relu(x)
        before = resident()
        results = [ogive.relu(x) for _ in range(2)]
        del results
        print(resident() - before)
        for start in range(3):
            results = [ogive.relu(x[start + index : x.size // 2]) for index in range(SPARE_BLOCKS + 3)]
            del results
        print(resident() - before)
        """
    )
    after_oversized, after_many = map(int, output.split())
    slack = buffers.MOST_SPARE_BYTES // 2
    assert after_oversized < slack
    assert slack < after_many < buffers.SPARE_BLOCKS * buffers.MOST_SPARE_BYTES + slack
