"""Aggregates that are kept in a cache or a rollup table, and the code that serves them."""
