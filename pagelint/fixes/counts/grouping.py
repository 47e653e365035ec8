"""Fixes for aggregates over joins: subqueries in place of a grouping, and distinct counts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pagelint.fixes import steps
from pagelint.fixes.counts import escapes, fates
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.pages.snippet import Snippet
from pagelint.fixes.safety import AllowList, Safety, in_sight
from pagelint.fixes.steps import KINDS
from pagelint.flow.database import joins
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Annotation, Join, Query
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, External, last_name
from pagelint.source import facts
from pagelint.source.walk import children, walk
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect

_SELECTING = ("annotate", "select", "query")
# The methods whose lookups add joins.
_JOINING = ("filter", "order_by", "values", "values_list")
_COMBINING = ("Q", "F", "and_", "or_", "not_", "asc", "desc")
_UNGROUPING = AllowList(
    unsafe="filter order related_order eager annotate join group limit condition operand"
    " expression variants foreign",
    touches="annotate",
    never_safe="without the grouping, rows that tie may come in another order",
)
# Without the grouping, any other column that a join brings in would repeat the rows.
ISOLATING = replace(_UNGROUPING, unsafe=f"{_UNGROUPING.unsafe} distinct unseen")
# With no rows, these give what they give for the one row of nulls that an outer join makes.
_NULL_BLIND = ("count", "sum", "min", "max", "avg")
_AROUND_GROUPS = {"filter", "where", "order_by", "limit", "offset", "slice", "paginate", "options"}
_AROUND_GROUPS |= {"group_by", "all", "dicts", "tuples", "namedtuples", "objects", "switch"}
_DEDUPLICATING = AllowList(
    unsafe="filter order eager join condition operand variants foreign",
    touches="count distinct",
    never_safe="it changes the result",
)


def count_distinct(dialect: CountDialect, case: Case[Count]) -> Advice:
    message = "Count each row once"
    advice = "Test the relation with EXISTS in place of the join, or count distinct rows"
    try:
        count = nodes.find(case.evidence.index, case.event.site)
        require(dialect.counts_distinct and last_name(count.node) in ("count", "acount"))
        require(count.method_call and not getattr(count.node, "args", ()))
        rows = nodes.find(case.evidence.index, case.action.subject)
    except Unfixable:
        return Advice(advice, None)
    safety = case.assess(_DEDUPLICATING, rows)
    # With an order, DISTINCT would take the sort columns in.
    trailer = dialect.no_order * bool(case.query.order) + ".distinct()"
    # PostgreSQL can't compare `json` values.
    columns = case.evidence.schema[case.query.model].fields.values()
    if case.orm != "django" and any(one.type_name == "json" for one in columns):
        return Advice(advice, None)
    if case.query.sliced or safety.is_refuted or len(case.everyone) > len(case.group):
        return Advice(advice, None)
    return Advice(advice, case.draft(safety, message, lambda d: d.append(rows, trailer)))


def ungroup(dialect: CountDialect, case: Case[Any], found: list[Annotation]) -> Advice:
    evidence, message = case.evidence, "Compute the aggregates for the page's rows alone"
    advice = (
        f"Compute {evidence.quote(case.site)} as {dialect.subquery_name} for the rows of the page; "
        "to sort by it, keep a counter cache"
    )
    queries = [seen.action.query for seen in case.group]
    safety = _UNGROUPING.assess(evidence, queries)
    is_refused = safety.is_refuted
    is_reordered = any(brings_back_order(case, query) for query in queries)
    safety = safety.at_most("shown", is_reordered and "the model's default order would apply again")
    for query in queries:
        # Grouping also merges the rows that any other join repeats.
        read = {table for one in found for table in one.tables}
        many = [one.join for one in joins.to_many(evidence.schema, query) if not one.pinned]
        is_merged = any(not any(t.startswith(j.name) for t in read or [j.name]) for j in many)
        is_narrowed = any(
            condition.column.startswith((f"{join.name}:", f"{join.name}."))
            or condition.column == join.name
            for condition in steps.conditions_in(query.filters + query.optional)
            for join in many
        )
        others = [one for one in query.annotations if one.function and one not in found]
        if is_merged or is_narrowed or others or is_refused:
            return Advice(advice, None)
    safety = safety.within(grouping_in_sight(case, found[0]))

    def build(draft: Draft) -> None:
        dialect.as_subqueries(draft, case, found)
        if is_reordered and isinstance(draft, Snippet):
            draft.notes.append("`Meta.ordering` now applies, which the grouping left out.")

    return Advice(advice, case.draft(safety, message, build))


def grouping_in_sight(case: Case[Any], aggregate: Annotation) -> Safety:
    """Code before or after the aggregate may rest on its join, so all of it must be in sight."""
    evidence, ref = case.evidence, nodes.at(case.evidence.index, aggregate.site)
    calls = (one for one in (ref.upwards() if ref else ()) if one is not ref)
    call = next((one for one in calls if last_name(one.node) in _SELECTING), None)
    if call is None:
        return Safety()
    whole = [call, *values.following(call)]
    is_paged = any(KINDS.get(last_name(one.node)) == "limit" for one in whole)
    lost = "" if is_paged else fates.loss(evidence, [call], case.query.model)
    lost = lost or fates.handed_out(evidence, call, case.group)
    queries = [seen.action.query for seen in case.group]
    made = Lineage(evidence, call, queries).steps
    later = escapes.later_calls(evidence, call, case.query.model)
    unread = (one for step in (*made, *later) for one in _unread(case, step))
    doubt = next((f"{evidence.quote(one.site)} may rest on the join" for one in unread), "")
    return in_sight(evidence, call, queries).at_most("shown", lost or doubt)


def _unread(case: Case[Any], step: NodeRef) -> Iterator[NodeRef]:
    """The arguments of a step that don't spell out which tables they take in."""
    node, kind = step.node, KINDS.get(last_name(step.node))
    if not isinstance(node, facts.Call) or kind not in ("filter", "order", "columns", "annotate"):
        return
    yield from (step.child(one) for one in node.keywords if one.name is None)
    named = [one.value for one in node.keywords if kind == "annotate"]
    pending = [step.child(one) for one in (*node.args, *named)]
    for given in pending:
        ref = variables.value_of(given)
        inner = ref.node
        if isinstance(inner, facts.Binary | facts.Unary):
            pending += map(ref.child, children(inner))
        elif isinstance(inner, facts.Call) and last_name(inner) in _COMBINING:
            pending += map(ref.child, inner.args)
            yield from (ref.child(one) for one in inner.keywords if one.name is None)
        elif isinstance(inner, facts.Constant):
            path = str(inner.value).replace("__", ".")
            passed = case.evidence.schema.follow(case.query.model, path)
            yield from [ref] * (kind == "annotate" and any(one.many for one in passed))
        elif not isinstance(inner, facts.Compare):
            first = list(ref.links())[-1]
            found = case.evidence.index.resolve(ref.module, first.node)
            if binders := variables.reaching(first, first.text) if first.functions else []:
                yield from [ref] * any(type(one.node) is not facts.Import for one in binders)
            elif not isinstance(found, ClassInfo | External):
                yield ref


def correlation(case: Case[Any], annotation: Annotation) -> str:
    """For shown code: the condition that ties an aggregate's table to the query's own.

    It is "" unless that says all that the query says about the table.
    """
    schema, query = case.evidence.schema, case.query
    join = next((one for one in query.joined if (one.name,) == annotation.tables), None)
    conditions = steps.conditions_in(query.filters + query.optional)
    by_row = not {query.model, *schema[query.model].primary_key}.isdisjoint(query.group)
    try:
        require(join and join.known and not join.held and by_row)
        assert join is not None
        require(not any(one.column.startswith(f"{join.name}:") for one in conditions))
        key, own = _linked(join, schema[query.model])
        # A table has its columns elsewhere, and a join that goes on from it may leave rows out.
        require(all(case.evidence.index.find_class(one) for one in (join.model, query.model)))
        for other in (one for one in query.joined if one is not join):
            _linked(other, schema[query.model])
    except Unfixable:
        return ""
    return f"{schema[join.model].name}.{key} == {schema[query.model].name}.{own}"


def brings_back_order(case: Case[Any], query: Query) -> bool:
    """Django leaves `Meta.ordering` out of a grouped query, and not out of one with subqueries."""
    is_ordered = case.evidence.schema[query.model].ordering
    return query.orm == "django" and query.order is None and bool(is_ordered)


def check_not_merging(case: Case[Any], annotate: NodeRef) -> None:
    """A grouping also merges the rows that a lookup along a to-many relation repeats."""
    schema, model = case.evidence.schema, case.query.model
    later = escapes.later_calls(case.evidence, annotate, model)
    for call in (*annotate.links(), *later):
        if not isinstance(call.node, facts.Call) or last_name(call.node) not in _JOINING:
            continue
        names = {*escapes.methods_after(call), *(last_name(link.node) for link in call.links())}
        if "distinct" in names and last_name(call.node) == "filter":
            continue
        if last_name(call.node) == "filter":
            require(_are_written_out(call.node.args) and all(k.name for k in call.node.keywords))
        for node in walk([*call.node.args, *call.node.keywords]):
            is_named = last_name(call.node) != "filter" and isinstance(node, facts.Constant)
            lookup = getattr(node, "value" if is_named else "name", "")
            if is_named or isinstance(node, facts.Keyword):
                path = str(lookup).lstrip("-").replace("__", ".")
                require(not any(relation.many for relation in schema.follow(model, path)))


def _are_written_out(conditions: Iterable[facts.Node]) -> bool:
    """Whether all their lookups are in sight. One that is built elsewhere may join any table."""
    return all(
        _are_written_out(children(one))
        if isinstance(one, facts.Binary | facts.Unary)
        else isinstance(one, facts.Call) and last_name(one) in ("Q", "Exists")
        for one in conditions
    )


def is_indexed(model: Model, name: str) -> bool:
    """Whether an index finds the rows that have one value of the field."""
    field = model.fields.get(name)
    leads = any(index.fields[:1] == (name,) and not index.partial for index in model.indexes)
    is_later_key = field is not None and field.primary and model.primary_key[0] != name
    return leads or (field is not None and field.indexed and not is_later_key)


def move_join_inside(
    draft: Draft,
    case: Case[Any],
    found: list[Annotation],
    subquery: Callable[[NodeRef, str, str, str], str],
) -> None:
    """For `select(Parent, count(Child.id)).outerjoin(Child).group_by(Parent.id)` in one chain.

    `subquery` is given the aggregate, the two models' names and the condition that joins them.
    """
    schema, query = case.evidence.schema, case.query
    require(len(query.joined) == 1 and all(one.tables for one in found))
    join, parent = query.joined[0], schema[query.model]
    require(join.outer and join.known and not join.held and join.model != parent.key)
    key, own = _linked(join, parent)
    require(is_indexed(schema[join.model], key))
    aggregates = [draft.at(one.site) for one in found]
    # A parent with no rows has one of nulls in the join, which an expression could turn to account.
    require(all(one.function in _NULL_BLIND for one in found))
    for ref in aggregates:
        require(
            last_name(ref.holder) in ("select", "query", "label", "alias", "coalesce", "COALESCE")
        )
        given = walk(getattr(ref.node, "args", ()))
        require(all(last_name(one) == "distinct" for one in given if isinstance(one, facts.Call)))
    joined = draft.at(join.site)
    chain = [joined]
    while (outer := chain[0].parent and chain[0].parent.parent) and outer.method_call:
        require(outer.method_call[0].node is chain[0].node)
        chain.insert(0, outer)
    groups = [link for link in chain if last_name(link.node) == "group_by"]
    require(not {parent.key, *parent.primary_key}.isdisjoint(query.group))
    later_calls = list(escapes.later_calls(case.evidence, chain[0], parent.key))
    for link in (*chain[:-1], *later_calls):
        require(last_name(link.node) in (*_AROUND_GROUPS, "count", "first"))
    for link in {*chain[0].links(), *later_calls} - {joined}:
        if isinstance(link.node, facts.Call):
            _check_ungrouped(link, aggregates)
    for later in later_calls:
        added = (
            later.source[later.node.func.end : later.node.end]
            if isinstance(later.node, facts.Call)
            else ""
        )
        require(last_name(later.node) != "group_by" or later in chain)
        require(schema[join.model].name not in re.findall(r"\w+", added))
    require(len(groups) == 1 and all(joined.site.holds(one.site) for one in aggregates))
    assert isinstance(joined.node, facts.Call)
    require(
        not re.search(
            r"(?i)\b(full|right|cross)", joined.source[joined.node.func.end : joined.node.end]
        )
    )
    child = draft.project(joined, join.model)
    # Nothing else in the chain may need the joined table.
    said = chain[0].text.replace(joined.source[joined.node.func.end : joined.node.end], "")
    require(said.count(child) == sum(one.text.count(child) for one in aggregates))
    name = draft.project(joined, parent.key)
    for ref in aggregates:
        draft.replace(ref, subquery(ref, name, child, f"{child}.{key} == {name}.{own}"))
    draft.remove_call(joined)
    draft.remove_call(groups[0])


def _check_ungrouped(call: NodeRef, moved: list[NodeRef]) -> None:
    """No argument may rest on the grouping, as SQL text or any other aggregate can."""
    assert isinstance(call.node, facts.Call)
    for given in call.node.args:
        for ref in variables.below(call.child(given)):
            if any(one.site.holds(ref.site) or ref.site.holds(one.site) for one in moved):
                continue
            node = variables.value_of(ref).node
            said = {last_name(one) for one in walk([node])}
            is_sql = not said.isdisjoint(("func", "fn", "text", "SQL", "literal_column", "column"))
            require(not is_sql or _wraps(ref, moved))


def _wraps(ref: NodeRef, moved: list[NodeRef]) -> bool:
    """For the `func` of `func.coalesce(aggregate, 0)`."""
    return any(link.site.holds(one.site) for link in values.following(ref) for one in moved)


def _linked(join: Join, parent: Model) -> tuple[str, str]:
    """The joined table's column and the parent's, if the join only makes these two equal."""
    require(len(join.equal) == 1 and not join.narrowed)
    columns = dict(column.rsplit(":", 1) for column in join.equal[0])
    require(columns.keys() == {join.name, parent.key})
    return columns[join.name], columns[parent.key]
