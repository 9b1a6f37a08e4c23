"""Keeps the shifts on record, explains them, and sends the notices."""
