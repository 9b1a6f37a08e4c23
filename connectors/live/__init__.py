"""Live sources, each kept connected by its service's rules."""
