from ogive.backends.hosted import pause


def test_where_a_worker_cannot_be_stopped_it_waits_for_its_threads(monkeypatch):
    readings = iter([0, 0.016, 0.016, 0.032, 0.032, 0.032])
    monkeypatch.setattr(pause.time, "process_time", lambda: next(readings))
    monkeypatch.setattr(pause, "_LONGEST_WAIT_SECONDS", 60)
    pause.wait_for_threads_to_rest()
    assert not list(readings)
