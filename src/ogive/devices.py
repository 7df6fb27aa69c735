"""Where and how an operator can run. The command's help names these without loading the backends."""

DEVICES = ("cpu", "gpu", "ascend")
MODES = ("graph", "eager")
