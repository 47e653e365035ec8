"""`dataclasses.replace`, in a third of the time. Flow copies values more than anything else."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace
else:
    _READERS: dict[type, Callable[[Any], tuple[Any, ...]]] = {}

    def replace(value: Any, /, **changes: Any) -> Any:
        kind = type(value)
        if kind not in _READERS:
            names = [field.name for field in fields(kind)]
            _READERS[kind] = attrgetter(*names) if names[1:] else lambda v: (getattr(v, names[0]),)
        copy = kind(*_READERS[kind](value))
        for name, changed in changes.items():
            setattr(copy, name, changed)
        return copy
