"""What the analysis knows of one line: its queries, its entry points, and the rules' silences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pagelint.findings import EntryPoint
from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.events.pages import ListPage, Page
from pagelint.flow.events.reads import Count, LazyLoad, Measure, QueryAction, Read, Skipped
from pagelint.flow.events.writes import Change, Write
from pagelint.flow.values.query import UNCAPPED, Condition, Operand, Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.sizes import measure
from pagelint.source.places import Span

_KINDS = (Count, Measure, Page, ListPage, Read, LazyLoad, Write, Change, NotQuery, Skipped)
_SOURCES = {
    "column": "another column",
    "subquery": "a subquery",
    "decoded": "a decoded value",
    "user": "the signed-in user",
    "row": "a value of a row",
    "clock": "the time",
    "request": "a value from the request",
    "parameter": "a parameter",
}


@dataclass
class OnLine:
    # What happens, and the facts about it, each as a label and a text.
    queries: dict[tuple[str, tuple[tuple[str, str], ...]], None] = field(default_factory=dict)
    entry_points: dict[EntryPoint, None] = field(default_factory=dict)
    # By rule, the reasons why it says nothing.
    silences: dict[str, list[str]] = field(default_factory=dict)


def on_line(evidence: Evidence, line: Span) -> OnLine:
    def touches(site: Span | None) -> bool:
        if site is None or site.path != line.path:
            return False
        return site.start <= line.end and line.start < site.end

    found = OnLine()
    chains = set()
    for seen in (seen for kind in _KINDS for seen in evidence.in_context(kind)):
        if any(map(touches, (*seen.event.chain, *_built_at(seen.action)))):
            chains.add(seen.event.chain)
            found.queries[_what(evidence, seen), tuple(_facts(evidence, seen, line))] = None
            found.entry_points[evidence.entry_point(seen.root)] = None
    for silence in sorted(evidence.silences, key=lambda one: (one.code, one.reason)):
        if silence.chain in chains or any(map(touches, silence.chain)):
            reasons = found.silences.setdefault(silence.code, [])
            reasons += [silence.reason] * (silence.reason not in reasons)
    return found


def _built_at(action: object) -> tuple[Span | None, ...]:
    if not isinstance(action, QueryAction):
        return ()
    query = action.query
    conditions = (condition.site for condition in query.filters + query.optional)
    asked = action.pager.asked if isinstance(action, Page) and action.pager else None
    return (query.origin, query.site, query.order_site, asked, *conditions)


def _what(evidence: Evidence, seen: Occurrence[Any]) -> str:
    action = seen.action
    if isinstance(action, NotQuery):
        return f"`{action.operation}` of {action.kind or 'an unknown value'}, which no rule judges"
    if isinstance(action, Skipped):
        return f"passed over: {action.reason}"
    if isinstance(action, LazyLoad):
        state = "loaded with its row" if action.loaded else "loaded on first use"
        return f"`{evidence.schema[action.model].name}.{action.relation}`, {state}"
    if isinstance(action, Change):
        return f"a new value for `{evidence.schema[action.model].name}.{action.field}`"
    if isinstance(action, Write):
        return f"a write ({action.api}) of {evidence.rows_of(action.model)}"
    rows = evidence.rows_of(action.query.model)
    if isinstance(action, Page | ListPage):
        how = "a page" if isinstance(action, Page) else "a page, cut in Python,"
        return f"{how} of {rows}" + (f" by `{action.pager.name}`" if action.pager else "")
    if isinstance(action, Read):
        return f"a read ({action.how}) of {rows}"
    in_python = isinstance(action, Measure) or action.query.loaded
    return f"the number of {rows}, taken in Python" if in_python else f"a COUNT of {rows}"


def _facts(evidence: Evidence, seen: Occurrence[Any], line: Span) -> Iterator[tuple[str, str]]:
    def at(site: Span) -> str:
        return f"{site.path}:{evidence.locate(site).row}"

    action, event = seen.action, seen.event
    if at(event.site) != at(line):
        yield "runs at", at(event.site)
    if seen.root.widened:
        yield "less precise", seen.root.widened
    if event.loop:
        each = "row" if event.loop.rows else "item"
        yield "repeated", f"for each {each} of the {event.loop.kind} at {at(event.loop.site)}"
    if isinstance(action, NotQuery) and action.origin:
        yield "unknown since", f"{at(action.origin.site)}: {action.origin.reason}"
    if isinstance(action, QueryAction):
        if at(action.query.origin) != at(line):
            yield "begins at", at(action.query.origin)
        yield from ((label, text) for label, text in _state(evidence, action.query) if text)


def _state(evidence: Evidence, query: Query) -> Iterator[tuple[str, str]]:
    if parent := query.parent:
        yield "relation", f"`{evidence.schema[parent.model].name}.{parent.relation}`"
    yield "filters", " and ".join(map(_condition, query.filters))
    yield "on some paths", ", ".join(map(_condition, query.optional))
    yield "joins", ", ".join(evidence.schema[join.model].name for join in query.joined)
    if query.order is None:
        default = ", ".join(evidence.schema[query.model].ordering)
        yield "order", default and f"{default} (the model's)"
    else:
        keys = ("-" * key.descending + (key.column or "an expression") for key in query.order)
        yield "order", ", ".join(keys).replace("?", "unknown")
    for label, bound in (("limit", query.limit), ("offset", query.offset)):
        if bound:
            yield label, _operand(bound) + ", with no cap" * bool(bound.flags & UNCAPPED)
    yield "eager loads", ", ".join(load.relation for load in query.eager)
    doubts = {
        "its rows are in memory already": query.loaded,
        "a caller may have loaded its rows": query.maybe_loaded,
        "it is taken for a query by its name alone": query.guessed,
        "code out of sight has worked on it": query.opaque,
    }
    yield "note", "; ".join(text for text, holds in doubts.items() if holds)
    if size := measure(evidence, query):
        yield "size", size.reason


def _condition(condition: Condition) -> str:
    if condition.op == "not":
        return f"not ({' and '.join(map(_condition, condition.parts))})"
    if condition.parts:
        return f"({f' {condition.op} '.join(map(_condition, condition.parts))})"
    if condition.op == "other" or condition.operand is None:
        return f"a test of {condition.column or 'something unknown'}"
    if condition.op == "null":
        return f"{condition.column} is {'not ' * (condition.operand.constant is False)}null"
    return f"{condition.column} {condition.op} {_operand(condition.operand)}"


def _operand(operand: Operand) -> str:
    return (
        repr(operand.constant) if operand.is_constant else _SOURCES.get(operand.source, "a value")
    )
