"""From queries to rows, and from rows along their relations."""

from __future__ import annotations

from typing import Literal, TypeGuard

from pagelint.flow.database import locks
from pagelint.flow.database.searches import note_search
from pagelint.flow.events.reads import LazyLoad, Measure, Read
from pagelint.flow.frame import Frame
from pagelint.flow.python import memos, targets
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    AggregateResult,
    Choice,
    Many,
    Row,
    Value,
    items,
    options,
    unknown,
)
from pagelint.flow.values.query import (
    DECODED,
    ROW,
    UNCAPPED,
    USER,
    Annotation,
    Condition,
    Eager,
    Operand,
    Parent,
    Query,
    add_eager,
)
from pagelint.project.schema import Relation
from pagelint.source import facts
from pagelint.source.places import Span

# What holds for the value that picks a row does not hold for the values in that row.
_OF_THE_KEY = UNCAPPED | USER | DECODED


def row_of(frame: Frame, query: Query) -> Value:
    """One result of the query."""
    if query.flags & _OF_THE_KEY:
        query = query.but(flags=query.flags & ~_OF_THE_KEY)
    if query.shape in ("count", "aggregate"):
        return AggregateResult(query, "count" if query.shape == "count" else "", query.flags)
    row = Row(
        query.model,
        query.orm,
        query.flags,
        query.eager,
        query.annotations,
        opaque=query.opaque,
        via=query.parent.relation if query.parent and query.bare and query.opaque else "",
        guessed=query.guessed,
        locked=locks.protects(frame, query),
    )
    if query.shape == "rows":
        return row
    if not any(column in frame.schema.models for column in query.columns):
        return unknown(query.flags)
    if frame.machine.orms[query.orm].shares_rows:  # the rows selected beside it are in memory
        for relation in frame.schema[query.model].relations.values():
            if not relation.many and relation.target in query.columns[1:]:
                row = replace(row, eager=add_eager(row.eager, Eager(relation.name)))
    others = {key: Row(key, query.orm, query.flags, opaque=True) for key in query.columns}
    return items(
        (row if key == query.model else others[key])
        if key in frame.schema.models
        else unknown(query.flags)
        for key in query.columns
    )


def _settled(frame: Frame, query: Query) -> tuple[Eager, ...]:
    """The eager loads, and the relations for which the filters leave nothing to load per row."""
    loads, shares = query.eager, frame.machine.orms[query.orm].shares_rows
    for condition in query.filters:
        given = condition.operand
        if given is None or given.column:
            continue
        empty = condition.op == "null" and given.constant is True
        if empty or (shares and condition.op == "="):
            for relation in frame.schema[query.model].relations.values():
                if relation.key == condition.column and not relation.remote and not relation.many:
                    loads = add_eager(loads, Eager(relation.name, common=True))
    return loads


def read(frame: Frame, query: Query, how: str, site: Span) -> None:
    note_search(frame, query, how, site)
    locks.note_read(frame, query, site)
    if frame.machine.detail and not frame.hedged:
        frame.emit(Read(query, how), site)


def load(frame: Frame, query: Query, site: Span, node: facts.Node | None = None) -> Many:
    """Run the query for its rows. `node` is the expression that holds it, if any does."""
    first = len(frame.events)
    read(frame, query, "load", site)
    kept = len(frame.events) > first and frame.machine.orms[query.orm].keeps_rows(query)
    if kept and targets.is_held(frame, node) and memos.is_kept_attribute(frame, node):
        frame.memoised(first)
    keep(frame, query, node)
    return result(frame, query)


def keep(frame: Frame, value: Query | Choice, node: facts.Node | None) -> None:
    """The query that the expression holds has run, and has its rows if its ORM keeps them."""
    sites = {one.site for one in options(value) if _fills(one, frame)}
    if not sites or not targets.is_held(frame, node):
        return
    targets.update(frame, node, _filled(frame, value))
    if frame.language != "python":  # a view may give a template one object under several names
        for name, held in list(frame.names.items()):
            if any(_fills(one, frame) and one.site in sites for one in options(held)):
                frame.refine(name, _filled(frame, held))


def _fills(one: Value, frame: Frame) -> TypeGuard[Query]:
    return type(one) is Query and not one.loaded and frame.machine.orms[one.orm].keeps_rows(one)


def _filled(frame: Frame, held: Value) -> Value:
    if isinstance(held, Choice):
        filled = [(_filled(frame, one), guards) for one, guards in held.options]
        return Choice(tuple(filled))
    return held.but(loaded=True) if _fills(held, frame) else held


def result(frame: Frame, query: Query) -> Many:
    """The list of the query's rows."""
    row = row_of(frame, query)
    if type(row) is Row and query.filters and (loads := _settled(frame, query)) is not row.eager:
        row = replace(row, eager=loads)
    single = query.shape in ("count", "aggregate") and not query.group
    taken = query.shared or query.loaded
    over: Literal["rows", "unknown"] = "unknown" if _lists_kinds(frame, query) else "rows"
    return Many(row, "fixed" if single else over, query, True, taken)


def _lists_kinds(frame: Frame, query: Query) -> bool:
    """Whether it gives the different values of a plain column, which may well be few."""
    if query.shape != "column" or not (query.distinct or query.group):
        return False
    field = frame.schema[query.model].fields.get("".join(query.columns[:1]))
    return field is None or not (field.primary or field.unique or field.target)


def measure(frame: Frame, value: Value, site: Span, node: facts.Node | None) -> Value:
    """`len(value)`."""
    if isinstance(value, Query) and frame.machine.orms[value.orm].has_length(value):
        value = load(frame, value, site, node)
    if isinstance(value, Many) and value.whole and value.query is not None:
        frame.emit(Measure(value.query.but(shared=value.shared)), site)
        return AggregateResult(value.query, "len", value.query.flags)
    return unknown(0)


def eager_load(row: Row, name: str) -> Eager | None:
    return next((e for e in row.eager if e.relation == name and not e.attribute), None)


def loads_anything(row: Row) -> bool:
    """Whether its query has an eager load that can't be read from the code."""
    return bool(row.eager) and any(load.relation == "*" for load in row.eager)


def is_opaque(row: Row) -> bool:
    return row.opaque or loads_anything(row)


def _via(row: Row) -> str:
    return "*" if loads_anything(row) else row.via


def follow(frame: Frame, row: Row, relation: Relation, site: Span) -> Value:
    """`row.relation`."""
    eager = eager_load(row, relation.name)
    if relation.many:
        query = related_query(frame, row, relation, eager, site)
        return frame.machine.orms[row.orm].related(frame, row, relation, eager, query)
    if frame.machine.detail and frame.machine.orms[row.orm].loads_lazily(frame, site):
        note_lazy_load(frame, row, relation, eager is not None, site)
    loads = eager.nested if eager else ()
    if relation.back and frame.machine.orms[row.orm].links_both_ways:
        back = frame.schema[relation.target].relations.get(relation.back)
        if back is not None and not back.many:
            others = tuple(load for load in row.eager if load.relation != relation.name)
            loads = add_eager(loads, Eager(back.name, "", others, row.annotations))
    flags = row.flags & ~ROW if row.new or (eager and eager.common) else row.flags
    return Row(
        relation.target,
        row.orm,
        flags if relation.remote else flags & ~USER,
        loads,
        eager.annotations if eager else (),
        opaque=is_opaque(row),
        via="*" if _via(row) == "*" else relation.name if row.opaque and not row.guessed else "",
        guessed=row.guessed,
    )


def note_lazy_load(frame: Frame, row: Row, relation: Relation, loaded: bool, site: Span) -> None:
    if frame.machine.detail and not row.new:
        loaded = loaded or relation.loading in ("eager", "never")
        action = LazyLoad(
            row.orm,
            row.model,
            relation.name,
            row.flags,
            loaded,
            is_opaque(row),
            row.guessed,
            _via(row),
        )
        frame.emit(action, site)


def related_query(
    frame: Frame, row: Row, relation: Relation, eager: Eager | None, site: Span
) -> Query:
    """The query for a row's related rows, with what an eager load has given them."""
    loads = eager.nested if eager else ()
    filters: tuple[Condition, ...] = ()
    if relation.key is not None:
        filters = (
            Condition("=", relation.key, Operand(flags=row.flags, kind="row", model=row.model)),
        )
        if relation.back:  # each of them knows the row that it was reached from
            common = not row.flags & ROW
            back = Eager(relation.back, "", row.eager, row.annotations, common=common)
            loads = add_eager(loads, back)
    return Query(
        row.orm,
        relation.target,
        site,
        site,
        row.flags,
        filters,
        parent=Parent(row.model, relation.name, site, row.flags, _via(row)),
        eager=loads,
        annotations=eager.annotations if eager else (),
        bare=True,
        loaded=eager is not None,
        maybe_loaded=is_opaque(row),
        guessed=row.guessed,
        opaque=is_opaque(row),
    )


def attached(row: Row) -> tuple[Annotation, ...]:
    """The row's annotations, and the attributes that code has set on it as if they were some."""
    return (*row.annotations, *(Annotation(name) for name, _ in row.attributes))
