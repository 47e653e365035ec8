"""The body of a definition, which stays text until it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from pagelint.source import watch

T = TypeVar("T")


class Lazy(Generic[T]):
    __slots__ = ("_unpack", "_value", "is_class", "key", "size", "text")

    def __init__(
        self, value: T | None = None, text: str = "", unpack: Callable[[str, str], T] | None = None
    ) -> None:
        self._value, self._unpack = value, unpack
        self.text = text
        # That of the definition whose body it is, as in `watch`.
        self.key = ""
        # A class's members are parts of their own. What a function holds is part of it.
        self.is_class = False
        # The number of nodes in it, if it was unpacked.
        self.size: int | None = None

    def get(self) -> T:
        if self.key:
            watch.read(self.key)
        if self._value is None:
            assert self._unpack is not None
            self._value = self._unpack(self.text, self.key if self.is_class else "")
        return self._value
