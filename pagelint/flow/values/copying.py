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
    _READERS: dict[type, tuple[Callable[[Any], tuple[Any, ...]], dict[str, int]]] = {}

    def replace(value: Any, /, **changes: Any) -> Any:
        kind = type(value)
        if kind not in _READERS:
            names = [field.name for field in fields(kind) if field.init]
            reader = attrgetter(*names) if names[1:] else lambda v: (getattr(v, names[0]),)
            _READERS[kind] = reader, {name: place for place, name in enumerate(names)}
        read, places = _READERS[kind]
        arguments = [*read(value)]
        for name, changed in changes.items():
            arguments[places[name]] = changed
        return kind(*arguments)
