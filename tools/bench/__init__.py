"""Benchmarks. Run them on an idle Linux machine."""
