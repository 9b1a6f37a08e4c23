"""Feeds a cluster, injects seeded faults, and audits what was stored."""
