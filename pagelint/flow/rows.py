"""From queries to rows, and from rows along their relations."""

from __future__ import annotations

from typing import Literal

from pagelint.flow import targets
from pagelint.flow.frame import Frame
from pagelint.flow.query import (
    UNCAPPED,
    Annotation,
    Condition,
    Eager,
    Operand,
    Parent,
    Query,
    add_eager,
)
from pagelint.flow.reads import LazyLoad, Measure, Read
from pagelint.flow.searches import note_search
from pagelint.flow.values import Many, Row, Tally, Value, items, unknown, weigh
from pagelint.project.schema import Relation
from pagelint.project.symbols import Site
from pagelint.source import facts


def row_of(frame: Frame, query: Query) -> Value:
    """One result of the query."""
    if query.flags & UNCAPPED:  # the client may pick the row, but not the numbers in it
        query = query.but(flags=query.flags & ~UNCAPPED)
    if query.shape in ("count", "aggregate"):
        return Tally(query, "count" if query.shape == "count" else "", query.flags)
    row = Row(
        query.model,
        query.orm,
        query.flags,
        query.eager,
        query.annotations,
        opaque=query.opaque,
        via=query.parent.relation if query.parent and query.bare and query.opaque else "",
        guessed=query.guessed,
        locked=query.locked,
    )
    if query.shape == "rows":
        return row
    if not any(column in frame.schema.models for column in query.columns):
        return unknown(query.flags)
    others = {key: Row(key, query.orm, query.flags, opaque=True) for key in query.columns}
    return items(
        (row if key == query.model else others[key])
        if key in frame.schema.models
        else unknown(query.flags)
        for key in query.columns
    )


def read(frame: Frame, query: Query, how: str, site: Site) -> None:
    note_search(frame, query, how, site)
    if frame.machine.detail:
        frame.emit(Read(query, how), site)


def load(frame: Frame, query: Query, site: Site, node: facts.Node | None = None) -> Many:
    """Run the query for its rows. `node` is the expression that holds it, if any does."""
    read(frame, query, "load", site)
    orm = frame.machine.orms[query.orm]
    if not query.loaded and orm.keeps_rows(query) and targets.is_held(frame, node):
        targets.update(frame, node, query.but(loaded=True))
    return result(frame, query)


def result(frame: Frame, query: Query) -> Many:
    """The list of the query's rows."""
    row = row_of(frame, query)
    single = query.shape in ("count", "aggregate") and not query.group
    taken = query.shared or query.loaded
    over: Literal["rows", "unknown"] = "unknown" if _lists_kinds(frame, query) else "rows"
    return Many(row, "fixed" if single else over, query, True, taken, weigh([row]))


def _lists_kinds(frame: Frame, query: Query) -> bool:
    """Whether it gives the different values of a plain column, which may well be few."""
    if query.shape != "column" or not (query.distinct or query.group):
        return False
    field = frame.schema[query.model].fields.get("".join(query.columns[:1]))
    return field is None or not (field.primary or field.unique or field.target)


def measure(frame: Frame, value: Value, site: Site, node: facts.Node | None) -> Value:
    """`len(value)`."""
    if isinstance(value, Query) and frame.machine.orms[value.orm].has_length(value):
        value = load(frame, value, site, node)
    if isinstance(value, Many) and value.whole and value.query is not None:
        frame.emit(Measure(value.query.but(shared=value.shared)), site)
        return Tally(value.query, "len", value.query.flags)
    return unknown(0)


def eager_load(row: Row, name: str) -> Eager | None:
    return next((e for e in row.eager if e.relation == name and not e.attribute), None)


def is_opaque(row: Row) -> bool:
    return row.opaque or any(load.relation == "*" for load in row.eager)


def follow(frame: Frame, row: Row, relation: Relation, site: Site) -> Value:
    """`row.relation`."""
    eager = eager_load(row, relation.name)
    if relation.many:
        query = related_query(frame, row, relation, eager, site)
        return frame.machine.orms[row.orm].related(frame, row, relation, eager, query)
    if frame.machine.detail and frame.machine.orms[row.orm].loads_lazily(frame, site):
        note_lazy_load(frame, row, relation, eager is not None, site)
    return Row(
        relation.target,
        row.orm,
        row.flags,
        eager.nested if eager else (),
        eager.annotations if eager else (),
        opaque=is_opaque(row),
        via=relation.name if row.opaque else "",
        guessed=row.guessed,
    )


def note_lazy_load(frame: Frame, row: Row, relation: Relation, loaded: bool, site: Site) -> None:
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
            row.via,
        )
        frame.emit(action, site)


def related_query(
    frame: Frame, row: Row, relation: Relation, eager: Eager | None, site: Site
) -> Query:
    """The query for a row's related rows, with what an eager load has given them."""
    loads = eager.nested if eager else ()
    filters: tuple[Condition, ...] = ()
    if relation.key is not None:
        filters = (Condition("=", relation.key, Operand(flags=row.flags)),)
        if relation.back:  # each of them knows the row that it was reached from
            loads = add_eager(loads, Eager(relation.back, "", row.eager, row.annotations))
    return Query(
        row.orm,
        relation.target,
        site,
        site,
        row.flags,
        filters,
        parent=Parent(row.model, relation.name, site, row.flags, row.via),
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
