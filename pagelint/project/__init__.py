"""The index of a project: its imports, classes and schema."""
