"""Names and constants, written so that they stay text in generated SQL."""

from __future__ import annotations


def identifier(name: str, dialect: str) -> str:
    quote = "`" if dialect == "mysql" else '"'
    return quote + name.replace(quote, quote * 2) + quote


def table(name: str, dialect: str) -> str:
    return ".".join(identifier(part, dialect) for part in name.split("."))
