"""`python -m ogive` is the `ogive` command."""

import sys

from ogive.cli import main

if __name__ == "__main__":
    sys.exit(main())
