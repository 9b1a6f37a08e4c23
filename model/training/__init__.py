"""Trains, fine-tunes, evaluates and distils models."""
