"""A streaming sentiment monitor for tweets."""
