"""Fixes for stored counters."""
