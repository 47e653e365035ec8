"""The language server: a thin layer from the protocol onto one session for each project."""
