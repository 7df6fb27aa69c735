"""Every row formula compiles for sm_80 to exact instructions, and its PTX gives the CPU's results."""

import pytest
from support.gpu_kernels import ROWS, check_compiled_rows, in_every_dtype


@pytest.mark.parametrize("gpu", ["ptx"], indirect=True)
@in_every_dtype(ROWS)
def test_compiled(gpu, case, dtype):
    check_compiled_rows(gpu, case, dtype, 80)
