"""Finds ORM code whose cost grows with the table, and stored counters that drift."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.api import Finding, UsageError, check

__all__ = ["Finding", "UsageError", "__version__", "check"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Every flake8 run and every worker process imports this package, so it loads nothing itself.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pagelint import api

    return getattr(api, name)
