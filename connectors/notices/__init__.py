"""From a notice to its receiver: the words, the links, and the routes."""
