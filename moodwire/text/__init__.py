"""What every step needs to know of a text: its words, links, handles, languages and queries."""
