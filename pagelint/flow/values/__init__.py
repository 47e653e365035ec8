"""The abstract domain: what can be known about a value, and how two values are joined."""
