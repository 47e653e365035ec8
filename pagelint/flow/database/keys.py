"""The order in which a query's rows come, and the keys that tell them apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Order, Query
from pagelint.project.schema import NOT_NULL, Model, Schema

# Models may sort by relations to each other in a circle, which Django rejects.
_MAX_RELATIONS = 4


@dataclass(frozen=True, slots=True)
class Key:
    """Fields that no two rows share. It proves that only if it is `strict`."""

    fields: frozenset[str]
    # The query's rows may have NULL in one of them, and such rows can tie.
    nullable: bool = False
    # The constraint has a condition that the query's filters are not seen to imply.
    partial: bool = False

    @property
    def strict(self) -> bool:
        return not self.nullable and not self.partial


def held(filters: Iterable[Condition], ops: tuple[str, ...] = ("=",)) -> list[str]:
    """The columns that the filters hold to given values: not to columns, nor to a subquery's."""
    return [
        c.column
        for c in filters
        if c.op in ops and c.operand and not c.operand.column
        if c.op != "in" or c.operand.kind != "subquery"
    ]


def unique_keys(schema: Schema, query: Query) -> list[Key]:
    return keys_of(schema[query.model], query.filters)


def keys_of(model: Model, filters: tuple[Condition, ...] = ()) -> list[Key]:
    """The model's unique keys among the rows that pass the filters, the primary one first."""

    def may_be_null(name: str) -> bool:
        field = model.fields.get(name)
        return field is not None and field.null and not _implies(filters, name, NOT_NULL)

    keys = [Key(frozenset(model.primary_key or ("id",)))]
    for name, field in model.fields.items():
        if field.unique and not field.primary:
            keys.append(Key(frozenset((name,)), may_be_null(name)))
    if model.numbered_within:
        keys.append(Key(frozenset((model.numbered_within, *model.ordering))))
    for index in model.indexes:
        if index.unique and all(index.fields):
            names = frozenset(field_name(model, name.lstrip("-")) for name in index.fields)
            covered = index.where and all(_implies(filters, *pair) for pair in index.where)
            nullable = index.nulls_distinct and any(map(may_be_null, names))
            keys.append(Key(names, nullable, index.partial and not covered))
    return keys


def _implies(filters: tuple[Condition, ...], column: str, value: object) -> bool:
    """Whether the filters hold the column to the value, which is as in `TableIndex.where`."""
    for condition in filters:
        negated = condition.op == "not" and len(condition.parts) == 1
        test = condition.parts[0] if negated else condition
        given = test.operand
        if value == NOT_NULL and test.column.startswith(f"{column}.") and not negated:
            return test.op != "null"
        if test.column != column or given is None:
            continue
        if test.op == "null" and given.is_constant:
            if value == (None if bool(given.constant) != negated else NOT_NULL):
                return True
        elif value == NOT_NULL:
            if not negated and test.op in ("=", "<", "<=", ">", ">=", "in", "like"):
                return True
        elif test.op == "=" and given.is_constant:
            flipped = negated and isinstance(given.constant, bool)
            if (
                value is (not given.constant)
                if flipped
                else not negated and given.constant == value
            ):
                return True
    return False


def field_name(model: Model, name: str) -> str:
    """The name that filters use for a field, which code may also call by its column or "pk"."""
    field = model.find_field(name)
    return field.name if field else (model.primary_key or ("id",))[0] if name == "pk" else name


def order_in_force(schema: Schema, query: Query) -> tuple[Order, ...]:
    """The query's own order, or else its model's, which a grouped query ignores."""
    if query.order is not None:
        return query.order
    if any(annotation.function for annotation in query.annotations):
        return ()
    model = schema[query.model]
    if not model.ordering and not model.complete:
        return UNKNOWN_ORDER
    return tuple(key for text in model.ordering for key in sort_keys(schema, model, text))


def sort_keys(schema: Schema, model: Model, text: str, depth: int = 0) -> tuple[Order, ...]:
    """What "-author__name" sorts by. In Django, a relation sorts by its model's own order."""
    name, descending = text.lstrip("-+"), text.startswith("-")
    if name in ("", "?"):
        return (Order("", descending, function="random" if name else ""),)
    if name == "pk" and len(model.primary_key) > 1:
        return tuple(Order(part, descending) for part in model.primary_key)
    path = name.replace("__", ".")
    passed = schema.follow(model.key, path)
    whole = len(passed) == path.count(".") + 1 and model.orm == "django"
    target = schema[passed[-1].target] if whole and depth < _MAX_RELATIONS else None
    if target is None or not target.ordering:
        return (Order(lookup_column(schema, model.key, name.split("__")), descending),)
    keys = (key for own in target.ordering for key in sort_keys(schema, target, own, depth + 1))
    return tuple(
        replace(
            key,
            column=key.column
            and lookup_column(schema, model.key, f"{path}.{key.column}".split(".")),
            descending=key.descending != descending,
        )
        for key in keys
    )


def lookup_column(schema: Schema, key: str, parts: list[str]) -> str:
    """The dotted path of a lookup, with each way to name a key brought to one."""
    model = schema[key]
    first, rest = parts[0], parts[1:]
    if first == "pk":
        return ",".join(model.primary_key or ("id",))
    relation = model.find_relation(first)
    if relation is not None and rest:
        inner = lookup_column(schema, relation.target, rest)
        target = schema[relation.target].primary_key or ("id",)
        if relation.key and not relation.remote and inner == target[0]:
            return relation.key
        return f"{first}.{inner}"
    if relation is not None and relation.key and not relation.remote:
        return relation.key
    return ".".join([field_name(model, first), *rest])
