"""The order in which a query's rows come, and whether two rows can tie in it."""

from __future__ import annotations

import re

from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Order, Query
from pagelint.project.schema import Model, Schema

_IDENTIFIER = re.compile(r"(^|_)(guid|uuid|token)$|^(local|external|public)_id$")


def order_of(schema: Schema, query: Query) -> tuple[Order, ...]:
    """The order in force, be it the query's own or the model's."""
    if query.order is not None:
        return query.order
    if any(annotation.function for annotation in query.annotations):
        return ()  # a grouped query ignores the model's order
    model = schema[query.model]
    if not model.ordering and not model.complete:
        return UNKNOWN_ORDER
    return tuple(Order(_column(model, key.lstrip("-+")), key[:1] == "-") for key in model.ordering)


def _column(model: Model, name: str) -> str:
    field = model.find_field(name)
    return key_of(model)[0] if name == "pk" else field.name if field else name.replace("__", ".")


def key_of(model: Model) -> tuple[str, ...]:
    return model.primary_key or ("id",)


def unique_keys(model: Model) -> list[set[str]]:
    keys = [set(key_of(model)), {"id"}]
    keys += [{name} for name, field in model.fields.items() if field.unique]
    for index in model.indexes:
        if index.unique and all(index.fields):
            keys.append({_column(model, name.lstrip("-")) for name in index.fields})
    return keys


def fixed(filters: tuple[Condition, ...], ops: tuple[str, ...] = ("=",)) -> list[str]:
    """The columns that the filters hold to given values."""
    return [c.column for c in filters if c.op in ops and c.operand and not c.operand.column]


def has_ties(schema: Schema, query: Query, order: tuple[Order, ...]) -> bool | None:
    """Whether two of its rows can be equal in every sort key; None if that is not known."""
    model, columns = schema[query.model], {key.column for key in order}
    known = columns | set(fixed(query.filters + query.optional, ("=", "null")))
    keys = unique_keys(model)
    if query.group or (query.distinct and query.shape != "rows"):
        keys.append(set(query.group or query.columns))
    if any(key <= known for key in keys):
        return False
    if query.distinct == "on" or query.inner or any("" in key for key in keys):
        return None
    # The rest of a key may be held by filters out of sight, or by other columns that decide it.
    unseen = query.opaque or any(
        c.op == "other" or "." in c.column or _is_to_many(model, c.column) for c in query.filters
    )
    if any(
        key & columns and (unseen or len(known - key - columns) >= len(key - known)) for key in keys
    ):
        return None
    aggregates = {a.name for a in query.annotations if a.function in ("count", "sum", "avg")}
    repeats = [name in aggregates or _repeats(schema, model, name) for name in columns - {""}]
    return None if "" in columns or not all(repeats) else True


def _is_to_many(model: Model, name: str) -> bool:
    relation = model.find_relation(name)
    return relation is not None and relation.many


def _repeats(schema: Schema, model: Model, column: str) -> bool:
    """Whether the column is known to have the same value in several rows."""
    key, _, name = column.rpartition(":")
    if key:  # a joined table's own key may well be unique among the joined rows
        other = schema[key]
        return name in other.fields and not any(name in key for key in unique_keys(other))
    *path, name = name.split(".")
    relations = schema.follow(model.key, ".".join(path)) if path else []
    owner = schema[relations[-1].target] if relations else model
    field = owner.find_field(name)
    if field is None or len(relations) < len(path) or any(r.many for r in relations):
        return False
    if not field.target and not field.unique and _IDENTIFIER.search(field.name):
        return False  # unique by convention, as like as not
    if not relations or not field.unique:
        return True
    first = relations[0]
    link = None if first.remote else model.fields.get(first.key or "")
    return link is not None and not link.unique


def made_unique(schema: Schema, query: Query, order: tuple[Order, ...]) -> tuple[Order, ...]:
    """The keys to add to the order, in the direction of its last, so that no rows tie."""
    partial = query.group or (query.columns if query.distinct and query.shape != "rows" else ())
    present = {key.column for key in order} | set(fixed(query.filters))
    descending = bool(order) and order[-1].descending
    wanted = partial or key_of(schema[query.model])
    return tuple(Order(name, descending) for name in wanted if name not in present)


def render(order: tuple[Order, ...]) -> str:
    names = [key.column.rpartition(":")[2] for key in order]
    return ", ".join(f"`{name}`" for name in names)
