"""Finds ORM code whose cost grows with the table, and stored counters that drift."""
