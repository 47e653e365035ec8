"""Which events PGL105, PGL106 and PGL108 to PGL110 report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pagelint import per_row
from pagelint.evidence import blame
from pagelint.flow.query import ROW, Annotation, Query
from pagelint.flow.reads import Aggregate, Count, LazyLoad, Measure, Read
from pagelint.project.symbols import Site

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen


def _in_memory(evidence: Evidence, query: Query) -> bool:
    """Whether the rows are loaded already, or may well be."""
    if query.loaded:
        return True
    if not query.maybe_loaded:
        return False
    return query.parent is None or per_row.is_ever_preloaded(evidence, query.parent)


def loaded_for_their_number(evidence: Evidence) -> dict[Site, list[Seen[Measure]]]:
    def is_wrong(seen: Seen[Measure]) -> bool:
        query = seen.action.query
        return not (query.shared or query.sliced or query.loaded or query.locked)

    # A caller that only may have loaded the rows neither is at fault nor clears the helper.
    known = [
        seen
        for seen in evidence.in_context(Measure)
        if seen.action.query.loaded or not _in_memory(evidence, seen.action.query)
    ]
    return blame(known, is_wrong)


def _same_rows(query: Query) -> tuple[object, ...]:
    conditions = [(condition.op, condition.column) for condition in query.filters]
    return query.model, query.parent and query.parent.relation, *conditions


def only_tested_against_zero(evidence: Evidence) -> dict[Site, list[Seen[Count]]]:
    """By the expression that is tested."""
    found: dict[Site, list[Seen[Count]]] = defaultdict(list)
    served = set()
    for seen in evidence.in_context(Count):
        event, query = seen.event, seen.action.query
        if event.use != "zero" or event.use_site is None or seen.action.mixed or query.sliced:
            continue
        # `{% if x.count %}{{ x.count }}` wants the number, if only by a second query.
        if _in_memory(evidence, query) or any(
            isinstance(other.action, Count)
            and other.use != "zero"
            and event.use_site.path in [step.path for step in other.chain]
            and _same_rows(other.action.query) == _same_rows(query)
            for other in seen.trace.events
        ):
            served.add(event.use_site)
        else:
            found[event.use_site].append(seen)
    return {site: group for site, group in found.items() if site not in served}


def _to_many_joins(evidence: Evidence, query: Query, annotation: Annotation) -> tuple[str, ...]:
    """The joins to many rows that the aggregate's column lies behind."""
    key, _, path = annotation.path.rpartition(":")
    if key:
        return (key,) if key in _joined_to_many(evidence, query) else ()
    passed = evidence.schema.follow(query.model, path)
    names = [relation.name for relation in passed]
    return tuple(".".join(names[: n + 1]) for n, relation in enumerate(passed) if relation.many)


def _joined_to_many(evidence: Evidence, query: Query) -> list[str]:
    """The joined models whose rows each point at one row of the query's own model."""
    schema = evidence.schema
    own = {field.target for field in schema[query.model].fields.values()}
    # Of a table that is not declared, only its being counted tells that there may be several.
    counted = {a.path.rpartition(":")[0] for a in query.annotations if a.function == "count"}
    undeclared = [key for key in query.children if key in counted and not schema[key].fields]
    return undeclared + [
        key
        for key in query.joins
        if key not in own
        and any(
            field.target == query.model
            and not field.unique
            and (field.name,) != schema[key].primary_key
            for field in schema[key].fields.values()
        )
    ]


def _is_of_own_column(evidence: Evidence, query: Query, annotation: Annotation) -> bool:
    model = evidence.schema[query.model]
    named = annotation.path in model.fields or annotation.path in model.primary_key
    return named and not annotation.filtered


def multiplied(evidence: Evidence) -> Iterator[tuple[Seen[Aggregate], Annotation, str]]:
    """Each aggregate that another join to many rows inflates, with the name of that join."""
    for seen in evidence.in_context(Aggregate):
        query = seen.action.query
        paths = {a: _to_many_joins(evidence, query, a) for a in query.annotations if a.function}
        joined = _joined_to_many(evidence, query)
        for annotation, own in paths.items():
            if annotation.distinct or annotation.function not in ("count", "sum"):
                continue
            if not own and not _is_of_own_column(evidence, query, annotation):
                continue
            is_new = annotation in seen.action.added
            others = [
                j for a, joins in paths.items() if is_new or a in seen.action.added for j in joins
            ]
            extra = [join for join in (*others, *(joined if own else ())) if join not in own]
            if extra:
                yield seen, annotation, evidence.schema[extra[0]].name
                break


def _is_lazy_load(read: Read) -> bool:
    return read.how == "load" and read.query.bare


def other_reads_per_row(evidence: Evidence) -> dict[Site, list[Seen[Read]]]:
    counts = evidence.in_context(Count)
    counted = {
        s.event.loop_site for s in counts if per_row.runs_per_row(evidence, s, s.action.query)
    }
    return per_row.by_loop_site(
        seen
        for seen in evidence.in_context(Read)
        if not _is_lazy_load(seen.action)
        and per_row.runs_per_row(evidence, seen, seen.action.query)
        and not (seen.event.loop_site in counted and seen.event.in_loop > 1)
    )


def lazy_loads_per_row(evidence: Evidence) -> dict[Site, list[Seen[LazyLoad] | Seen[Read]]]:
    """Each relation once in a loop: after its first use it is on the row."""
    found: list[Seen[Any]] = [
        seen
        for seen in evidence.in_context(Read)
        if _is_lazy_load(seen.action)
        and per_row.runs_per_row(evidence, seen, seen.action.query)
        and seen.action.query.flags & ROW
    ]
    first: dict[tuple[object, ...], Seen[LazyLoad]] = {}
    for seen in evidence.in_context(LazyLoad):
        load, loop = seen.action, seen.event.loop
        if loop is None or load.loaded or not load.row_flags & ROW:
            continue
        if load.maybe_loaded and (
            load.guessed or per_row.may_be_loaded(evidence, seen, load, load.row_flags)
        ):
            continue
        if per_row.repeats(evidence, seen):
            first.setdefault((seen.root, loop.site, load.model, load.relation), seen)
    return dict(per_row.by_loop_site([*first.values(), *found]))


def lazy_relation(seen: Seen[LazyLoad] | Seen[Read]) -> tuple[str, str]:
    """The model and the relation that a lazy load is of."""
    action = seen.action
    if isinstance(action, LazyLoad):
        return action.model, action.relation
    parent = action.query.parent
    return (parent.model, parent.relation) if parent else (action.query.model, "")
