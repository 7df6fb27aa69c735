"""Every elementwise formula compiles for sm_90 to exact instructions, and its PTX gives the CPU's bits."""

import pytest
from support.gpu_kernels import ELEMENTWISE, check_compiled_elementwise, in_every_dtype


@pytest.mark.parametrize("gpu", ["ptx"], indirect=True)
@in_every_dtype(ELEMENTWISE)
def test_compiled(gpu, case, dtype):
    check_compiled_elementwise(gpu, case, dtype, 90)
