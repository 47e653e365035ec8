"""Dataclasses to JSON and back, for the cache. Never pickle: a repository can ship a cache."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from pagelint.source.limits import room_to_recurse

T = TypeVar("T")

_EMPTY = ()
_MOST_SHAPES = 4096
_SCALARS = frozenset((str, int, float, bool, type(None)))
_MAKERS: dict[str, Callable[..., object]] = {
    "list": lambda *items: list(items),
    "set": lambda *items: set(items),
    "dict": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
}
_READERS: dict[type, tuple[str, Callable[[Any], Any]]] = {
    tuple: ("", tuple),
    list: ("list", tuple),
    set: ("set", sorted),
    **dict.fromkeys((dict, defaultdict), ("dict", lambda one: list(chain(*one.items())))),
}


def stored(cls: type[T]) -> type[T]:
    """Let a dataclass be stored. Its fields hold scalars, containers or such classes."""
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


@lru_cache(maxsize=_MOST_SHAPES)
def _tag(name: str, *kinds: type) -> tuple[str, tuple[int, ...]]:
    """The end of a record whose values have these types, and which of them are other records."""
    places = tuple([place for place, kind in enumerate(kinds) if kind not in _SCALARS])
    return " ".join([name, *map(str, places)]), places


@lru_cache(maxsize=_MOST_SHAPES)
def _shape(tag: str) -> tuple[Callable[..., object] | None, tuple[int, ...]]:
    name, *places = tag.split(" ")
    return _MAKERS[name] if name else None, tuple(map(int, places))


def dumps(value: object) -> str:
    """A flat list of records in JSON, whose own nesting would overflow the stack.

    A record is its values and then a tag. "Route 0 1" is a `Route` whose values at 0 and 1 are the
    numbers of later records; -1 stands for the empty tuple.
    """
    queue: list[Any] = [(value,)]
    records: list[list[Any]] = []
    for item in queue:
        name, read = _READERS[type(item)]
        values = read(item)
        tag, places = _tag(name, *map(type, values))
        record = [*values, tag]
        for place in places:
            if record[place] is _EMPTY:
                record[place] = -1
            else:
                queue.append(record[place])
                record[place] = len(queue) - 1
        records.append(record)
    return _encode(records)


def dumps_shared(value: object, by_content: bool = True) -> str:
    """As `dumps`, but equal parts are stored, and loaded, once; or else only identical ones."""
    numbers: dict[tuple[Any, ...], int] = {}
    records: list[list[Any]] = []
    known = {id(_EMPTY): -1}
    alive = []

    def add(item: Any) -> int:
        alive.append(item)  # an id may be given anew once its object is gone
        name, read = _READERS[type(item)]
        values = read(item)
        tag, places = _tag(name, *map(type, values))
        record = [*values, tag]
        for place in places:
            record[place] = known.get(id(record[place])) or add(record[place])
        # Records are counted from the end, as what they hold must come after them.
        if by_content:
            number = numbers.setdefault(tuple(record), len(numbers))
        else:
            number = len(records)
            records.append(record)
        known[id(item)] = -2 - number
        return -2 - number

    with room_to_recurse():
        add((value,))
    text = _encode([*records, *numbers][::-1])
    # `add` refers to itself, so these would live on for as long as the collector is off.
    for held in (numbers, records, known, alive):
        held.clear()
    return text


def loads(text: str) -> Any:
    records = json.loads(text)
    records.append(_EMPTY)
    for index in range(len(records) - 2, -1, -1):
        record = records[index]
        make, places = _shape(record.pop())
        for place in places:
            record[place] = records[record[place]]
        records[index] = make(*record) if make else tuple(record)
    return records[0][0]


def move_places(
    text: str, path: str, move: Callable[..., tuple[int, ...] | None], kind: str = "Span"
) -> str | None:
    """Encoded text with new numbers in each `Span` or `Location` of a file.

    The path is given as JSON. None if there is a place that `move` has no answer for.
    """
    if path not in text:
        return text
    pieces = re.split(rf'{re.escape(path)},([\d,]+),(?="{kind}"\])', text)
    for index in range(1, len(pieces), 2):
        if (moved := move(*map(int, pieces[index].split(",")))) is None:
            return None
        pieces[index] = f"{path},{','.join(map(str, moved))},"
    return "".join(pieces)


def move_or_lose(text: str, path: str, move: Callable[[int, int], tuple[int, int] | None]) -> str:
    """As `move_places`, but a span that `move` has no answer for is marked as lost."""
    return move_places(text, path, lambda start, end: move(start, end) or (-1, -1)) or text


def is_lost(text: str) -> bool:
    return ',-1,-1,"Span"]' in text
