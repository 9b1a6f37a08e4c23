"""One package for each network: its format, its client and its links."""
