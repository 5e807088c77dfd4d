"""Timings and accuracy figures. Run `python -m benchmarks --help`."""
