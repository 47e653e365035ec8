"""Takes the order out of a count."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.safety import DETACHED, GIVEN, AllowList, Safety
from pagelint.fixes.steps import KINDS, is_plain_order
from pagelint.flow.events.reads import Count
from pagelint.judge import per_row
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence, Occurrence

_SORT_CALLS = {"asc", "desc", "nulls_first", "nulls_last", "nullsfirst", "nullslast", "F", "text"}
_SORT_CALLS |= {"Lower", "Upper", "lower", "upper", "random", "col"}
_COUNTING = {"count", "acount", "scalar", "scalars", "execute", "exec", "one", "first", "fetch_val"}
_PLAIN_COUNT = {"select", "query", "select_from", "scalar", "count", "execute", "exec", "label"}
_CHAINING = (facts.Call, facts.Attribute, facts.Keyword, facts.Compare, facts.Binary)


_ACTING = (facts.Walrus, facts.Await, facts.Subscript)
_LIMITING = re.compile(r"""["'].*\s(limit|offset|fetch)\s""", re.IGNORECASE)
_EVALUATED = "the arguments of `order_by` would no longer be evaluated"
_CLEARING = AllowList(
    safe="filter order eager columns join condition operand annotate related_order limit"
    " distinct_on",
    unsafe="distinct group combine expression unseen variants untyped unproved foreign hook",
    touches="count order_by __getitem__",
)
_DROPPING = AllowList(
    safe="filter order eager columns join condition operand",
    unsafe="annotate related_order distinct group expression unseen variants unproved foreign",
    touches="count acount order_by",
)


def clear(dialect: CountDialect, case: Case[Count]) -> Advice:
    evidence, subject = case.evidence, case.action.subject or case.event.site
    message = "Clear the order for the count"
    when = ", before the limit is applied" if case.query.sliced else ""
    advice = f"Add `{dialect.no_order}` to {evidence.quote(subject)} for the count alone{when}"
    if case.action.order == "needed":
        advice += ", and check the result: this order changes the number"
    if case.is_of_new_row:
        return Advice(f"{advice}, once the row is in a session", None)
    everyone = case.everyone
    try:
        place = _before_limit(dialect, nodes.find(evidence.index, subject), everyone)
        level = _safety(case, place)
        fix = case.draft(level, message, lambda draft: _clear_at(dialect, draft, place))
    except Unfixable:
        fix = None
    return Advice(advice, fix or _apart(dialect, case, message))


def _apart(dialect: CountDialect, case: Case[Count], message: str) -> Fix:
    """The limit is set elsewhere, on a query that other code uses too."""
    evidence, reason = case.evidence, "other code takes rows from the same query"

    def build(draft: Draft) -> None:
        limited, subject = draft.at(case.query.site), draft.at(case.action.subject)
        require(not case.assess(_CLEARING, None).is_refuted and case.action.order == "sent")
        require(len({seen.action.query.site for seen in case.everyone}) == 1)
        require(case.event.site.holds(subject.site) and variables.means_the_same(limited, subject))
        require(isinstance(subject.node, facts.Name))
        apart = Draft(evidence)
        _clear_at(dialect, apart, _before_limit(dialect, limited, case.group))
        draft.replace(subject, apart.preview(limited.site).replace("\n", f"\n{subject.indent}"))

    return case.draft(Safety("shown", reason), message, build) or Fix(
        "shown", message, reason=reason
    )


def _own_links(ref: NodeRef) -> Iterator[NodeRef]:
    """The links of a chain, on through variables that serve nothing else."""
    *links, first = ref.links()
    yield from (*links, first)
    if (value := variables.sole_value(first)) is not None:
        yield from _own_links(value)


def _before_limit(
    dialect: CountDialect, subject: NodeRef, everyone: list[Occurrence[Count]]
) -> NodeRef:
    """The last place in the count's own chain at which the query has no limit yet."""
    place = subject
    limits: list[Span] = []
    for link in _own_links(subject):
        call, node = link.method_call, link.node
        if isinstance(node, facts.Subscript) and isinstance(node.index, facts.Slice):
            place, limits = link.child(node.value), [*limits, link.site]
        elif call and call[1] in dialect.limiting:
            place, limits = call[0], [*limits, link.site]
    for seen in everyone:
        query = seen.action.query
        # A select() takes its clauses in any order.
        if query.style == "select" or _is_select(subject):
            return subject
        for bound in filter(None, (query.limit, query.offset)):
            require(any(site.holds(bound.site or site) for site in limits))
        # An order that is set after the limit would stay.
        order = query.order_site
        require(not (limits and order and subject.site.holds(order)) or place.site.holds(order))
    return place


def _is_select(subject: NodeRef) -> bool:
    """Whether the chain begins as `select(...)`, in this very function."""
    pending, seen = [subject], {subject.node}
    for ref in pending:
        *_, first = links = list(ref.links())
        if len(links) > 1 and isinstance(links[-2].node, facts.Call):
            if last_name(first.node) != "select":
                return False
            continue
        if not isinstance(first.node, facts.Name) or not first.functions:
            return False
        binders = variables.reaching(first, first.node.id)
        values = [variables.assigned(b) for b in binders if isinstance(b.node, facts.Assign)]
        earlier = [value for value in values if value.node.end <= first.node.start]
        if not binders or len(earlier) < len(binders):
            return False
        # Each once: in a row of `if`s, every assignment reaches all those after it.
        pending += [value for value in earlier if value.node not in seen]
        seen.update(value.node for value in earlier)
    return True


def _clear_at(dialect: CountDialect, draft: Draft, place: NodeRef) -> None:
    call = place.method_call
    if call and call[1] == "order_by" and _has_plain_arguments(place) and "#" not in place.text:
        start = place.text.rindex("order_by", 0, _arguments_start(place)) + len("order_by")
        site = Span(place.site.path, place.node.start + start, place.node.end)
        draft.edit(site, dialect.no_order.removeprefix(".order_by"))
    else:
        draft.append(place, dialect.no_order)


def _arguments_start(call: NodeRef) -> int:
    assert isinstance(call.node, facts.Call)
    return call.node.func.end - call.node.start


def _has_plain_arguments(call: NodeRef) -> bool:
    """Whether nothing is lost if they are no longer evaluated."""
    assert isinstance(call.node, facts.Call)
    return all(
        last_name(node) in _SORT_CALLS if isinstance(node, facts.Call) else True
        for node in walk(call.node.args)
    ) and not any(isinstance(node, _ACTING) for node in walk(call.node.args))


def _safety(case: Case[Count], place: NodeRef) -> Safety:
    evidence, counts = case.evidence, [seen.action for seen in case.everyone]
    queries = [count.query for count in counts]
    subject = nodes.find(evidence.index, case.action.subject)
    picks = any(query.sliced or query.distinct == "on" for query in queries)
    is_shared = not _serves_count_alone(case, picks) or (picks and any(c.mixed for c in counts))
    # An order by related rows joins them in, and an order that can't be read may be one.
    kept = (query for query in queries if query.sliced or query.distinct or query.group)
    is_related = not all(is_plain_order(evidence, query) for query in kept)
    # A `Query` refuses a new order once it has a limit, even one that flow could not read.
    lineage = Lineage(evidence, place, queries)
    earlier = [step.node for step in lineage.steps]
    is_limited = any(
        type(n) is facts.Subscript or KINDS.get(last_name(n)) == "limit" for n in earlier
    )
    is_limited |= lineage.is_given and case.orm != "peewee" and _helper_limits(evidence, place)
    is_select = all(query.style == "select" for query in queries) or _is_select(subject)
    is_needed = any(count.order == "needed" for count in counts)
    # SQL text can go on after the order.
    said = (evidence.text(query.order_site) for query in queries if query.order_site)
    is_needed |= any(_LIMITING.search(text.rpartition("order_by")[2]) for text in said)
    return (
        case.assess(_CLEARING, subject)
        .refuted(case.may_be_detached(subject) and DETACHED)
        .refuted(is_needed and "the order changes the number")
        .refuted(is_shared and "other code takes rows from the same query")
        .refuted(is_limited and not is_select and "the query may have a limit already")
        .at_most("shown", lineage.is_given and not (is_select or case.orm == "peewee") and GIVEN)
        .refuted(is_related and "the order may join related rows in, which changes the number")
    )


def _helper_limits(evidence: Evidence, place: NodeRef) -> bool:
    """Whether a function that the query comes from sets a limit, on any of its branches."""
    first = list(place.links())[-1]
    calls = (*place.links(), *variables.value_of(first).links())
    names = {last_name(one.node) for one in calls if isinstance(one.node, facts.Call)}
    helpers = (one.node for name in sorted(names) for one in references.definitions(evidence, name))
    return any(
        isinstance(node, facts.Slice)
        or (isinstance(node, facts.Call) and KINDS.get(last_name(node)) == "limit")
        for node in walk(list(helpers), bodies=True)
    )


def _serves_count_alone(case: Case[Count], picks: bool) -> bool:
    """A subquery may have other uses; if its order `picks` rows, a filter on it is one."""
    subject = nodes.find(case.evidence.index, case.action.subject)
    wrapper = subject.parent.parent if subject.parent else None
    call = wrapper and wrapper.method_call
    if not wrapper or not call or call[1] not in ("subquery", "alias", "cte"):
        # A paginator counts the very query that it takes its page from.
        count = nodes.find(case.evidence.index, case.event.site)
        return last_name(count.node) in _COUNTING and count.site.holds(subject.site)
    users = [wrapper]
    holder = wrapper.statement.node
    if isinstance(holder, facts.Assign) and holder.value is wrapper.node:
        variables.assigned(wrapper.statement)
        users = variables.mentions(wrapper, last_name(holder.targets[0]))[0]
    for user in users:
        whole = user
        while whole.parent and isinstance(whole.parent.node, _CHAINING):
            whole = whole.parent
        outside = [n for n in walk([whole.node]) if not user.site.holds(user.module.site(n))]
        calls = [node for node in outside if isinstance(node, facts.Call)]
        counts = [node for node in calls if last_name(node) == "count"]
        is_plain = all(last_name(n) in _PLAIN_COUNT for n in calls) and not any(
            isinstance(argument, facts.Attribute) for node in counts for argument in node.args
        )
        if not counts or (picks and not (is_plain and case.event.site.holds(user.site))):
            return False
    return True


def order_in_own_expression(evidence: Evidence, seen: Occurrence[Count]) -> NodeRef | None:
    """The `order_by(...)` of `....order_by(...)....count()`."""
    try:
        count = nodes.find(evidence.index, seen.event.site)
    except Unfixable:
        return None
    if last_name(count.node) not in ("count", "acount"):
        return None
    found = (link for link in count.links() if link.site == seen.action.query.order_site)
    return next((link for link in found if link.method_call), None)


def drop(dialect: CountDialect, case: Case[Count]) -> Advice:
    order = order_in_own_expression(case.evidence, case.group[0])
    if order is None or not order.method_call or not isinstance(order.node, facts.Call):
        return Advice("Remove the order", None)
    is_kept = any(seen.action.order != "dropped" for seen in case.everyone)
    is_constant = all(type(node) is not facts.Name for node in order.node.args)
    level = (
        case.assess(_DROPPING, nodes.find(case.evidence.index, case.action.subject))
        .refuted(is_kept and "another caller's count keeps the order")
        .refuted(not _has_plain_arguments(order) and _EVALUATED)
        .refuted(_may_be_wrong(case, order) and "`order_by` also rejects a key that is wrong")
        .at_most("unsafe", not is_constant and _EVALUATED)
    )
    rest = Span(order.site.path, order.node.func.end - len(order.method_call[1]), order.node.end)

    def build(draft: Draft) -> None:
        if _may_be_in_memory(dialect, case, order):
            draft.edit(rest, dialect.no_order.lstrip("."))
        else:
            draft.remove_call(order)

    message = "Remove the order"
    fix = case.draft(level, message, build)
    return Advice(f"Remove {case.evidence.quote(rest)}", fix)


def _may_be_wrong(case: Case[Count], order: NodeRef) -> bool:
    schema, query = case.evidence.schema, case.query
    computed = {"", "?", "pk", *(one.name for one in query.annotations)}
    for key in query.order or ():
        passed = schema.follow(query.model, key.column)
        owner, name = schema[passed[-1].target if passed else query.model], key.column.split(".")
        rest = name[len(passed) :]
        is_known = not rest or rest[0] in computed or owner.find_field(rest[0])
        if owner.complete and owner.fields and not is_known and ":" not in key.column:
            return True
    return _is_chosen_elsewhere(order)


def _is_chosen_elsewhere(order: NodeRef) -> bool:
    """Whether a key comes from a variable of the function that is not simply given a constant."""
    assert isinstance(order.node, facts.Call)
    parts = (part for one in order.node.args for part in variables.below(order.child(one)))
    return any(
        isinstance(part.node, facts.Name)
        and part.node.id != "cls"
        and part.functions
        and variables.reaching(part, part.node.id)
        and not isinstance(variables.value_of(part).node, facts.Constant)
        for part in parts
    )


def _may_be_in_memory(dialect: CountDialect, case: Case[Count], order: NodeRef) -> bool:
    """Whether, without this call, the count could be answered from rows loaded earlier."""
    count, query = nodes.find(case.evidence.index, case.event.site), case.query
    others = [link.method_call for link in count.links() if link.site != order.site]
    if any(call and call[1] in dialect.deriving and call[1] != "all" for call in others):
        return False
    if query.parent is not None:
        return query.maybe_loaded or per_row.is_ever_preloaded(case.evidence, query.parent)
    assert order.method_call
    receiver = order.method_call[0]
    return not receiver.site.holds(query.origin) and variables.sole_value(receiver) is None
