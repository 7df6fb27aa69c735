"""Measure an operator against its equation, and say where and how it is wrong."""
