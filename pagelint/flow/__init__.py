"""Follows values through the code, and records what the code asks of the database."""
