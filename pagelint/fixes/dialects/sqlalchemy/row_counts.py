"""Puts a correlated count on the query that yields the rows."""

from __future__ import annotations

import re

from pagelint.fixes import references
from pagelint.fixes.counts import ahead, listing, readers, staleness
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.feeds import Feeds, place_of
from pagelint.fixes.counts.moving import Move
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.dialects.sqlalchemy import subqueries
from pagelint.fixes.dialects.sqlalchemy.subqueries import call
from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.reads import Count
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable

# Code that goes over a mapper's properties would show a new one too.
_LISTING_PROPERTIES = ("column_attrs", "iterate_properties", "SQLAlchemyAutoSchema")


def select_count(draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
    require(not feeds.views and reader.row and not reader.in_helper)
    require(all(not query.group and query.style != "collection" for query in feeds.queries))
    if ahead.is_local(case, reader, feeds):
        _as_column(draft, case, reader, feeds)
    else:
        _as_property(draft, case, reader, feeds)


def _as_column(draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
    loop = readers.loop_around(case, reader.ref)
    assert isinstance(loop.node, facts.For | facts.Clause)
    # An outer loop may be given a variable for the same relation in this very round.
    loops = [one for one in reader.ref.upwards() if isinstance(one.node, facts.For)]
    loops += [one for one in reader.ref.upwards() for _ in getattr(one.node, "clauses", ())]
    wanted = f"{reader.row}_" * (len(loops) > 1) + listing.count_name(case)
    target, name = loop.child(loop.node.target), draft.fresh(reader.ref, wanted)
    last = target.node.items[-1] if isinstance(target.node, facts.Display) else target.node
    width = len(target.node.items) if isinstance(target.node, facts.Display) else 1
    for query in feeds.queries:
        require(query.columns[:1] == (feeds.model,) or query.shape == "rows")
        require((len(query.columns) or 1) == width)
    draft.edit(Span(target.site.path, last.end, last.end), f", {name}")
    reader.put(draft, name)
    for anchor in feeds.anchors:
        lines = subqueries.moved(Move(case, draft, reader, anchor), feeds.model)
        draft.append(anchor, call(".add_columns", lines))
    for ref in feeds.tracer.passed:
        node, method = ref.node, ref.method_call
        if isinstance(node, facts.Call) and method and method[1] in ("scalars", "exec"):
            if node.args:
                called = Span(ref.site.path, node.func.end - len(method[1]), node.func.end)
                draft.edit(called, "execute")
            else:
                draft.remove_call(ref)


def _as_property(draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
    """A deferred property counts for itself on any row that another query has loaded."""
    evidence = case.evidence
    require(all(query.shape == "rows" for query in feeds.queries))
    staleness.check_never_written(case)
    require(not any(references.occurrences(evidence, word) for word in _LISTING_PROPERTIES))
    classes = [evidence.index.find_class(key) for key in (feeds.model, case.query.model)]
    parent, child = classes
    if parent is None or child is None or parent.outer is not child.outer:
        raise Unfixable
    require(parent.outer is parent.module and "sqlmodel" not in parent.module.packages)
    body = parent.module.body
    later = max(parent.node, child.node, key=lambda node: node.start)
    require(later in body)
    name = listing.attribute_name(case, reader, feeds)
    require(not re.search(rf"\b{parent.name}\.{name}\b", place_of(evidence, parent).source))
    at = _end_of(place_of(evidence, parent).source, later, body)
    # The names are looked up as if from a statement at that place.
    source = place_of(evidence, parent).source
    place = NodeRef(parent.module, source, facts.Other(at, at, ()), None)
    lines = subqueries.moved(Move(case, draft, reader, place), feeds.model)
    kind = draft.library(place, "column_property", "sqlalchemy.orm")
    code = call(f"{parent.name}.{name} = {kind}", [*lines[:-1], f"{lines[-1]},", "deferred=True,"])
    draft.edit(Span(parent.path, at, at), f"\n\n\n{code}")
    reader.read(draft, name)
    for anchor in feeds.anchors:
        require(anchor.functions or anchor.module is not parent.module)
        undefer = draft.library(anchor, "undefer", "sqlalchemy.orm")
        draft.append(anchor, f".options({undefer}({draft.project(anchor, feeds.model)}.{name}))")


def _end_of(source: str, cls: facts.Class, body: tuple[facts.Node, ...]) -> int:
    """The end of a top-level class's last line."""
    following = body[body.index(cls) + 1 :]
    limit = nodes.line_start(source, nodes.start_of(following[0])) if following else len(source)
    lines = list(re.finditer(r"^[^#\n].*", source[cls.start : limit], re.MULTILINE))
    last = next(line for line in reversed(lines) if line[0].strip())
    require(last[0][0] in " \t")
    return cls.start + last.end()
