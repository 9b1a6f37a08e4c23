"""Measurements on public data. Each module is one command: python -m benchmarks.NAME DATA."""
