"""The actions that keep an aggregate outside the database, and serve it from there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from pagelint.flow.events.trace import Action
from pagelint.flow.values.query import Query
from pagelint.source.codec import stored
from pagelint.source.places import Span

# "cache" is any object with `get` and `set` that is known by its name alone.
Store = Literal["django", "flask", "redis", "cache", "dictionary"]
# A key and its aggregate are put together within a few calls of the cache.
_MAX_DEPTH = 2


@stored
@dataclass(slots=True, unsafe_hash=True)
class Aggregated:
    """An aggregate of a query's rows. The function is "" if it is not known."""

    query: Query
    function: str
    # The filters that a framework lets the client add, each with the place that declares it.
    client_filters: tuple[tuple[str, Span], ...] = ()


@dataclass(slots=True, unsafe_hash=True)
class CacheAction(Action):
    store: Store
    # The key with "{}" for each hole; "" if no part of it is known.
    shape: str
    # The expressions for the cache and for the parts of the key.
    holder: Span
    key: tuple[Span, ...]

    def reach(self) -> int:
        return 1 if self.store == "dictionary" else _MAX_DEPTH


@stored
@dataclass(slots=True, unsafe_hash=True)
class CacheRead(CacheAction):
    looks_up: ClassVar[bool] = True


@stored
@dataclass(slots=True, unsafe_hash=True)
class CacheWrite(CacheAction):
    """Aggregates are stored."""

    value: Span
    aggregates: tuple[Aggregated, ...]
    expires: bool


@stored
@dataclass(slots=True, unsafe_hash=True)
class CacheDrop(CacheAction):
    """An entry is deleted, adjusted or given an expiry. With no key, every entry is."""

    def reach(self) -> int:
        return 1


@stored
@dataclass(slots=True, unsafe_hash=True)
class Memoised(Action):
    """A decorator caches the results of the function that is the trace's root."""

    store: Store
    # The expression for the cache, if it has one.
    holder: Span | None
    # The access paths that go into the key, such as "request.path".
    key: tuple[str, ...]
    expires: bool
