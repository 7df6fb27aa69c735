"""Setting and counting threads."""

from contextlib import contextmanager

import psutil

import ogive


@contextmanager
def threads(count):
    before = ogive.get_num_threads()
    ogive.set_num_threads(count)
    try:
        yield
    finally:
        ogive.set_num_threads(before)


def native_threads():
    return psutil.Process().num_threads()
