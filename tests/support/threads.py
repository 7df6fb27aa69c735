from contextlib import contextmanager

import ogive


@contextmanager
def threads(count):
    before = ogive.get_num_threads()
    ogive.set_num_threads(count)
    try:
        yield
    finally:
        ogive.set_num_threads(before)
