"""Finds and reads files, and turns Python and templates into plain facts."""
