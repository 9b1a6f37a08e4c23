"""The embedded runner, which takes posts from a source to the store in one process."""
