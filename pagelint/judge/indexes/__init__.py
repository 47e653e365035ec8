"""Which indexes a table has, and which searches and sorts they serve."""
