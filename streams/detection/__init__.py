"""Finds shifts in a brand's mood and volume. Nothing here reads a store, a clock or the model."""
