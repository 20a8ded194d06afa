"""Benchmarks on worker processes: `python -m benchmarks.cluster --help`."""
