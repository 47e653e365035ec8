"""Dataclasses to JSON and back, for the cache. Never pickle: a repository can ship a cache."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from pagelint.source import watch
from pagelint.source.limits import room_to_recurse

T = TypeVar("T")

_LAZY = "~"
_TUPLE = ""
_SCALARS = frozenset((str, int, float, bool, type(None)))
_MAKERS: dict[str, Callable[..., object]] = {}
_READERS: dict[type, tuple[str, Callable[[Any], Any]]] = {}


class Lazy(Generic[T]):
    """A value that stays JSON text until it is asked for; most function bodies never are."""

    __slots__ = ("_text", "_value", "is_class", "key")

    def __init__(self, value: T | None = None, text: str | None = None) -> None:
        self._value = value
        self._text = text
        # That of the definition whose body it is, as in `watch`.
        self.key = ""
        # A class's members are parts of their own. What a function holds is part of it.
        self.is_class = False

    def get(self) -> T:
        if self.key:
            watch.read(self.key)
        if self._value is None:
            self._value = loads(self.text(), self.key if self.is_class else "")
        return self._value

    def text(self) -> str:
        return self._text or _dumps(self._value)


def stored(cls: type[T]) -> type[T]:
    """Let a dataclass be stored. Its fields hold scalars, tuples, `Lazy` or other such classes."""
    names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
    if cls.__name__ in _MAKERS:
        raise TypeError(f"two stored classes are named {cls.__name__}")
    _MAKERS[cls.__name__] = cls
    # `attrgetter` only gives a tuple for two names or more.
    read = attrgetter(*names) if len(names) > 1 else lambda v: [getattr(v, n) for n in names]
    _READERS[cls] = cls.__name__, read
    return cls


def values_of(value: object) -> Sequence[Any]:
    """Those of a stored class's fields, in their order."""
    values: Sequence[Any] = _READERS[type(value)][1](value)
    return values


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def dumps(value: object) -> str:
    """A line of JSON, and after it the text of each `Lazy`, which so needs no escaping.

    The line is a flat list of records, as JSON's own nesting would overflow the stack. A record
    is its values and then its class's name. `[n]` among the values stands for record n.
    """
    with room_to_recurse():
        return _dumps(value)


def _dumps(value: object) -> str:
    lazy: list[str] = []
    queue: list[Any] = [(value,)]
    records = []
    for item in queue:
        if (known := _READERS.get(type(item))) is not None:
            record = [*known[1](item), known[0]]
        elif type(item) is Lazy:
            lazy.append(item.text())
            record = [len(lazy[-1]), _LAZY]
        else:
            record = [*item, _TUPLE]
        for place, part in enumerate(record):
            if type(part) not in _SCALARS and part != ():
                record[place] = (len(queue),)
                queue.append(part)
        records.append(record)
    return "".join([_encode(records), "\n", *lazy])


def dumps_shared(value: object) -> str:
    """As `dumps`, for values that compare by content: equal parts are stored, and loaded, once."""
    places: dict[tuple[Any, ...], int] = {}
    known: dict[int, tuple[int]] = {}
    alive = []

    def place(item: Any) -> tuple[int]:
        if id(item) not in known:
            alive.append(item)  # an id may be given anew once its object is gone
            name, read = (_TUPLE, tuple) if type(item) is tuple else _READERS[type(item)]
            parts = [
                p if type(p) in _SCALARS or (type(p) is tuple and not p) else place(p)
                for p in read(item)
            ]
            # Records are counted from the end, as what they hold must come after them.
            known[id(item)] = (-1 - places.setdefault((*parts, name), len(places)),)
        return known[id(item)]

    with room_to_recurse():
        place((value,))
    return _encode(list(places)[::-1]) + "\n"


def loads(text: str, key: str = "") -> Any:
    """`key` is that of the module or definition whose facts the text holds."""
    records = json.loads(text[: text.index("\n")])
    end = len(text)
    lazy = 0
    for index in range(len(records) - 1, -1, -1):
        record = records[index]
        name = record.pop()
        if name == _LAZY:
            end -= record[0]
            records[index] = Lazy(text=text[end : end + record[0]])
            lazy += 1
            continue
        for place, value in enumerate(record):
            if type(value) is list:
                record[place] = records[value[0]] if value else ()
        records[index] = _MAKERS[name](*record) if name else tuple(record)
        if lazy and key and name and type(record[-1]) is Lazy:
            record[-1].key = watch.inner_key(key, records[index].name)
            record[-1].is_class = name == "Class"
            lazy -= 1
    return records[0][0]


def move_spans(
    text: str, path: str, move: Callable[[int, int], tuple[int, int] | None]
) -> str | None:
    """Encoded text with new offsets in each `Span` of a file, whose path is given as JSON.

    None if there is one that `move` has no answer for.
    """
    if path not in text:
        return text
    pieces = re.split(rf'{re.escape(path)},(\d+),(\d+)(?=,"Span"\])', text)
    for index in range(1, len(pieces), 3):
        if (moved := move(int(pieces[index]), int(pieces[index + 1]))) is None:
            return None
        pieces[index : index + 2] = path, f",{moved[0]},{moved[1]}"
    return "".join(pieces)
