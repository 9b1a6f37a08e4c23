"""Finds what tweets are about."""
