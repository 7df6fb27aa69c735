"""SciPy and NumPy."""

import numpy as np
import scipy

from .numpy_driver import NumPyDriver


class SciPyDriver(NumPyDriver):
    version = scipy.__version__

    def start(self) -> None:
        super().start()
        np.seterr(all="ignore")


DRIVER = SciPyDriver
