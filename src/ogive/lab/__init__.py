"""Experiments on activation functions: each returns records, and has its tables and pictures beside it."""
