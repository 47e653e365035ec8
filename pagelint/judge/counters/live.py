"""Finds the counter that stores just what a query counts."""

from __future__ import annotations

from typing import Any

from pagelint.flow.events.writes import Change, Write, link_model
from pagelint.flow.values.query import Query
from pagelint.judge.counters import definitions
from pagelint.judge.counters.inference import counters_of
from pagelint.judge.counters.model import Counter, Definition
from pagelint.judge.counters.writes import WriteLog, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project.mentions import mentions_at


def counter_for(evidence: Evidence, seen: Occurrence[Any], query: Query) -> Counter | None:
    """The counter that could be read in place of this count of the query's rows.

    None where the count is written to it or compared with it, or where it may lag behind.
    """
    if query.group or (query.guessed and query.parent is None):
        return None
    origin = query.parent
    relation = origin and evidence.schema[origin.model].relations.get(origin.relation)
    child = query.model
    if origin and relation and relation.through is not None:
        child = link_model(evidence.schema, origin.model, relation)
    for counter in counters_of(evidence, child):
        own = counter.definition
        if own is None or own.doubt or not counter.counts_rows or not counter.kept_on("insert"):
            continue
        found = definitions.of_query(evidence.schema, counter.model, query, "count")
        if found is None or found.doubt or any(c.op == "in" for c in query.filters):
            continue
        same = _rows(found) == _rows(own)
        if same and counter.kept_on("delete") and not _needs_truth(evidence, counter, seen):
            return counter
    return None


def _rows(found: Definition) -> tuple[object, ...]:
    return found.child, found.key, found.path, found.conditions, found.distinct


def _needs_truth(evidence: Evidence, counter: Counter, seen: Occurrence[Any]) -> bool:
    if "migration" in seen.root.roles:
        return True
    if seen.root.key in evidence.derived(WriteLog).hooked:
        return True
    for event in seen.trace.events:
        action = event.action
        if isinstance(action, Change) and action.field == counter.field:
            return True
        if isinstance(action, Write) and same_table(evidence.schema, action.model, counter.child):
            return True
    functions = [mentions_at(evidence.index, site) for site in seen.event.chain]
    return any(counter.field in (one.name, *one.names()) for one in functions)
