"""A user's own function from NumPy array to NumPy array."""

import numpy as np

from .numpy_driver import NumPyDriver


class KernelDriver(NumPyDriver):
    version = ""

    def start(self) -> None:
        super().start()
        np.seterr(all="ignore")
        if not callable(self.namespace["kernel"]):
            raise TypeError("it is not a function")


DRIVER = KernelDriver
