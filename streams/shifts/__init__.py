"""Finds shifts in a brand's mood and volume, explains them, and tells someone."""
