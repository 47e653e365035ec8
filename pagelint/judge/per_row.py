"""What the per-row rules share: whether an event really costs a query for each row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pagelint.flow.events.reads import LazyLoad, Preload, Read
from pagelint.flow.events.trace import A
from pagelint.flow.values.query import PARAM, ROW, UNSEEN, Condition, Parent, Query
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


def _preloads(evidence: Evidence) -> set[str]:
    return {seen.action.relation for seen in evidence.all(Preload)}


def is_ever_preloaded(evidence: Evidence, relation: Parent | LazyLoad) -> bool:
    """Whether the project loads that relation eagerly anywhere, for rows reached that way."""
    names = evidence.derived(_preloads)
    if relation.via == "*":
        return True
    if not relation.via:
        return relation.relation in names
    return not names.isdisjoint((f"{relation.via}.{relation.relation}", f"{relation.via}.*"))


def may_be_loaded(
    evidence: Evidence, seen: Occurrence[Any], relation: Parent | LazyLoad, flags: int
) -> bool:
    """For rows that come from out of sight: whether an eager load may have served the relation.

    A parameter with no known caller is taken as it stands. Otherwise one eager load of that
    relation anywhere in the project is enough for doubt.
    """
    if flags & (PARAM | UNSEEN) == PARAM and seen.root.kind == "function" and relation.via != "*":
        return False
    return is_ever_preloaded(evidence, relation)


def repeats(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether the event is in a loop that can grow long."""
    loop = seen.event.loop
    if loop is None or seen.event.incidental:
        return False
    query = loop.query
    return not (query and (evidence.is_bounded(query.model) or _gives_one_row(evidence, query)))


def _gives_one_row(evidence: Evidence, query: Query) -> bool:
    if query.limit is not None and query.limit.constant == 1:
        return True
    if query.flags & ROW or query.joins or query.combined:
        return False
    fields = evidence.schema[query.model].fields
    return (
        any(
            (field := fields.get(condition.column)) is not None and (field.primary or field.unique)
            for condition in query.filters
            if condition.op == "=" and condition.operand and not condition.operand.column
        )
        and len(evidence.schema[query.model].primary_key) < 2
    )


def runs_per_row(evidence: Evidence, seen: Occurrence[Any], query: Query) -> bool:
    loop = seen.event.loop
    if loop is None or query.loaded or not repeats(evidence, seen):
        return False
    if query.maybe_loaded and (
        query.parent is None or may_be_loaded(evidence, seen, query.parent, query.flags)
    ):
        return False
    # A template's name that nothing in sight gives a value may well have none.
    if query.guessed and not query.flags and not query.origin.path.endswith(".py"):
        return False
    return loop.rows or _is_keyed_by_item(evidence, query)


def _is_keyed_by_item(evidence: Evidence, query: Query) -> bool:
    """Whether the item of a loop over unknown things is used as a row, or as a row's key."""
    if query.parent is not None and query.parent.flags & ROW:
        return True
    return any(_is_key(evidence, query, condition) for condition in query.filters)


def _is_key(evidence: Evidence, query: Query, condition: Condition) -> bool:
    if condition.op in ("or", "and"):
        return any(_is_key(evidence, query, part) for part in condition.parts)
    if condition.op != "=" or not condition.operand or not condition.operand.flags & ROW:
        return False
    key, _, path = condition.column.rpartition(":")
    key = key or query.model
    passed = evidence.schema.follow(key, path)
    name = path.rpartition(".")[2]
    if len(passed) == path.count(".") + 1:
        return True
    field = evidence.schema[passed[-1].target if passed else key].fields.get(name)
    if field is None:
        return name in ("id", "pk") or name.endswith("_id")
    return field.target is not None or field.primary or name.endswith("_id")


def by_loop_site(found: Iterable[Occurrence[A]]) -> dict[Span, list[Occurrence[A]]]:
    """Grouped by the expression inside the loop; the best understood event comes first."""
    groups: dict[Span, list[Occurrence[A]]] = defaultdict(list)
    for seen in found:
        groups[seen.event.loop_site].append(seen)
    for group in groups.values():
        group.sort(key=lambda s: (not (s.event.loop and s.event.loop.query), len(s.event.chain)))
    return groups


def related_places(seen: Occurrence[Any], what: str) -> list[tuple[Span | None, str]]:
    """The related locations: the query itself, and what yields the rows."""
    loop = seen.event.loop
    source = None if loop is None else loop.query.origin if loop.query else loop.site
    return [(seen.event.site, f"the {what} runs here"), (source, "the rows come from here")]


def each_row(evidence: Evidence, seen: Occurrence[Any]) -> str:
    loop = seen.event.loop
    name = evidence.schema[loop.query.model].name if loop and loop.query else ""
    return f"each `{name}`" if name else "each row"


def is_in_memory(evidence: Evidence, query: Query) -> bool:
    """Whether the rows are loaded already, or may well be."""
    if query.loaded:
        return True
    if not query.maybe_loaded:
        return False
    return query.parent is None or is_ever_preloaded(evidence, query.parent)


def is_lazy_load(read: Read) -> bool:
    return read.how == "load" and read.query.bare
