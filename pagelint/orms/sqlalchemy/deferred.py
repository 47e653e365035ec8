"""Columns that a subquery computes when a row's attribute is first read."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import TRUE, AggregateResult, Row, Term, Value, unknown
from pagelint.flow.values.query import Condition, Operand, Parent, Query
from pagelint.orms.columns import inside, short
from pagelint.project.schema import Model
from pagelint.project.symbols import Variable, last_name
from pagelint.source.places import Span

_COMPUTED = ("deferred", "column_property")


def is_computed(frame: Frame, model: Model, name: str) -> bool:
    cls = frame.index.find_class(model.key)
    member = cls and frame.index.member(cls, name)
    return isinstance(member, Variable) and last_name(member.value) in _COMPUTED


def read(frame: Frame, row: Row, name: str, declared: Value, site: Span) -> Value | None:
    """`row.name`, where the class has `name = column_property(select(...), deferred=True)`."""
    if not isinstance(declared, Term) or short(declared) not in _COMPUTED:
        return None
    held = (part.get(None, "query") if type(part) is Term else part for part in inside(declared))
    inner = next((one for one in held if isinstance(one, Query)), None)
    deferred = short(declared) == "deferred" or declared.get(None, "deferred") == TRUE
    if inner is None or not deferred or row.new or rows.eager_load(row, name):
        return unknown(row.flags)
    query = inner.but(
        flags=row.flags,
        filters=tuple(_for_row(condition, row) for condition in inner.filters),
        joined=(),
        parent=Parent(row.model, name, site, row.flags),
        maybe_loaded=rows.is_opaque(row),
        guessed=row.guessed,
    ).after("deferred")
    if query.shape != "count":
        rows.read(frame, query, "aggregate" if query.shape == "aggregate" else "first", site)
        return unknown(row.flags)
    frame.emit(Count(query), site)
    return AggregateResult(query, flags=row.flags)


def _for_row(condition: Condition, row: Row) -> Condition:
    """In the class's body the row's own columns are plain names, which are no constants."""
    given = condition.operand
    if given is None or given.is_constant:
        return condition
    own = Operand(flags=row.flags, site=given.site, kind="row", model=row.model)
    return Condition(condition.op, condition.column, own, condition.parts, condition.site)
