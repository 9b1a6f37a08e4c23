"""The two stores, SQLite and the search server, and what they have in common."""
