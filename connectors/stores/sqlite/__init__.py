"""The embedded runner's store."""
