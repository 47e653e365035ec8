"""Judges pages: which sets grow, which orders are unique, and where a finding stands."""
