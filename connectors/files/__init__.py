"""Reads tweets from files as people really save them."""
