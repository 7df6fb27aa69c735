import os

from ogive.backends.hosted import timing


def allowed():
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None


def test_only_the_untimed_call_is_confined_to_one_processor():
    before, seen = allowed(), []
    timing.measure(lambda: seen.append(allowed()), 0)
    assert seen[0] == (before and {min(before)})
    assert all(processors == before for processors in [*seen[1:], allowed()])
