"""A table's indexes, from its model and the migrations, and which sorts they serve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pagelint.flow.values.query import Condition, Order, Query
from pagelint.orms import orm_named
from pagelint.project.schema import Model, Schema, TableIndex

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_MOST_LEADING = 3


def _migrated(evidence: Evidence) -> dict[str, list[TableIndex]]:
    found: dict[str, list[TableIndex]] = {}
    for orm in sorted({model.orm for model in evidence.schema.models.values()}):
        for model, index in orm_named(orm).migrated_indexes(evidence.index, evidence.schema):
            found.setdefault(model.key, []).append(index)
    return found


def indexes_of(evidence: Evidence, model: Model) -> list[TableIndex]:
    found = [TableIndex(model.primary_key, True, site=model.site)] if model.primary_key else []
    found += [
        TableIndex((name,), field.unique, site=field.site)
        for name, field in model.fields.items()
        if (field.indexed or field.unique) and not field.primary
    ]
    migrated = evidence.derived(_migrated)
    found += [index for key in (model.key, *model.bases) for index in migrated.get(key, ())]
    parents = (evidence.schema[key] for key in model.bases)
    found += [
        i for one in parents if not one.abstract for i in one.indexes if i not in model.indexes
    ]
    return [index for index in (*found, *model.indexes) if index.fields]


def owner_of(schema: Schema, model: Model, field: str) -> Model:
    """The model in whose table the column is: with inheritance, that may be a parent."""
    parents = [schema[key] for key in model.bases if key in schema.models]
    declaring = [one for one in parents if not one.abstract and field in one.fields]
    own = model.fields[field].site
    return next((one for one in reversed(declaring) if one.fields[field].site == own), model)


def keys_of(index: TableIndex) -> list[str]:
    return [name.lstrip("-") for name in index.fields]


def render(index: TableIndex) -> str:
    return f"`({', '.join(name or '...' for name in index.fields)})`"


def leaves(conditions: Sequence[Condition]) -> Iterator[Condition]:
    for condition in conditions:
        yield from leaves(condition.parts) if condition.parts else (condition,)


def equal_columns(model: Model, conditions: Sequence[Condition]) -> list[str]:
    """The table's own columns to which the conditions allow one value."""
    fixed = (
        c.column
        for c in conditions
        if c.operand and not c.operand.column
        if c.op == "=" or (c.op == "null" and c.operand.constant is True)
    )
    return [column for column in dict.fromkeys(fixed) if column in model.fields]


def leading_columns(model: Model, query: Query) -> list[str]:
    """The columns to put before the sort keys. A flag would make the index less useful."""
    columns = equal_columns(model, query.filters)
    return [name for name in columns if model.fields[name].kind != "boolean"]


def shows_its_filters(model: Model, query: Query) -> bool:
    """Whether it is clear which columns an index for the query must begin with."""
    leading = leading_columns(model, query)
    hidden = query.opaque or ((query.parent or "with_parent" in query.steps) and not leading)
    # So many are more likely options, of which a request uses a few.
    return not hidden and len(leading) <= _MOST_LEADING


def sort_keys(model: Model, query: Query, order: Sequence[Order]) -> list[Order] | None:
    """The keys that decide the order; None if no plain index on this table could hold them."""
    if query.group or query.combined or query.inner or query.distinct or not model.complete:
        return None
    equal, keys = equal_columns(model, query.filters), list[Order]()
    if any(model.fields[column].unique for column in equal):
        return None
    for key in order:
        field = model.fields.get(key.column)
        if field is None:
            break
        if key.column not in equal:
            natural = "first" if key.descending else "last"
            keys.append(Order(key.column, key.descending) if key.nulls == natural else key)
            if field.unique or model.primary_key == (key.column,):
                break
    return keys or None


def gives_order(model: Model, query: Query, index: TableIndex, keys: Sequence[Order]) -> bool:
    """Whether it does, or leaves no more than the ties for an incremental sort."""
    equal = equal_columns(model, (*query.filters, *query.optional))
    wanted = {key.column for key in keys}
    parts = [n for n in index.fields if n.lstrip("-") not in equal or n.lstrip("-") in wanted]
    backwards = set()
    for key, part in zip(keys, parts, strict=False):
        if not part:
            return True  # an expression, which may be just this one
        backwards.add(key.descending != part.startswith("-"))
        if part.lstrip("-") != key.column or key.nulls or len(backwards) > 1:
            return False
        # Half of the table ties on a flag, so the next key has to be in order too.
        if model.fields[key.column].kind != "boolean" or key is keys[-1]:
            return True
    return False


def finds_rows(query: Query, index: TableIndex) -> bool:
    """Whether any filter could begin a search of the index."""
    first = keys_of(index)[0]
    columns = (c.column.partition(",")[0] for c in leaves((*query.filters, *query.optional)))
    return not first or first in columns
