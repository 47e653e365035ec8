"""The semantics of Python and of templates over abstract values."""
