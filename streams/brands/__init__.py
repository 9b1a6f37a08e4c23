"""Finds the brands that a post mentions, and decides which mentions count."""
