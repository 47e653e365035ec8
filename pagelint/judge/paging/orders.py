"""The order in which a query's rows come, and whether two rows can tie in it."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.database import keys
from pagelint.flow.values.query import Order, Query
from pagelint.project.schema import Model, Schema

order_of = keys.order_in_force
fixed = keys.held


def key_of(model: Model) -> tuple[str, ...]:
    return model.primary_key or ("id",)


def unique_keys(model: Model, query: Query) -> list[set[str]]:
    """The keys that given values hold to one row of the query. NULL is never such a value."""
    found = [key.fields for key in keys.keys_of(model, query.filters) if not key.partial]
    return [*map(set, found), *([{"id"}] if "id" in model.fields else [])]


def has_ties(schema: Schema, query: Query, order: tuple[Order, ...]) -> bool | None:
    """Whether two of its rows can be equal in every sort key; None if that is not known."""
    model, columns = schema[query.model], {key.column for key in order}
    known = columns | set(fixed(query.filters + query.optional, ("=", "null")))
    known |= {_parent_named(schema, model, column) for column in columns} - {""}
    declared = keys.keys_of(model, query.filters + query.optional)
    strict = [set(key.fields) for key in declared if key.strict] + [{"id"}]
    if query.group or (query.distinct and query.shape != "rows"):
        strict.append(set(query.group or query.columns))
    if any(key <= known for key in strict):
        return False
    if query.distinct == "on" or query.inner or any("" in key for key in strict):
        return None
    # The filters may imply a partial key's condition in words that can't be compared.
    unread = any(index.partial and not index.where for index in model.indexes)
    if unread and query.filters and any(k.partial and k.fields <= known for k in declared):
        return None
    # The rest of a key may be held by filters out of sight, or by other columns that decide it.
    unseen = query.opaque or any(
        c.op == "other" or "." in c.column or _is_to_many(model, c.column) for c in query.filters
    )
    if any(
        key & columns and (unseen or len(known - key - columns) >= len(key - known))
        for key in strict
    ):
        return None
    aggregates = {a.name for a in query.annotations if a.function in ("count", "sum", "avg")}
    repeats = [name in aggregates or _repeats(schema, model, name) for name in columns - {""}]
    return None if "" in columns or not all(repeats) else True


def _parent_named(schema: Schema, model: Model, column: str) -> str:
    """The foreign key that a parent's unique column, as in "owner.name", sorts as finely as."""
    name, _, rest = column.partition(".")
    link = model.fields.get(name)
    field = schema[link.target].fields.get(rest) if link and link.target else None
    return name if field and field.unique and not field.null else ""


def _is_to_many(model: Model, name: str) -> bool:
    relation = model.find_relation(name)
    return relation is not None and relation.many


def _repeats(schema: Schema, model: Model, column: str) -> bool:
    """Whether the column is known to have the same value in several rows."""
    key, _, name = column.rpartition(":")
    if key:  # a joined table's own key may well be unique among the joined rows
        other = schema[key]
        return name in other.fields and not any(name in k.fields for k in keys.keys_of(other))
    *path, name = name.split(".")
    relations = schema.follow(model.key, ".".join(path)) if path else []
    owner = schema[relations[-1].target] if relations else model
    field = owner.find_field(name)
    if field is None or len(relations) < len(path) or any(r.many for r in relations):
        return False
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


def listed(columns: Iterable[str]) -> str:
    return ", ".join(f"`{name.rpartition(':')[2]}`" for name in columns)


def render(order: tuple[Order, ...]) -> str:
    return listed(key.column or next(iter(key.inputs), "?") for key in order)
