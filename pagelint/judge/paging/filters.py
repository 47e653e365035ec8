"""How much of its table a query's filters leave."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.flow import uses
from pagelint.flow.values.query import USER, Condition, Query
from pagelint.judge.evidence import Evidence
from pagelint.judge.paging import tables
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Field, Model, Schema

# A model that this share of all models point at, and at least this many, is a tenant.
_TENANT_SHARE, _TENANT_REFERRERS = 0.3, 8


@dataclass(frozen=True, slots=True)
class Pin:
    """A filter that holds the set to one parent's rows, or to one value of a column."""

    reason: str
    # The parent holds much of the table, as a tenant or a forum does.
    tenant: bool = False
    person: bool = False


def resolve(schema: Schema, query: Query, column: str) -> tuple[Model, Field | None]:
    """The model that a filter's or an order's column belongs to, and its field if it is one."""
    key, _, path = column.rpartition(":")
    passed = schema.follow(key or query.model, path)
    names = path.split(".")
    if len(passed) == len(names):
        passed.pop()
    owner = schema[passed[-1].target if passed else key or query.model]
    return owner, owner.find_field(names[len(passed)])


def pins(evidence: Evidence, query: Query) -> list[Pin]:
    found = [_of_parent(evidence, evidence.schema[query.parent.model])] if query.parent else []
    return found + [pin for one in query.filters for pin in _pins(evidence, query, one)]


def is_equality(condition: Condition) -> bool:
    """`=`, or `in` with a list that the code writes out, as in `members__in=[user]`."""
    listed = condition.op == "in" and condition.operand and condition.operand.kind == "list"
    return condition.op == "=" or bool(listed)


def _pins(evidence: Evidence, query: Query, condition: Condition) -> Iterator[Pin]:
    parts = [list(_pins(evidence, query, part)) for part in condition.parts]
    if condition.op == "and":
        yield from (pin for part in parts for pin in part)
    elif condition.op == "or" and parts and all(parts):
        narrowest = (min(part, key=lambda pin: pin.tenant) for part in parts)
        yield max(narrowest, key=lambda pin: pin.tenant)
    given, schema = condition.operand, evidence.schema
    if not is_equality(condition) or given is None or given.column or given.is_constant:
        return
    if given.kind == "subquery" or not condition.column:
        return
    owner, field = resolve(schema, query, condition.column)
    name = condition.column.rpartition(":")[2].rpartition(".")[2]
    relation = owner.find_relation(name)
    if target := (field.target if field else relation.target if relation else None):
        yield _of_parent(evidence, schema[target])
    elif condition.op == "in" or (field and (field.enumerated or field.kind == "boolean")):
        return
    elif owner.key != query.model or (field and "." in condition.column and field.unique):
        yield _of_parent(evidence, owner)
    elif hints.REFERENCE(name) and (parent := name.rpartition("_")[0]):
        named = schema.called(parent)
        yield _of_parent(evidence, named[0] if named else schema[FOREIGN + parent])
    elif given.flags & USER:
        yield Pin("the rows are one user's own", person=True)
    else:
        yield Pin(f"the rows are those with one value of `{name}`", bool(hints.TENANT(name)))


def _of_parent(evidence: Evidence, parent: Model) -> Pin:
    if tables.is_person(parent):
        return Pin("the rows are one user's own", person=True)
    count = tables.referrers(evidence, parent.key)
    total = sum(not model.abstract for model in evidence.schema.models.values())
    tenant = count >= max(_TENANT_REFERRERS, _TENANT_SHARE * total)
    tenant = tenant or bool(hints.TENANT(parent.name)) or evidence.is_bounded(parent.key)
    return Pin(f"the rows belong to one {f'`{parent.name}`' if parent.name else 'parent'}", tenant)


def _state(condition: Condition) -> bool | None:
    """Whether it asks for a flag or a stamp that is set, or for one that is not."""
    if condition.op == "not" and len(condition.parts) == 1:
        inner = _state(condition.parts[0])
        return None if inner is None else not inner
    given = condition.operand
    if given is None or not given.is_constant or condition.op not in ("=", "!=", "null"):
        return None
    if given.constant not in (True, False, None):
        return None
    return bool(given.constant) == (condition.op == "=")


def _subject(condition: Condition) -> Condition:
    return _subject(condition.parts[0]) if condition.op == "not" and condition.parts else condition


def is_recent(evidence: Evidence, condition: Condition) -> bool:
    """Whether it takes the rows since a time near the present."""
    given = condition.operand
    since = given.site if given and condition.op in (">", ">=") else None
    return any(map(hints.PRESENT, uses.names_behind(evidence.index, since)))


def selective(evidence: Evidence, query: Query) -> str:
    """Why a filter, other than one on a parent, seems to leave few rows; or ""."""
    for condition in query.filters:
        name, given = _subject(condition).column.rpartition(":")[2], condition.operand
        if all(part.op == "like" for part in condition.parts or (condition,)):
            return "the rows are the hits of a search" if condition.op != "not" else ""
        if is_recent(evidence, condition):
            return f"only rows with a recent `{name}` are taken"
        value = given.constant if given and condition.op == "=" else None
        state = _state(condition)
        if (state is False and hints.SETTLED(name)) or (
            isinstance(value, str) and hints.WAITING(value)
        ):
            return f"the filter on `{name}` suggests rows that wait to be handled"
        if state and hints.SET_ASIDE(name):
            return f"the filter on `{name}` suggests rows that are set aside"
    return ""


def has_unread(query: Query) -> bool:
    """Whether a filter that can't be read is all there is, or takes what the client typed.

    Beside other filters it mostly tests a permission. With no value it may be no filter at all,
    as that of a filter set.
    """
    given = [c.operand for c in query.filters if c.op == "other" and not c.column and c.operand]
    typed = any(operand.source == "request" for operand in given)
    return typed or 0 < len(given) == len(query.filters) or "none" in query.steps


def leaves_most(schema: Schema, query: Query, condition: Condition) -> bool:
    """Whether the filter only drops exceptions, as `exclude(banned=True)` does."""
    if condition.op == "and":
        return all(leaves_most(schema, query, part) for part in condition.parts)
    column, state = _subject(condition).column, _state(condition)
    if state is None:
        return False
    field, name = resolve(schema, query, column)[1], column.rpartition(":")[2]
    if hints.SHOWN(name) if state else hints.SET_ASIDE(name):
        return True
    usual = field is not None and field.kind == "boolean" and field.default is state
    return usual and condition.op in ("not", "!=")
