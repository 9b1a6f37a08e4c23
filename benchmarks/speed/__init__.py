"""Speed without servers. benchmarks/cluster.py has the rest."""
