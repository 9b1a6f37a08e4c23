"""The built-in page of `watch` and `demo`."""
