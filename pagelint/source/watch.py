"""Records which parts of a project are read while flow runs, so that an edit repeats only the
work that depends on it.

A part has a key, such as "shop/views.py::Orders.get" for a method. Reads of whole files are
recorded by the memo.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, ValuesView
from contextlib import contextmanager
from typing import Any, TypeVar

V = TypeVar("V")

# The key of the list of the project's files.
PATHS = "paths"
# That of the list of models. With a model's key after it: of all but its fields and methods.
MODELS = "models::"
# That of the whole schema.
SCHEMA = "schema"
# What the keys of some of the functions below start or end with.
EXCERPTS = "::excerpts"
WORD = "files with "
PLACES = "places of "
PATTERNS = "files matching "
NAMED = "named: "


def text_key(path: str) -> str:
    """Of a file's exact bytes, which even a comment changes."""
    return f"text of {path}"


def excerpts_key(path: str) -> str:
    """Of a file's text, for a reader that only wants the code or the place of spans that it has."""
    return f"{text_key(path)}{EXCERPTS}"


def code_key(path: str) -> str:
    """Of a file's text, for a reader that only wants that of facts which it has read."""
    return f"{text_key(path)}::code"


def file_of(key: str) -> str:
    """The path of the file that the part lies in. For other keys, something that is no path."""
    return key.removeprefix("text of ").partition("::")[0]


def word_key(word: str) -> str:
    """Of the list of the files that hold a word."""
    return WORD + word


def places_key(word: str) -> str:
    """Of the list of the places where a word stands."""
    return PLACES + word


def patterns_key(patterns: Iterable[str]) -> str:
    """Of the list of the files that match any of these."""
    return PATTERNS + "\n".join(patterns)


def inner_key(key: str, name: str) -> str:
    """Of a definition in a class, or in a module, whose key ends in "::"."""
    return key + name if key.endswith("::") else f"{key}.{name}"


def name_key(name: str, path: str = "") -> str:
    """Of what a name is bound to in any class, module or model, or in those of one file.

    Look-ups are too many for each to have a key, so a result only notes the name.
    """
    return f"{path}::{NAMED}{name}" if path else NAMED + name


def lookup_key(key: str) -> str:
    """Of the look-up of a member, as apart from the reading of its body."""
    return f"{key} looked up"


def _ignore(key: str) -> None:
    pass


def as_whole(key: str) -> None:
    """For `on_lookup`: a look-up counts as reading all the names of the class."""


# Called with each part that a result depends on.
read: Callable[[str], None] = _ignore
# Called with each key that is looked up. These are too many to keep for each result.
looked_up: Callable[[str], None] = _ignore


@contextmanager
def recording(
    on_read: Callable[[str], None] = _ignore, on_lookup: Callable[[str], None] = _ignore
) -> Iterator[None]:
    """With no arguments, it stops the recording for a while."""
    global read, looked_up
    before = read, looked_up
    read, looked_up = on_read, on_lookup
    try:
        yield
    finally:
        read, looked_up = before


class WatchedDict(dict[str, V]):
    """Going through it reads the part `key`. Each name in `parts` is a part of its own."""

    __slots__ = ("_key", "_parts", "_seen")

    def __init__(self, items: Mapping[str, V], key: str, parts: Container[str] = ()) -> None:
        super().__init__(items)
        self._key = key
        # A table of routes names every view, and must not depend on their bodies.
        self._parts = () if key.endswith(".py::") else parts
        self._seen: set[object] = set()

    def look_up(self, name: Any) -> None:
        if name in self._parts:
            read(inner_key(self._key, name))
        elif looked_up is as_whole:
            read(self._key)
        elif looked_up is not _ignore:
            read(f"{NAMED}{name}")
            if name not in self._seen:
                self._seen.add(name)
                looked_up(lookup_key(inner_key(self._key, str(name))))

    def __contains__(self, name: object) -> bool:
        self.look_up(name)
        return dict.__contains__(self, name)

    def __getitem__(self, name: str) -> V:
        self.look_up(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: V | None = None) -> V | None:  # type: ignore[override]
        self.look_up(name)
        return dict.get(self, name, default)

    def __iter__(self) -> Iterator[str]:
        read(self._key)
        return dict.__iter__(self)

    def __len__(self) -> int:
        read(self._key)
        return dict.__len__(self)

    def keys(self) -> Any:
        read(self._key)
        return dict.keys(self)

    def values(self) -> Any:
        read(self._key)
        return dict.values(self)

    def items(self) -> Any:
        read(self._key)
        return dict.items(self)


def unwatched(mapping: dict[str, V]) -> ValuesView[V]:
    """A model's fields, to look for its primary and foreign keys, which the cache compares."""
    return dict.values(mapping)
