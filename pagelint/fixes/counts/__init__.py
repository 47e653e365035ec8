"""Fixes for counts and per-row queries."""
