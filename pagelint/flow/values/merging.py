"""Joins the values that different branches give."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from pagelint.flow.values.conditions import merge_lists
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    MAX_WEIGHT,
    NEVER,
    UNKNOWN,
    WIDENED,
    WIDENED_STEP,
    Assumption,
    Choice,
    Const,
    Instance,
    Items,
    Many,
    Mapping,
    Pairs,
    Row,
    Term,
    Text,
    Unknown,
    Value,
    flags_of,
    items,
    many,
    mapping,
    unknown,
    weigh,
    within_weight,
)
from pagelint.flow.values.query import Condition, Operand, Query, add_eager

T = TypeVar("T")

# Past this many alternatives the rest are widened, so that cost stays linear.
MAX_OPTIONS = 6
_MAX_OF_A_KIND = 4
# Names, such as those of the columns that a client may sort by, are cheap.
MAX_NAMES = 16
_WORD = re.compile(r"[^\W\d]+")
_MAX_OPTIONAL_FILTERS = 24
_NO_ROWS = (Condition("other"),)
_NO_GUARDS: frozenset[Assumption] = frozenset()
_WIDTHS = {"fixed": 0, "unknown": 1, "rows": 2}
_GUARDS = itemgetter(1)
_LISTS = (Many, Items)
_MERGEABLE = frozenset((Query, Mapping, Many, Items, Instance, Row))


def join(values: Iterable[Value]) -> Value:
    given = tuple(values)
    return given[0] if len(given) == 1 else choose(zip(given, repeat(_NO_GUARDS)))


def choose(candidates: Iterable[tuple[Value, frozenset[Assumption]]]) -> Value:
    kept: list[tuple[Value, frozenset[Assumption]]] = []
    nothing: Value = UNKNOWN
    for value, guards in candidates:
        if value is NEVER:
            nothing = NEVER
        elif type(value) is Choice:
            for option, own in value.options:
                _add(kept, option, own | guards if guards else own)
        elif kept:
            _add(kept, value, guards)
        else:
            kept.append((value, guards))
    if len(kept) < 2:
        return kept[0][0] if kept else nothing
    if (made := Choice(tuple(kept))).weight <= MAX_WEIGHT:
        return made
    share = MAX_WEIGHT // (len(kept) + 1)
    return choose([(v, g) if weigh([v]) <= share else (_lost(v), _NO_GUARDS) for v, g in kept])


def unguarded(value: Value) -> Value:
    """Guards speak of one function's names, so they stay behind when a value leaves it."""
    if type(value) is Choice and any(map(_GUARDS, value.options)):
        return Choice(tuple([(option, _NO_GUARDS) for option, _ in value.options]))
    return value


def _add(
    kept: list[tuple[Value, frozenset[Assumption]]], new: Value, guards: frozenset[Assumption]
) -> None:
    kind, index = type(new), -1
    is_list = kind in _LISTS
    old: Any
    for old, old_guards in kept:
        index += 1
        if old is new:
            merged: Value | None = old
        elif type(old) is not kind and not (is_list and type(old) in _LISTS):
            continue
        elif type(new) is Const:
            same = old.value == new.value and type(old.value) is type(new.value)
            merged = old if same else None
        elif type(new) is Row and old.model != new.model:
            continue
        else:
            merged = _merge(old, new)
        if merged is not None:
            kept[index] = merged, old_guards & guards if old_guards else old_guards
            return
    if len(kept) < MAX_OPTIONS or type(new) is Unknown:
        kept.append((new, guards))
    else:
        _widen(kept, new, guards)


def _lost(value: Value) -> Unknown:
    return unknown(flags_of(value) | WIDENED)


def _widen(
    kept: list[tuple[Value, frozenset[Assumption]]], new: Value, guards: frozenset[Assumption]
) -> None:
    """Adds one alternative too many. The first few stay as they are."""
    if " " in (text := _text_of(new)):
        # Of statements that branches add clauses to, the longer says all that the shorter does.
        words = set(_WORD.findall(text))
        for index, (old, _) in enumerate(kept[1:], 1):
            if (shorter := _text_of(old)) and words > set(_WORD.findall(shorter)):
                kept[index], new = (new, guards), old
                break
    elif type(new) in (Query, Many, Items, Const):
        kind = _kind(new)
        alike = [index for index, (old, _) in enumerate(kept) if kind and _kind(old) == kind]
        if len(alike) >= _MAX_OF_A_KIND or (alike and len(kept) >= MAX_NAMES):
            old, old_guards = kept[alike[-1]]
            kept[alike[-1]] = _common(old, new), old_guards & guards
            return
        if len(kept) < MAX_NAMES * (2 if kind else 1):
            kept.append((new, guards))
            return
    _add(kept, _lost(new), _NO_GUARDS)


def _text_of(value: Value) -> str:
    parts = value.parts if type(value) is Text else (value.value,) if type(value) is Const else ()
    return " ".join([part for part in parts if type(part) is str])


def _kind(value: Value) -> Hashable:
    """Values of one kind are widened together. For queries: the model, and how they are paged."""
    if type(value) is Query:
        paged = value.limit is None, value.offset is None
        return value.model, value.shape, value.loaded, bool(value.group), paged
    if type(value) is Items:
        return Items, len(value.items)
    return Many if type(value) is Many else None


def _common(a: Value, b: Value) -> Value:
    """What two values of one kind share. A query keeps the order of one of them."""
    if type(a) is Many and type(b) is Many:
        return _merge_many(a, b)
    if type(a) is Items and type(b) is Items:
        return items(map(join, zip(a.items, b.items, strict=True)))
    assert type(a) is Query and type(b) is Query
    ordered = a if a.order else b
    common = dict(zip(_SHAPE, _shape(ordered), strict=True)) | {
        "order_site": ordered.order_site,
        "limit": _common_bound(a.limit, b.limit),
        "offset": _common_bound(a.offset, b.offset),
        "combined": a.combined or b.combined,
    }
    return (_merge_queries(a.but(**common), b.but(**common)) or a).after(WIDENED_STEP)


def _common_bound(a: Operand | None, b: Operand | None) -> Operand | None:
    if a is None or b is None or a == b:
        return a
    return Operand(flags=a.flags | b.flags, site=b.site if a.is_constant else a.site)


def _merge(a: Value, b: Value) -> Value | None:
    """One value that stands for both, if nothing that matters is lost. Rows are of one model."""
    if type(a) is Unknown and type(b) is Unknown:
        if a.flags == b.flags and a.known == b.known and a.query == b.query:
            return a if a.origin else b
        known = min(a.known, b.known)  # "true" says more than "not None"
        return Unknown(a.flags | b.flags, a.origin or b.origin, known, a.query or b.query)
    if type(a) is not type(b):
        return _merge_collections(a, b)
    if type(a) is Term and type(b) is Term and a.site and b.site and a.site.end != b.site.end:
        return None  # which spares comparing all their parts
    if a == b:
        return a
    if type(a) not in _MERGEABLE:
        return None
    if type(a) is Query and type(b) is Query:
        return _merge_queries(a, b)
    if type(a) is Mapping and type(b) is Mapping:
        rest = _merge_many(a.rest, b.rest) if a.rest and b.rest else a.rest or b.rest
        return mapping(_merge_pairs(a.entries, b.entries, None), rest)
    if type(a) is Many and type(b) is Many:
        return None if a.whole and b.whole and a.query != b.query else _merge_many(a, b)
    if type(a) is Items and type(b) is Items:
        if (conditions := merge_lists(a, b)) is not None:
            return conditions
        short, long = (a, b) if len(a.items) <= len(b.items) else (b, a)
        # A list that one branch appended to: taking the longer keeps its items in sight.
        return long if short.items and long.items[: len(short.items)] == short.items else None
    if type(a) is Instance and type(b) is Instance and a.cls is b.cls:
        pairs = _merge_pairs(a.attributes, b.attributes, None)
        return within_weight(Instance(a.cls, pairs, a.flags | b.flags))
    if type(a) is Row and type(b) is Row and a.eager == b.eager:
        row = replace(
            a,
            flags=a.flags | b.flags,
            annotations=_union(a.annotations, b.annotations),
            attributes=_merge_pairs(a.attributes, b.attributes, UNKNOWN),
            opaque=a.opaque or b.opaque,
            via=a.via if a.via == b.via else "",
            guessed=a.guessed or b.guessed,
            locked=a.locked or b.locked,
            new=a.new and b.new,
        )
        return within_weight(row)
    return None


def _merge_collections(a: Value, b: Value) -> Value | None:
    """An empty list adds nothing to what a list may hold."""
    rows, empty = (a, b) if type(a) is Many else (b, a)
    if type(rows) is not Many or type(empty) is not Items or empty.items:
        return None
    if rows.whole and rows.query:
        return replace(rows, query=rows.query.after(WIDENED_STEP))
    return rows


def _merge_many(a: Many, b: Many) -> Many:
    wider = b if _WIDTHS[b.over] > _WIDTHS[a.over] else a
    sizes = [one.size for one in (a, b) if one.over != "fixed"]
    size = None if None in sizes else max(filter(None, sizes), default=None)
    return many(join((a.item, b.item)), wider.over, wider.query, size)


def _merge_pairs(a: Pairs, b: Pairs, absent: Value | None) -> Pairs:
    left, right = dict(a), dict(b)
    merged = []
    for key in left | right:
        one, other = left.get(key, absent), right.get(key, absent)
        if one is not None and one is other:
            merged.append((key, one))
        elif one is not None and other is not None:
            merged.append((key, join((one, other))))
        else:
            only = one or other or UNKNOWN
            # A constant that only one side set decides no test.
            merged.append((key, UNKNOWN if type(only) is Const else only))
    return tuple(merged)


def _union(a: tuple[T, ...], b: tuple[T, ...]) -> tuple[T, ...]:
    return a if a == b else tuple(dict.fromkeys(a + b))


_SHAPE: tuple[str, ...] = ("model", "origin", "order", "limit", "offset", "shape")
_SHAPE += ("columns", "group", "inner", "combined", "loaded")
_shape = attrgetter(*_SHAPE)


def _is_empty(query: Query) -> bool:
    return query.loaded and query.filters == _NO_ROWS


def _merge_queries(a: Query, b: Query) -> Query | None:
    """Conditional filters are the common case, and would double the alternatives each time."""
    if _shape(a) != _shape(b):
        # A query for no rows, as for a user without rights, adds nothing to another of its model.
        rows, empty = (b, a) if _is_empty(a) else (a, b)
        alike = a.loaded != b.loaded and (a.model, a.shape) == (b.model, b.shape)
        return rows.absorb(empty) if alike and _is_empty(empty) else None
    common, optional = a.filters, a.optional
    if common != b.filters or optional != b.optional:
        common = tuple([condition for condition in a.filters if condition in b.filters])
        rest = [f for f in (*a.optional, *b.optional, *a.filters, *b.filters) if f not in common]
        # Most repeats are the same object, and hashing a whole condition is slow.
        optional = tuple(dict.fromkeys({id(f): f for f in rest}.values()))
    # A load that one branch adds is usually tied to the use that needs it.
    eager = a.eager
    for load in b.eager:
        eager = add_eager(eager, load)
    return a.absorb(b).but(
        site=min(a.site, b.site),
        style=b.style if a.style == "manager" else a.style,
        flags=a.flags | b.flags,
        filters=common,
        optional=optional[:_MAX_OPTIONAL_FILTERS],
        eager=eager,
        annotations=_union(a.annotations, b.annotations),
        joins=_union(a.joins, b.joins),
        distinct=a.distinct or b.distinct,
        bare=a.bare and b.bare,
        locked=a.locked or b.locked,
        shared=a.shared or b.shared,
        guessed=a.guessed or b.guessed,
        opaque=a.opaque or b.opaque,
        maybe_loaded=a.maybe_loaded or b.maybe_loaded,
    )
