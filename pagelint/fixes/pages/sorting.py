"""Where a page's query can be given an order that reaches every page, and nothing else."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.fixes.counts import escapes
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.flow.values.query import Query
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# Methods that give a query in the same order.
_KEEPING = {"all", "none", "filter", "exclude", "where", "filter_by", "join", "outerjoin"}
_KEEPING |= {"select_related", "prefetch_related", "only", "defer", "options", "annotate"}
_PROJECTING = {"values", "values_list", "with_entities", "with_only_columns"}
_GROUPING = {"distinct", "annotate", "group_by"}
_COMBINING = {"union", "union_all", "intersection", "difference"}


def place_for_order(
    evidence: Evidence, last: NodeRef, query: Query, chain: tuple[Span, ...]
) -> NodeRef:
    """`last` is what last changes an unordered query, on one of the ways to the page."""
    place = _place(last, query, chain)
    check_not_regrouped(evidence, place, query)
    return place


def _place(last: NodeRef, query: Query, chain: tuple[Span, ...]) -> NodeRef:
    statement = last.statement
    targets: tuple[facts.Node, ...] = getattr(statement.node, "targets", ())
    if not last.functions or len(targets) != 1 or not isinstance(targets[0], facts.Name):
        return last
    if [last, *escapes.following(last)][-1].node is not variables.assigned(statement).node:
        return last  # the variable holds what a call made of the query
    name = targets[0].id
    reads, binders = variables.mentions(last, name)
    later = [read for read in reads if read.node.start > statement.node.end]
    paging = [read for read in later if any(site.holds(read.site) for site in chain)]
    is_on_every_way = all(
        any(statement.node in (outer.block or ()) for outer in read.upwards())
        for read in paging or later
    )
    if is_on_every_way and len(later) == 1:
        return last
    if len(paging) == 1 and all(_keeps_order(one, name, query) for one in binders):
        return paging[0]
    # An order would stay in the other uses' counts, unless the ORM drops it there.
    require(
        dialect_of(query.orm).pages.count_drops_order
        and (is_on_every_way or _begins_anew(statement, name))
    )
    return last


def _begins_anew(statement: NodeRef, name: str) -> bool:
    """Whether the statement begins a query of its own, and so has no twin in another branch."""
    value = variables.assigned(statement)
    first = list(value.links())[-1]
    return path_of(first.node) != name


def _keeps_order(bound: NodeRef, name: str, query: Query) -> bool:
    """Whether the assignment gives the variable this query, or none, and no other order."""
    try:
        ref = variables.assigned(bound)
    except Unfixable:
        return False
    if last_name(ref.node) == "none":
        return True
    is_first = ref.site.holds(query.origin)
    while (call := ref.method_call) and ref.site != query.origin:
        if call[1] not in _KEEPING and not (is_first and ref.text.endswith(".order_by()")):
            return False
        ref = call[0]
    return ref.site == query.origin or path_of(ref.node) == name


def check_not_regrouped(evidence: Evidence, ordered: NodeRef, query: Query) -> None:
    """A sort key becomes part of what another use of the query groups, or takes as distinct."""
    if query.group or query.shape != "rows":
        return
    for use in escapes.holders(evidence, [ordered], query.model, _KEEPING):
        after = set(escapes.methods_after(use))
        require(not (after & _PROJECTING and after & _GROUPING))
        require(query.order or not after & _COMBINING)
