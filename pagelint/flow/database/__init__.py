"""The semantics that all ORMs share: rows, pages and writes."""
