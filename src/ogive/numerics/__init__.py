"""The mathematics that formulas share, written on the graph's primitives."""
