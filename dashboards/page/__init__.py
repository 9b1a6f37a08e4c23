"""The built-in page of `watch`, `demo` and `serve`."""
