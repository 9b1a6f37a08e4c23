"""Recognises one record by its shape, and makes tweets of it."""
