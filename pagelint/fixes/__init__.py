"""Builds edits and applies them."""
