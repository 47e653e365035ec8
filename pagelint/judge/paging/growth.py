"""How large the set of rows that a query selects is likely to get."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow import uses
from pagelint.flow.values.query import Parent, Query
from pagelint.judge.evidence import Evidence
from pagelint.judge.paging import filters, orders
from pagelint.judge.paging.tables import Scale, Size, is_log, table_size
from pagelint.judge.sizes import measure
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Model

__all__ = ["Scale", "Size", "declaring", "size"]

# The tables of the database's catalogue, and the books that migration tools keep.
_CATALOGUES = ("sqlite_", "pg_", "alembic_version", "django_migrations")


def size(evidence: Evidence, query: Query) -> Size:
    """The size of the set before the query's own limit and offset.

    Proof comes first, then the settings and measured sizes, and only then what the code suggests.
    """
    return evidence.derived(_size, query)


def _size(evidence: Evidence, query: Query) -> Size:
    query = _with_model(evidence, query)
    model = evidence.schema[query.model]
    if proof := _bound(evidence, query, model):
        return Size(Scale.BOUNDED, proof)
    measured = measure(evidence, query)
    if measured and measured.large:
        return Size(Scale.VAST, measured.reason, measured=measured)
    if evidence.is_growing(model.key):
        return Size(Scale.VAST, f"`{model.name}` is listed in `growing`")
    if measured:
        return Size(Scale.BOUNDED, measured.reason)
    found = table_size(evidence, model.key)
    if query.inner is not None:
        found = min(size(evidence, query.inner), found, key=lambda one: one.scale)
    if reason := _one_for_each_of_few(evidence, query, model):
        return Size(Scale.FEW, reason, narrowed=True)
    if reason := _narrowing(evidence, query, model):
        if found.scale < Scale.SOME:
            return replace(found, narrowed=True)
        few = hints.CONTAINER(model.name) and filters.pins(evidence, query)
        return Size(Scale.FEW if few else Scale.SOME, reason, narrowed=True)
    if found.scale == Scale.VAST and not all(pin.tenant for pin in filters.pins(evidence, query)):
        return replace(found, scale=Scale.MANY)  # one parent's log
    if found.scale > Scale.SOME and (reason := _browsed(evidence, query)):
        return Size(Scale.SOME, reason)
    if found.scale == Scale.MANY and filters.has_unread(query):
        return Size(Scale.SOME, "a filter that can't be read may leave few rows")
    return found


def _with_model(evidence: Evidence, query: Query) -> Query:
    """Rows of no known model that are written as `user.tokens` are that relation's."""
    path = uses.path_at(evidence.index, query.origin) if query.model == FOREIGN else []
    owners = evidence.schema.called(path[-2]) if len(path) > 1 else []
    relation = owners[0].relations.get(path[-1]) if len(owners) == 1 else None
    if relation is None:
        return query
    return query.but(model=relation.target, parent=Parent(owners[0].key, relation.name))


def _bound(evidence: Evidence, query: Query, model: Model) -> str:
    """What proves that the set is small, or ""."""
    if query.inner is not None and query.inner.limit:
        return "it selects from a query with a limit"
    if query.inner is not None and (inner := size(evidence, query.inner)).scale == Scale.BOUNDED:
        return inner.reason
    if evidence.is_bounded(model.key):
        return f"`{model.name}` is listed in `bounded`"
    if query.tableless or (not model.fields and model.name.lower().startswith(_CATALOGUES)):
        return "it reads the database's catalogue"
    held = set(orders.fixed(query.filters, ("=", "in")))
    keys = [key for key in orders.unique_keys(model, query) if key <= held]
    if keys and not query.combined:
        return f"its filters hold the unique key {orders.listed(sorted(keys[0]))} to given values"
    if query.group and all(_has_few_values(evidence, query, name) for name in query.group):
        return f"it is grouped by {orders.listed(query.group)}, with few values"
    for name in _open_columns(query, model):
        # Any number of rows may have NULL in a unique column.
        field = model.find_field(name)
        if _has_few_values(evidence, query, name) and not (field and field.null):
            return f"a unique key allows one row for each `{name}`, which has few values"
    return ""


def _open_columns(query: Query, model: Model) -> list[str]:
    """The one column that the filters leave open, of each unique key that has only one."""
    held = set(orders.fixed(query.filters))
    rests = (key - held for key in orders.unique_keys(model, query) if key & held)
    return [name for rest in rests if len(rest) == 1 for name in rest]


def _has_few_values(evidence: Evidence, query: Query, name: str) -> bool:
    """Whether it is a flag, one of a list of choices, a month, or the key of a bounded table."""
    if computed := next((one for one in query.annotations if one.name == name), None):
        return computed.period in ("month", "quarter", "year")
    field = evidence.schema[query.model].find_field(name)
    if field is not None and field.target:
        return evidence.is_bounded(field.target)
    return field is not None and (field.kind == "boolean" or field.enumerated)


def _one_for_each_of_few(evidence: Evidence, query: Query, model: Model) -> str:
    """Why the set has at most one row for each row of a short table, or ""."""
    many_valued = [name for name in query.group if not _has_few_values(evidence, query, name)]
    for name in (*_open_columns(query, model), *many_valued[: len(many_valued) == 1]):
        field = model.find_field(name)
        if field and field.target and table_size(evidence, field.target).scale <= Scale.FEW:
            return f"there is one row for each `{evidence.schema[field.target].name}`"
    return ""


def _narrowing(evidence: Evidence, query: Query, model: Model) -> str:
    """Why the set seems to be a small part of its table, or ""."""
    pins = [pin for pin in filters.pins(evidence, query) if not pin.tenant]
    # One parent's log grows for as long as the parent is in use.
    if pins and not (len(set(pins)) == 1 and is_log(evidence, model) and _by_time(evidence, query)):
        return pins[0].reason
    if query.group and query.shape != "rows" and "id" not in query.group:
        return "the rows are grouped"
    return filters.selective(evidence, query)


def _by_time(evidence: Evidence, query: Query) -> bool:
    order = orders.order_of(evidence.schema, query)
    field = filters.resolve(evidence.schema, query, order[0].column)[1] if order else None
    return field is not None and (field.kind == "time" or field.primary)


def _browsed(evidence: Evidence, query: Query) -> str:
    """Why the order suggests a list whose far pages nobody reads, or ""."""
    order = orders.order_of(evidence.schema, query)
    if not order:
        return ""
    column = order[0].column or next(iter(order[0].inputs), "")
    if column and any(one.name == column and not one.function for one in query.annotations):
        return f"the rows are ranked by the computed `{column}`, so the first pages matter"
    field = filters.resolve(evidence.schema, query, column)[1] if column else None
    if field and field.kind == "text" and not field.primary and not field.enumerated:
        return f"the rows are listed alphabetically by `{field.name}`, as short lists are"
    return ""


def declaring(evidence: Evidence, query: Query) -> str:
    """The sentence that says how to correct the estimate."""
    name, found = evidence.schema[query.model].name, size(evidence, query)
    if not name or found.measured:
        return ""
    if found.scale >= Scale.MANY:
        return f'. If it stays small, add "{name}" to `bounded` in `[tool.pagelint]`'
    return f'. If it gets large, add "{name}" to `growing` in `[tool.pagelint]`'
