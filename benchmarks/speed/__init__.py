"""Speed, beside VADER and two larger networks. benchmarks/cluster.py has scaling."""
