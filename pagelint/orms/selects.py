"""The query methods that SQLAlchemy and Peewee have in common."""

from __future__ import annotations

from pagelint.flow.events.reads import Aggregate
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import NONE, Term, Value, string
from pagelint.flow.values.query import Annotation, Condition, Query
from pagelint.orms import columns
from pagelint.orms.columns import as_column, short
from pagelint.orms.common import Methods
from pagelint.project.schema import FOREIGN

METHODS = Methods()
method = METHODS.register
_AGGREGATES = ("count", "sum", "avg", "min", "max")


def inside(value: Value) -> list[Value]:
    """The value and all that its expression is made of."""
    parts = value.args if isinstance(value, Term) else ()
    return [value, *(inner for part in parts for inner in inside(part))]


def aggregate_in(value: Value) -> Annotation | None:
    name, distinct, filtered = "", False, False
    while isinstance(value, Term) and value.args and short(value).lower() not in _AGGREGATES:
        if short(value).lower() not in ("label", "alias", "coalesce", "filter", "cast"):
            return None
        name = name or (short(value) in ("label", "alias") and string(value.get(1))) or ""
        filtered = filtered or short(value).lower() == "filter"
        value = value.args[0]
    if not isinstance(value, Term) or short(value).lower() not in _AGGREGATES:
        return None
    parts = inside(value)
    distinct = any(isinstance(part, Term) and short(part).lower() == "distinct" for part in parts)
    column = next(filter(None, map(as_column, parts)), None)
    path = f"{column.model}:{column.name}" if column else ""
    return Annotation(name, short(value).lower(), path, distinct, filtered, value.site)


@method("where", "filter", "having")
def _where(frame: Frame, query: Query, call: Call) -> Value:
    found = [
        condition
        for index, value in enumerate(call.args)
        for condition in columns.filters(query.model, value, call.site_of(index))
    ]
    if call.open or call.name == "having":
        found = [*(found if call.open else ()), Condition("other", site=call.site)]
    key = query.model
    if key == FOREIGN and query.inner is None:  # `select(func.count()).where(Post.topic_id == x)`
        named = [as_column(part) for value in call.args for part in inside(value)]
        key = next((column.model for column in named if column), FOREIGN)
        if key != FOREIGN:
            return _where(frame, query.but(model=key), call)
    return query.narrow(call.site, tuple(found), call.flags)


@method("distinct")
def _distinct(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, distinct="on" if call.args else "rows")


@method("group_by")
def _group_by(frame: Frame, query: Query, call: Call) -> Value:
    group = tuple(columns.name_of(query.model, value) for value in call.args)
    grouped = query.derive(
        call.site, group=() if call.args == (NONE,) else query.group + (group or ("",))
    )
    if grouped.group and query.annotations:
        frame.emit(Aggregate(grouped, query.annotations), call.site)
    return grouped


@method("with_for_update", "for_update")
def _lock(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, locked=True)


@method("union", "union_all", "intersect", "except_", "except_all")
def _combine(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, combined=True, order=(), limit=None, offset=None)
