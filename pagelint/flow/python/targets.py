"""Assignment, and changes to objects in place."""

from __future__ import annotations

from pagelint.flow.database import stores
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import calls, containers, expressions
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    UNKNOWN,
    Choice,
    Const,
    FieldValue,
    Instance,
    Mapping,
    Row,
    Unknown,
    Value,
    lookup,
    shared,
    string,
    with_attribute,
)
from pagelint.flow.values.merging import unguarded
from pagelint.flow.values.query import Query
from pagelint.source import facts
from pagelint.syntax.usage import path_of


def assign(frame: Frame, target: facts.Node, value: Value, statement: facts.Node) -> None:
    if type(target) is facts.Name:
        if type(value) is Unknown and target.id in frame.names:
            value = _through_unknown_call(frame, target, value, statement)
        frame.bind(target.id, value)
    elif isinstance(target, facts.Display):
        starred = any(isinstance(item, facts.Starred) for item in target.items)
        parts = containers.unpack(value, None if starred else len(target.items))
        for index, item in enumerate(target.items):
            assign(frame, item, parts[index if len(parts) > index and not starred else 0], target)
    elif isinstance(target, facts.Starred):
        assign(frame, target.value, UNKNOWN, statement)
    elif isinstance(target, facts.Attribute):
        owner = expressions.evaluate(frame, target.value)
        stores.note_store(frame, statement, target, owner, value)
        set_attribute(frame, target.value, owner, target.name, value)
    elif isinstance(target, facts.Subscript):
        owner = expressions.evaluate(frame, target.value)
        key = expressions.evaluate(frame, target.index)
        stores.note_store(frame, statement, target, owner, value)
        if isinstance(statement, facts.Assign) and statement.value is not None:
            nodes = target.index, statement.value
            store = Call(frame.site(target), (key, value), (), nodes, "__setitem__", target.value)
            calls.ask_libraries(frame, owner, store)
        updated = each(owner, lambda one: containers.with_key(frame, one, key, unguarded(value)))
        if updated is not owner:
            update(frame, target.value, updated)


def _through_unknown_call(
    frame: Frame, target: facts.Name, value: Value, statement: facts.Node
) -> Value:
    """After `query = something(query)` it is still a query of that model."""
    call = statement.value if isinstance(statement, facts.Assign) else None
    old = frame.names.get(target.id)
    if (type(old) is Query or type(old) is Choice) and type(call) is facts.Call:
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        if target.id in map(path_of, given):
            site = frame.site(call)
            return each(old, lambda one: one.obscure(site) if isinstance(one, Query) else value)
    return value


def set_attribute(
    frame: Frame, node: facts.Node | None, owner: Value, name: str, value: Value
) -> None:
    def changed(one: Value) -> Value:
        if isinstance(one, Row):
            model = frame.schema[one.model]
            if model.find_field(name) and name not in model.relations and not one.new:
                return one  # a field still reads as a field
            plain = isinstance(value, (Const, FieldValue, Unknown)) and not one.new
            return with_attribute(one, name, UNKNOWN if plain else shared(unguarded(value)))
        if isinstance(one, Instance):
            return with_attribute(one, name, shared(unguarded(value)))
        return one

    if isinstance(owner, (Row, Instance, Choice)):
        update(frame, node, each(owner, changed))


def update(frame: Frame, node: facts.Node | None, value: Value) -> None:
    """The object that an expression names has changed."""
    if isinstance(node, facts.Name):
        frame.change(node.id, value)
    elif isinstance(node, facts.Call) and path_of(node.func) == "super":
        frame.change(frame.self_name, value)
    elif isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
        if node.func.name == "setdefault" and node.args:
            update(
                frame, facts.Subscript(node.start, node.end, node.func.value, node.args[0]), value
            )
    elif isinstance(node, (facts.Attribute, facts.Subscript)):
        owner, key = _held(frame, node.value), _key(node)
        if isinstance(owner, Mapping) and (key is not None or type(node) is facts.Subscript):
            place = UNKNOWN if key is None else Const(key)
            update(frame, node.value, containers.with_key(frame, owner, place, value))
        elif key is not None and (
            isinstance(owner, Instance)
            or (isinstance(owner, Row) and lookup(owner.attributes, key) is not None)
        ):
            update(frame, node.value, with_attribute(owner, key, shared(value)))


def _key(node: facts.Attribute | facts.Subscript) -> str | None:
    if isinstance(node, facts.Attribute):
        return node.name
    return string(Const(node.index.value)) if isinstance(node.index, facts.Constant) else None


def _held(frame: Frame, node: facts.Node) -> Value | None:
    """What is stored under a name, attribute or key, without running any code."""
    if isinstance(node, facts.Name):
        return frame.names.get(node.id)
    if isinstance(node, (facts.Attribute, facts.Subscript)):
        owner, key = _held(frame, node.value), _key(node) or ""
        if isinstance(owner, Mapping):
            return owner.get(key)
        if isinstance(owner, (Row, Instance)):
            return lookup(owner.attributes, key)
    return None


def is_held(frame: Frame, node: facts.Node | None) -> bool:
    return node is not None and _held(frame, node) is not None
