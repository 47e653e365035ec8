"""Dataclasses to JSON and back, for the cache. Never pickle: a repository can ship a cache."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LAZY = "~"
_MAKERS: dict[str, Callable[..., object]] = {}
_READERS: dict[type, tuple[str, Callable[[object], Any]]] = {}


class Lazy(Generic[T]):
    """A value that stays JSON text until it is asked for; most function bodies never are."""

    __slots__ = ("_text", "_value")

    def __init__(self, value: T | None = None, text: str | None = None) -> None:
        self._value = value
        self._text = text

    def get(self) -> T:
        if self._value is None:
            self._value = loads(self._text or "[]")
        return self._value

    def text(self) -> str:
        return self._text or dumps(self._value)


def stored(cls: type[T]) -> type[T]:
    """Let a dataclass be stored. Its fields hold scalars, tuples, `Lazy` or other such classes."""
    names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
    if cls.__name__ in _MAKERS:
        raise TypeError(f"two stored classes are named {cls.__name__}")
    _MAKERS[cls.__name__] = cls
    read = attrgetter(*names)
    _READERS[cls] = cls.__name__, read if len(names) > 1 else lambda value: (read(value),)
    return cls


def _plain(value: object) -> object:
    if type(value) is Lazy:
        return {_LAZY: value.text()}
    name, read = _READERS[type(value)]
    return {name: read(value)}


def _tuples(items: list[Any]) -> tuple[Any, ...]:
    return tuple([_tuples(item) if type(item) is list else item for item in items])


def _revive(plain: dict[str, Any]) -> object:
    name, values = plain.popitem()
    if name == _LAZY:
        return Lazy(text=values)
    return _MAKERS[name](*[_tuples(v) if type(v) is list else v for v in values])


_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder(object_hook=_revive).decode


def dumps(value: object) -> str:
    return _encode(value)


def loads(text: str) -> Any:
    value = _decode(text)
    return _tuples(value) if type(value) is list else value
