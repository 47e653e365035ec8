"""Follows stored aggregates after the flow: where each is served, and what it depends on."""
