"""The three ways to load related rows: `prefetch`, `with_related` and a selected join."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.events.reads import Preload
from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import Column, Items, Term, Value, options
from pagelint.flow.values.query import Eager, Query
from pagelint.orms.columns import as_column, inside
from pagelint.orms.common import model_key, preload
from pagelint.project.schema import Relation
from pagelint.source.places import Span

Loads = tuple[Eager, ...]


def _loaded(relation: str, query: Value | None) -> Eager:
    if not isinstance(query, Query):
        return Eager(relation)
    nested = (*query.eager, Eager("*")) if query.opaque else query.eager
    filtered = bool(query.filters or query.optional or query.sliced)
    return Eager(relation, "", nested, query.annotations, filtered)


def _leading_to(frame: Frame, source: str, target: str | None) -> list[Relation]:
    relations = frame.schema[source].relations.values()
    return [r for r in relations if r.target == target and r.through is None]


def prefetch(frame: Frame, query: Query, given: tuple[Value, ...], site: Span) -> Loads:
    """Each subquery hangs on the latest one before it that has a foreign key to or from it."""
    loads = query.eager
    # The models so far, each with the relations that lead to it.
    reached: list[tuple[str, list[str]]] = [(query.model, [])]
    for value in (one for subquery in given for one in options(subquery)):
        wanted = None
        if isinstance(value, Items) and len(value.items) == 2:
            wanted = model_key(frame, value.items[1])
            value = value.items[0]
        key = value.model if isinstance(value, Query) else model_key(frame, value)
        for source, path in reversed(reached):
            found = _leading_to(frame, source, key) if wanted in (None, source) else []
            found = [relation for relation in found if relation.remote] or found
            if found:
                for relation in found:
                    loads = preload(frame, loads, path, _loaded(relation.name, value), site)
                # A many-to-many field answers from the link rows, once those are loaded.
                for relation in frame.schema[source].relations.values():
                    if relation.through == key:
                        loads = preload(frame, loads, path, Eager(relation.name), site)
                reached.append((found[0].target, [*path, found[0].name]))
                break
        else:
            for source, path in reached:  # it may be for any of their relations
                loads = preload(frame, loads, path, Eager("*"), site)
                for name in frame.schema[source].relations:
                    frame.emit(Preload(name), site)
    return loads


def with_related(
    frame: Frame, loads: Loads, value: Value, path: list[str], site: Span
) -> tuple[Loads, list[str]]:
    """Add a tree of `Load(...).then(...)`; also gives the path to its root."""
    if isinstance(value, Term) and value.name == ".then":
        loads, path = with_related(frame, loads, value.args[0], path, site)
        for child in value.args[1:]:
            loads = with_related(frame, loads, child, path, site)[0]
        return loads, path
    target, query = (
        (value.get(0), value.get(1, "query")) if isinstance(value, Term) else (value, None)
    )
    column = as_column(target)
    last = _loaded(column.name if column else "*", query)
    return preload(frame, loads, path, last, site), [*path, last.relation]


def is_selected(key: str, columns: Iterable[str]) -> bool:
    return any(key in (column, column.rpartition(":")[0]) for column in columns)


def joined(
    frame: Frame, query: Query, source: str, key: str, on: Value | None, site: Span
) -> Loads:
    """A join fills the foreign key's attribute if columns of the joined model are selected."""
    if not is_selected(key, query.columns):
        return query.eager
    named = {part.name for part in inside(on) if isinstance(part, Column)} if on else set()
    found = [relation for relation in _leading_to(frame, source, key) if not relation.many]
    found = [relation for relation in found if relation.name in named] or found
    if not found:
        return query.eager
    return preload(frame, query.eager, _path(frame, query, source), Eager(found[0].name), site)


def _path(frame: Frame, query: Query, key: str) -> list[str]:
    """The foreign keys that lead to a joined model; those that are filled come first."""
    reached: list[tuple[str, list[str], Loads]] = [(query.model, [], query.eager)]
    for source, path, loads in reached:
        if source == key:
            return path
        filled = {load.relation: load.nested for load in loads}
        relations = frame.schema[source].relations.values()
        for relation in sorted(relations, key=lambda one: one.name not in filled):
            is_new = all(relation.target != other for other, _, _ in reached)
            if is_new and not relation.many and relation.target in query.joins:
                nested = filled.get(relation.name, ())
                reached.append((relation.target, [*path, relation.name], nested))
    return ["*"]
