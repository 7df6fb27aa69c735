"""The first code that a worker runs. It imports nothing until the working directory is off the path."""

import sys


def boot(sources: "dict[str, str]", scratch: str) -> None:
    """Unpack the package into a directory of its own, which also takes the frameworks' litter."""
    sys.path[:] = [entry for entry in sys.path if entry]
    import importlib
    import os
    import signal
    import tempfile

    # Python's own handler would wait for an operator that hangs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The parent's directory, which it removes even after a crash, is not there on another machine.
    if not os.access(scratch, os.W_OK):
        scratch = tempfile.mkdtemp(prefix="ogive-")
    os.chdir(scratch)
    os.mkdir("ogive_hosted")
    for name, source in sources.items():
        with open(os.path.join("ogive_hosted", name + ".py"), "w", encoding="utf-8") as file:
            file.write(source)
    sys.path.append(scratch)
    importlib.import_module("ogive_hosted.server").serve(scratch)
