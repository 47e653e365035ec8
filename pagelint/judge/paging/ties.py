"""How often rows tie in an order that is not unique."""

from __future__ import annotations

from pagelint.findings import Grade
from pagelint.flow import uses
from pagelint.flow.values.query import Order, Query
from pagelint.judge.evidence import Evidence
from pagelint.judge.paging import filters, orders, totals
from pagelint.judge.paging.growth import Scale, size
from pagelint.project import hints
from pagelint.project.schema import Field, Model


def tie_grade(evidence: Evidence, query: Query, order: tuple[Order, ...]) -> Grade | str:
    """The column that ties least often decides. A string says why rows don't tie in practice."""
    grade = Grade("error", "without an order the database returns rows as it finds them")
    if order:
        grade = Grade("error", f"many rows can have the same {orders.render(order)}")
    known = {key.column for key in order} | set(orders.fixed(query.filters))
    for unique in orders.unique_keys(evidence.schema[query.model], query):
        if len(unique) > 1 and unique <= known:
            grade = grade.doubted(f"{orders.listed(sorted(unique))} only tie where one is NULL")
    for key in order:
        owner, field = filters.resolve(evidence.schema, query, key.column)
        if field is not None and field.target:
            grade = grade.doubted(hints.NEWEST(field.name))  # a last child is no other's
        if field is None or field.target or field.enumerated:
            continue
        if owner.key != query.model and _has_siblings(evidence, query, key):
            continue  # they tie as they do in the foreign key
        if owner.key != query.model:  # how many rows share one of the other table's is not known
            if field.kind in ("text", "other") or field.has_time_of_day:
                grade = grade.doubted(f"rows seldom have the very same `{field.name}`")
            elif field.kind == "integer":
                grade = grade.doubted(hints.SERIAL(field.name))
            continue
        if _is_stamped(evidence, query, owner, field):
            return f"Python's clock fills `{field.name}`, to the microsecond"
        if field.filled_by == "random":
            return f"`{field.name}` is filled at random"
        grade = _of_field(evidence, query, field, grade)
    return grade


def _has_siblings(evidence: Evidence, query: Query, key: Order) -> bool:
    """Whether it is a parent's column, and nothing keeps the set to one child of each parent."""
    model = evidence.schema[query.model]
    link = model.fields.get(key.column.partition(".")[0])
    if link is None or not link.target or filters.pins(evidence, query):
        return False
    return not link.unique


def _of_field(evidence: Evidence, query: Query, field: Field, grade: Grade) -> Grade:
    name = field.name
    if field.unique:
        declared = True in (field.options.get("null"), field.options.get("nullable"))
        reason = f"`{name}` is unique, but rows with NULL in it tie"
        return grade.doubted(reason, "warning" if declared else "advice")
    if reason := hints.UNIQUE_VALUE(name):
        return grade.doubted(reason)
    if field.has_time_of_day:
        if field.filled_by == "database clock" and size(evidence, query).scale == Scale.VAST:
            return grade.doubted(f"the rows of one transaction get the same `{name}`", "warning")
        return grade.doubted(f"rows seldom have the very same `{name}`")
    if field.kind in ("text", "other"):
        return grade.doubted(f"rows seldom have the very same `{name}`")
    if field.kind == "number":
        return grade.doubted(grade.reason, "warning")
    if field.kind == "integer" and filters.pins(evidence, query):
        return grade.doubted(hints.SERIAL(name))
    return grade


def _is_stamped(evidence: Evidence, query: Query, model: Model, field: Field) -> bool:
    """Whether each row gets its own reading of Python's clock there."""
    # MySQL drops the fraction of the second unless it is told not to.
    if (
        field.kind == "time" and not field.has_time_of_day
    ) or evidence.knowledge.dialect == "mysql":
        return False
    if field.filled_by == "clock":
        return True
    # Rows not yet stamped tie, unless a filter, as on their state, leaves them out.
    tested = (model.fields.get(condition.column) for condition in totals.leaves(query.filters))
    cls = evidence.index.find_class(model.key)
    if (
        cls is None
        or not field.has_time_of_day
        or (field.null and not any(one and not one.target for one in tested))
    ):
        return False
    values = uses.assigned_to(evidence.index, cls, field.name)
    return any(
        path[-2:] in (("now", "()"), ("utcnow", "()")) and "func" not in path for path in values
    )
