"""Adapters for array libraries: memory, dtypes and containers, and no mathematics."""
