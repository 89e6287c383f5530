"""Measures firstlight beside its baselines. Run `python -m benchmarks`."""
