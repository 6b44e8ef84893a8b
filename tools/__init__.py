"""Benchmark, engine match and training scripts. Run each from the repository root as `python -m tools.NAME`."""
