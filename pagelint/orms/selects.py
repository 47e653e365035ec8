"""The query methods that SQLAlchemy and Peewee have in common."""

from __future__ import annotations

from pagelint.flow.database import joins, operands
from pagelint.flow.events.reads import Aggregate
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import NONE, Column, Term, Value, string
from pagelint.flow.values.query import Annotation, Condition, Join, Query
from pagelint.orms import columns
from pagelint.orms.columns import as_column, inside, short
from pagelint.orms.common import Methods, model_key
from pagelint.project.hints import PAGE_ARGUMENT
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import last_name
from pagelint.source.places import Span
from pagelint.source.watch import unwatched

METHODS = Methods()
method = METHODS.register
_AGGREGATES = frozenset(("count", "sum", "avg", "min", "max", "stddev", "variance", "total")) | {
    *("array_agg", "string_agg", "group_concat", "aggregate_strings", "json_agg", "jsonb_agg"),
    *("json_group_array", "json_arrayagg", "bool_and", "bool_or", "every", "bit_and", "bit_or"),
}
_WRAPPERS = ("label", "alias", "coalesce", "filter", "cast")


def _kind(value: Value) -> str:
    return short(value).lower() if isinstance(value, Term) else ""


def aggregates_in(value: Value, name: str = "", nested: bool = False) -> list[Annotation]:
    """The aggregates in a selected expression, also inside arithmetic. A window has none."""
    kind = _kind(value)
    if not isinstance(value, Term) or kind == "over":
        return []
    if kind not in _AGGREGATES:
        name = name or (kind in ("label", "alias") and string(value.get(1))) or ""
        parts = value.args[:1] if kind == "filter" else value.args
        deeper = nested or kind not in _WRAPPERS
        found = [one for part in parts for one in aggregates_in(part, name, deeper)]
        return [replace(one, filtered=True) for one in found] if kind == "filter" else found
    read = inside(value)
    distinct = any(_kind(part) == "distinct" for part in read)
    named = list(filter(None, map(as_column, read)))
    path = f"{named[0].model}:{named[0].name}" if named else ""
    tables = tuple(dict.fromkeys(column.model for column in named))
    return [Annotation(name, kind, path, distinct, False, value.site, tables, nested)]


def windows_in(value: Value) -> list[Annotation]:
    """`count().over()`, as an annotation that groups nothing."""
    return [
        Annotation("", site=part.site, window=_kind(part.args[0]))
        for part in inside(value)
        if isinstance(part, Term) and part.name == ".over" and len(part.args) == 1
        if not part.keywords and _kind(part.args[0]) in _AGGREGATES
    ]


def join_on(frame: Frame, query: Query, key: str, on: Value | None, call: Call) -> Join:
    """The join to a model by a condition, or else by the one foreign key that there is."""
    join = Join(key, key, site=call.site, known=key != FOREIGN)
    if on is None:
        for source in (query.manager, *(j.model for j in reversed(query.joined)), query.model):
            if equal := _foreign_keys(frame, source, key) + _foreign_keys(frame, key, source):
                return replace(join, equal=equal[:1], known=len(equal) == 1)
        return replace(join, known=False)
    if isinstance(on, Column) and (target := frame.schema[on.model].fields.get(on.name)):
        other = frame.schema[target.target or ""]  # Peewee's `on=Post.author`
        pair = f"{on.model}:{on.name}", f"{other.key}:{(other.primary_key or ('id',))[0]}"
        return replace(join, equal=(pair,))
    for condition in columns.filters("", on, call.site):
        other_column = condition.operand.column if condition.operand else ""
        table, _, name = condition.column.rpartition(":")
        if condition.op == "=" and table and other_column:
            join.equal += ((condition.column, other_column),)
        elif table == key and joins.holds_one(condition):
            join.held += (name,)
        elif not table:
            join.known = False
        else:
            join.narrowed = True
    return join


def _foreign_keys(frame: Frame, holder: str, key: str) -> tuple[tuple[str, str], ...]:
    target = frame.schema[key]
    return tuple(
        (f"{holder}:{field.name}", f"{key}:{(target.primary_key or ('id',))[0]}")
        for field in unwatched(frame.schema[holder].fields)
        if field.target and field.target in (key, *target.bases)
    )


def with_join(frame: Frame, query: Query, join: Join, call: Call) -> Query:
    # A filter may name the table before the join does.
    before = [j for j in query.joined if j.made_by != "filter" or j.name != join.name]
    return query.derive(
        call.site,
        joins=(*query.joins, join.model),
        joined=joins.added(frame.schema, query.model, before, join),
        flags=query.flags | call.flags,
    )


def is_evident(frame: Frame, orm: str, packages: tuple[str, ...], call: Call) -> bool:
    """Whether a method call shows its unknown receiver to be a query of that ORM."""
    if call.name not in ("offset", "paginate"):
        parts = (part for value in call.args for part in inside(value))
        return any(type(part) is Column and frame.schema[part.model].orm == orm for part in parts)
    if frame.machine.packages.isdisjoint(packages) or frame.language != "python":
        return False
    if call.name == "offset":
        return len(call.args) == 1
    # A paginator object has `paginate` too, but that takes the query.
    named = {name for name, _ in call.keywords}
    numbered = bool(call.args and PAGE_ARGUMENT(last_name(call.node(0))))
    return numbered or (not call.args and "per_page" in named)


def correlated(frame: Frame, query: Query) -> Query:
    """Inside another query, a table that only a filter names is that query's one current row."""
    joined = (
        replace(join, held=frame.schema[join.model].primary_key or ("id",))
        if join.made_by == "filter"
        else join
        for join in query.joined
    )
    return query.but(joined=tuple(joined))


def note_run(frame: Frame, query: Query, site: Span, inner: bool = False) -> None:
    """The query runs, or becomes the `inner` part of another, with all its joins and filters."""
    aggregates = tuple(annotation for annotation in query.annotations if annotation.function)
    if aggregates and (query.joined or query.group or inner):
        query = correlated(frame, query) if inner or "correlate" in query.steps else query
        frame.emit(Aggregate(query, aggregates, final=True), site)


@method("where", "filter", "having")
def _where(frame: Frame, query: Query, call: Call) -> Value:
    found = [
        condition
        for index, value in enumerate(call.args)
        for condition in columns.filters(query.model, value, call.site_of(index))
    ]
    if call.name == "having":
        query = with_aggregates(frame, query, call)
    if call.open or call.name == "having":
        found = [*(found if call.open else ()), Condition("other", site=call.site)]
    key = query.model
    if key == FOREIGN and query.inner is None:  # `select(func.count()).where(Post.topic_id == x)`
        named = [as_column(part) for value in call.args for part in inside(value)]
        key = next((column.model for column in named if column), FOREIGN)
        if key != FOREIGN:
            return _where(frame, query.but(model=key), call)
    return _implied(frame, query, found, call).narrow(
        call.site, operands.named(frame, found), call.flags
    )


def with_aggregates(frame: Frame, query: Query, call: Call) -> Query:
    """The query with the aggregates that it tests or sorts by, and does not select."""
    known = {(one.function, one.path) for one in query.annotations}
    found = (one for value in call.args for one in aggregates_in(value, nested=True))
    added = tuple(one for one in found if (one.function, one.path) not in known)
    if not added:
        return query
    query = query.but(annotations=query.annotations + added)
    frame.emit(Aggregate(query, added), call.site)
    return query


def _implied(frame: Frame, query: Query, found: list[Condition], call: Call) -> Query:
    """A filter on a table that is not joined adds it to FROM."""
    for condition in found:
        for column in (condition.column, condition.operand.column if condition.operand else ""):
            key, _, name = column.rpartition(":")
            if condition.op == "other" and name in frame.schema[key].relations:
                continue  # `any()` and `has()` keep their tables inside EXISTS
            present = (query.model, *(join.model for join in query.joined))
            if key and "," not in key and not any(_is_in(frame, key, one) for one in present):
                join = Join(key, key, "filter", site=call.site)
                query = query.but(joined=(*query.joined, join)).after("implicit-join")
    return query


def _is_in(frame: Frame, key: str, other: str) -> bool:
    """Whether the model's rows are in the other's table, as under single-table inheritance."""
    one, two = frame.schema[key], frame.schema[other]
    is_kin = key in two.bases or other in one.bases
    return key == other or (is_kin and one.table == two.table)


@method("distinct")
def _distinct(frame: Frame, query: Query, call: Call) -> Value:
    query = query.after("distinct(on)") if call.args else query
    return query.derive(call.site, distinct="on" if call.args else "rows")


@method("group_by")
def _group_by(frame: Frame, query: Query, call: Call) -> Value:
    group = tuple(columns.name_of(query.model, v) or model_key(frame, v) or "" for v in call.args)
    grouped = query.derive(
        call.site, group=() if call.args == (NONE,) else query.group + (group or ("",))
    )
    if grouped.group and query.annotations:
        frame.emit(Aggregate(grouped, query.annotations), call.site)
    return grouped


@method("with_for_update", "for_update")
def _lock(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, locked=True)


@method("union", "union_all", "intersect", "intersect_all", "except_", "except_all")
def _combine(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, combined=True, order=(), limit=None, offset=None)
