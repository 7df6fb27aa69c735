"""The ways in which a backend gives no numbers. Each error's text is a one-line reason."""


class BackendError(Exception):
    """A backend gave no result."""


class Unavailable(BackendError):
    """There is no such framework, command or device."""


class Unsupported(BackendError):
    """This operator, dtype or parameter does not run there. The worker lives on."""


class ChangedDtype(Unsupported):
    """The operator ran, but its result is not of its input's dtype."""


class WorkerFailed(BackendError):
    """The worker died or hung. The next call starts a fresh one."""
