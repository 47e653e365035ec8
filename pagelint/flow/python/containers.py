"""Lists, tuples and dictionaries."""

from __future__ import annotations

from pagelint.flow.database import paging, rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import attributes, calls, loops, origins, targets
from pagelint.flow.values.domain import (
    NONE,
    RECORD,
    UNKNOWN,
    AggregateResult,
    Choice,
    Column,
    Const,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Term,
    Unknown,
    Value,
    flagged,
    flags_of,
    items,
    many,
    mapping,
    options,
    shared,
    string,
    term,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import ROW, STEP, Query
from pagelint.source import facts
from pagelint.source.places import Span

_MAX_ITEMS = 32
_ANY = Many(UNKNOWN)


def key_name(key: Value | None) -> str | None:
    return key.name if isinstance(key, Column) else string(key)


def unpack(value: Value, size: int | None) -> list[Value]:
    """The parts of a value that is assigned to `size` names; one value if they are all alike."""
    if isinstance(value, Choice):
        columns = [unpack(one, size) for one in options(value) if one != NONE] or [[UNKNOWN]]
        return [join(c[n if n < len(c) else 0] for c in columns) for n in range(size or 1)]
    value = _as_tuple(value)
    if isinstance(value, Items):
        return list(value.items) if len(value.items) == size else [join(value.items)]
    if isinstance(value, (Many, AggregateResult)):
        return [value.item if isinstance(value, Many) else value]
    return [unknown(flags_of(value))]


def _as_tuple(value: Value) -> Value:
    if type(value) is Term and value.name == RECORD:
        return items(field for _, field in value.keywords)
    return value


def extended(base: Value, more: list[Many]) -> Value:
    if not more:
        return base
    if isinstance(base, Items):
        more = [many(join(base.items), "fixed"), *more] if base.items else more
    elif isinstance(base, Many):
        more = [base, *more]
    joined = join(many(one.item, one.over, one.query) for one in more)
    return joined if isinstance(joined, Many) else _ANY


def item(frame: Frame, owner: Value, key: Value, node: facts.Subscript) -> Value:
    site, owner = frame.site(node), _as_tuple(owner)
    walking = ROW if flags_of(key) & (STEP | ROW) else 0
    if type(key) is Term and key.name == "builtins.slice" and isinstance(owner, (Query, Many)):
        bounds = facts.Slice(node.index.start, node.index.end, node.index, node.index, None)
        return part(frame, owner, bounds, key.args[0], key.args[1], site)
    if isinstance(owner, Mapping):
        return _entry(owner, key, None)
    if isinstance(owner, Items):
        index = key.value if isinstance(key, Const) else None
        if isinstance(index, int) and -len(owner.items) <= index < len(owner.items):
            return owner.items[index]
        return join(owner.items)
    if isinstance(owner, Many):
        return flagged(owner.item, walking)
    if isinstance(owner, Query):
        rows.read(frame, owner, "first", site)
        return flagged(rows.row_of(frame, owner), walking)
    if isinstance(owner, AggregateResult):
        return owner
    if isinstance(owner, Row) and frame.language == "jinja" and (name := string(key)):
        return attributes.read(frame, owner, name, site)
    if isinstance(owner, (Instance, Term)) or "__getitem__" in frame.machine.methods:
        call = Call(site, (key,), nodes=(node.index,), name="__getitem__", receiver=node.value)
        return flagged(calls.send(frame, owner, call), walking)
    return unknown(flags_of(owner) | walking)


def _entry(owner: Mapping, key: Value | None, default: Value | None) -> Value:
    name = key_name(key)
    found = None if name is None else owner.get(name)
    if found is not None:
        return shared(found)
    values = [value for _, value in owner.entries] if name is None else []
    values += [owner.rest.item] if owner.rest else []
    # A key that is not in sight may have been set by code that is not.
    return shared(join([*(values or [UNKNOWN]), *([default] if default else [])]))


def part(
    frame: Frame, owner: Value, node: facts.Slice, lower: Value, upper: Value, site: Span
) -> Value:
    if isinstance(owner, Query):
        return frame.machine.orms[owner.orm].slice(frame, owner, node, lower, upper, site)
    if isinstance(owner, Many):
        return paging.slice_rows(frame, owner, node, lower, upper, site)
    if isinstance(owner, Items):
        return many(join(owner.items), "fixed")
    if isinstance(owner, Instance):
        bounds = term("builtins.slice", (lower, upper), site)
        return calls.send(frame, owner, Call(site, (bounds,), name="__getitem__"))
    if frame.detail and isinstance(owner, Unknown) and not isinstance(lower, Const):
        origins.note_other(frame, owner, "slice", site)
    return unknown(flags_of(owner))


def with_key(frame: Frame, owner: Value, key: Value, value: Value) -> Value:
    name = key_name(key)
    if isinstance(owner, Unknown) and name is not None and _worth_keeping(value):
        owner = Mapping(rest=Many(owner))
    if not isinstance(owner, Mapping):
        return owner
    if name is not None:
        return mapping((*owner.entries, (name, value)), owner.rest)
    rest = extended(owner.rest or Items(()), [loops.one_per_turn(frame, value)])
    return mapping(owner.entries, rest if isinstance(rest, Many) else _ANY)


def _worth_keeping(value: Value) -> bool:
    return any(not isinstance(one, (Unknown, Const)) for one in options(value))


def method(frame: Frame, owner: Items | Many | Mapping, call: Call) -> Value:
    if call.name == "copy":
        return owner
    if isinstance(owner, Mapping):
        return _mapping_method(frame, owner, call)
    first = call.get(0)
    if isinstance(owner, Many) and owner.whole and call.name in ("append", "extend"):
        calls.ask_libraries(frame, owner, call)  # a row's collection stores what it is given
    if call.name in ("append", "add", "insert", "appendleft") and call.args:
        new = call.args[-1]
        if isinstance(owner, Items) and not frame.repetitions and len(owner.items) < _MAX_ITEMS:
            targets.update(frame, call.receiver, items((*owner.items, new)))
        else:
            targets.update(frame, call.receiver, extended(owner, [loops.one_per_turn(frame, new)]))
    elif call.name in ("extend", "update") and first is not None:
        if isinstance(owner, Items) and isinstance(first, Items) and not frame.repetitions:
            targets.update(frame, call.receiver, items(owner.items + first.items))
        else:
            more = loops.iterate(frame, first, call.site, call.node(0))
            targets.update(frame, call.receiver, extended(owner, [more]))
    elif call.name in ("pop", "popleft"):
        element = owner.item if isinstance(owner, Many) else join(owner.items)
        return flagged(element, ROW if frame.repetitions else 0)
    elif call.name == "sort":
        loops.apply_key(frame, owner, call, call.receiver_site)
    elif isinstance(owner, Many):
        return calls.ask_libraries(frame, owner, call) or UNKNOWN
    return UNKNOWN


def _mapping_method(frame: Frame, owner: Mapping, call: Call) -> Value:
    first = call.get(0)
    if call.name in ("get", "pop"):
        return calls.ask_libraries(frame, owner, call) or _entry(owner, first, call.get(1))
    if call.name == "setdefault" and first is not None:
        name = key_name(first)
        if name is None or owner.get(name) is None:
            targets.update(frame, call.receiver, with_key(frame, owner, first, call.get(1) or NONE))
        return _entry(owner, first, call.get(1))
    if call.name == "update":
        given = first if isinstance(first, Mapping) else Mapping(rest=_ANY if first else None)
        entries = owner.entries + given.entries + call.keywords
        targets.update(frame, call.receiver, mapping(entries, owner.rest or given.rest))
    elif call.name in ("values", "items", "keys"):
        values = [value for _, value in owner.entries]
        rest = owner.rest or (Many(UNKNOWN, "fixed") if values else _ANY)
        value = shared(join([*values, rest.item] if owner.rest else values))
        parts = {"values": value, "keys": UNKNOWN, "items": items((UNKNOWN, value))}
        return many(parts[call.name], rest.over, rest.query)
    return UNKNOWN
