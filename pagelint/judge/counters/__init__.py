"""Infers each stored counter, and what keeps it, from the writes and hooks of the project."""
