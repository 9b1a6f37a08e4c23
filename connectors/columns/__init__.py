"""Guesses which column of a table holds which field, and reads its dates and ids."""
