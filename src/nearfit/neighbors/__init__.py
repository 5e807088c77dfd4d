"""Exact neighbour search, and the neighbour graph with its repairs."""
