"""The public functions: signatures and docstrings over the records."""
