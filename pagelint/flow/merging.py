"""Joins the values that different branches give."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.copying import replace
from pagelint.flow.query import Query, add_eager
from pagelint.flow.values import (
    MAX_WEIGHT,
    UNKNOWN,
    Choice,
    Const,
    Guard,
    Instance,
    Items,
    Many,
    Mapping,
    Pairs,
    Row,
    Unknown,
    Value,
    flags_of,
    many,
    mapping,
    unknown,
    weigh,
)

# Past this many alternatives the rest become one unknown, so that cost stays linear.
MAX_OPTIONS = 6
_MAX_OPTIONAL_FILTERS = 24
_NO_GUARDS: frozenset[Guard] = frozenset()


def join(values: Iterable[Value]) -> Value:
    candidates = [(value, _NO_GUARDS) for value in values]
    return candidates[0][0] if len(candidates) == 1 else choose(candidates)


def choose(candidates: Iterable[tuple[Value, frozenset[Guard]]]) -> Value:
    kept: list[tuple[Value, frozenset[Guard]]] = []
    for value, guards in candidates:
        if type(value) is Choice:
            for option, own in value.options:
                _add(kept, option, own | guards)
        else:
            _add(kept, value, guards)
    if len(kept) < 2:
        return kept[0][0] if kept else UNKNOWN
    weight = weigh(value for value, _ in kept)
    return Choice(tuple(kept), weight) if weight <= MAX_WEIGHT else UNKNOWN


def unguarded(value: Value) -> Value:
    """Guards speak of one function's names, so they stay behind when a value leaves it."""
    if type(value) is Choice:
        return Choice(tuple([(option, _NO_GUARDS) for option, _ in value.options]), value.weight)
    return value


def _add(kept: list[tuple[Value, frozenset[Guard]]], new: Value, guards: frozenset[Guard]) -> None:
    kind = type(new)
    for index, (old, old_guards) in enumerate(kept):
        if type(old) is not kind and kind is not Many and kind is not Items:
            continue
        merged = old if old is new else _merge(old, new)
        if merged is not None:
            kept[index] = merged, old_guards & guards
            return
    if len(kept) < MAX_OPTIONS or type(new) is Unknown:
        kept.append((new, guards))
    else:
        _add(kept, unknown(flags_of(new)), _NO_GUARDS)


def _merge(a: Value, b: Value) -> Value | None:
    """One value that stands for both, if nothing that matters is lost."""
    if type(a) is not type(b):
        return _merge_collections(a, b)
    if isinstance(a, Unknown) and isinstance(b, Unknown):
        return unknown(a.flags | b.flags)
    if a == b:
        return a
    if isinstance(a, Query) and isinstance(b, Query):
        return _merge_queries(a, b)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        rest = _merge_many(a.rest, b.rest) if a.rest and b.rest else a.rest or b.rest
        return mapping(_merge_pairs(a.entries, b.entries, None), rest)
    if isinstance(a, Many) and isinstance(b, Many):
        return None if a.whole and b.whole and a.query != b.query else _merge_many(a, b)
    if isinstance(a, Items) and isinstance(b, Items):
        short, long = sorted((a, b), key=lambda value: len(value.items))
        # A list that one branch appended to: taking the longer keeps its items in sight.
        return long if short.items and long.items[: len(short.items)] == short.items else None
    if isinstance(a, Instance) and isinstance(b, Instance) and a.cls is b.cls:
        pairs = _merge_pairs(a.attributes, b.attributes, None)
        return Instance(a.cls, pairs, a.flags | b.flags, max(a.weight, b.weight))
    if isinstance(a, Row) and isinstance(b, Row) and (a.model, a.eager) == (b.model, b.eager):
        return replace(
            a,
            flags=a.flags | b.flags,
            annotations=tuple(dict.fromkeys(a.annotations + b.annotations)),
            attributes=_merge_pairs(a.attributes, b.attributes, UNKNOWN),
            opaque=a.opaque or b.opaque,
            via=a.via if a.via == b.via else "",
            guessed=a.guessed or b.guessed,
            locked=a.locked or b.locked,
            new=a.new and b.new,
            weight=max(a.weight, b.weight),
        )
    return None


def _merge_collections(a: Value, b: Value) -> Value | None:
    """An empty list adds nothing to what a list may hold."""
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Many) and isinstance(other, Items) and not other.items:
            return one
    return None


def _merge_many(a: Many, b: Many) -> Many:
    wider = max(a, b, key=lambda value: ("fixed", "unknown", "rows").index(value.over))
    return many(join([a.item, b.item]), wider.over, wider.query)


def _merge_pairs(a: Pairs, b: Pairs, absent: Value | None) -> Pairs:
    left, right = dict(a), dict(b)
    merged = []
    for key in left | right:
        one, other = left.get(key, absent), right.get(key, absent)
        if one is not None and one is other:
            merged.append((key, one))
        elif (one is None or other is None) and isinstance(one or other, Const):
            merged.append((key, UNKNOWN))  # a constant that only one side set decides no test
        else:
            merged.append((key, join(value for value in (one, other) if value is not None)))
    return tuple(merged)


def _shape(query: Query) -> tuple[object, ...]:
    return (
        *(query.model, query.origin, query.order, query.limit, query.offset, query.shape),
        *(query.columns, query.group, query.inner, query.combined, query.loaded),
    )


def _merge_queries(a: Query, b: Query) -> Query | None:
    """Conditional filters are the common case, and would double the alternatives each time."""
    if _shape(a) != _shape(b):
        return None
    common = tuple(condition for condition in a.filters if condition in b.filters)
    rest = [f for f in (*a.optional, *b.optional, *a.filters, *b.filters) if f not in common]
    # A load that one branch adds is usually tied to the use that needs it.
    eager = a.eager
    for load in b.eager:
        eager = add_eager(eager, load)
    return a.but(
        site=min(a.site, b.site),
        style=b.style if a.style == "manager" else a.style,
        flags=a.flags | b.flags,
        filters=common,
        optional=tuple(dict.fromkeys(rest))[:_MAX_OPTIONAL_FILTERS],
        eager=eager,
        annotations=tuple(dict.fromkeys(a.annotations + b.annotations)),
        joins=tuple(dict.fromkeys(a.joins + b.joins)),
        distinct=a.distinct or b.distinct,
        bare=a.bare and b.bare,
        locked=a.locked or b.locked,
        shared=a.shared or b.shared,
        guessed=a.guessed or b.guessed,
        opaque=a.opaque or b.opaque,
        maybe_loaded=a.maybe_loaded or b.maybe_loaded,
    )
