"""Both papers, reproduced: python -m benchmarks.papers DATA."""
