"""The edits of the pagination rules. Where one can't be shown to be right, code is shown."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes.counts import staleness
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.pages import seeks, sorting
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.flow.events.pages import ListPage, Page
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Order, Query
from pagelint.judge.paging import orders, uses
from pagelint.judge.paging.seeks import Fault
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


def _require_plain(query: Query) -> PageDialect:
    """The ORM's spellings, if the query may be edited."""
    require(not (query.guessed or query.locked or query.raw or query.combined))
    dialect = dialect_of(query.orm).pages
    require(dialect.editable)
    return dialect


def _add_items(draft: Draft, ref: NodeRef, last: facts.Node, items: list[str]) -> None:
    """Add arguments to a call, or items to a list."""
    following = ref.source[last.end : ref.node.end].strip()
    require(following.count(")") <= 1)  # the last item is not in parentheses of its own
    draft.edit(Span(ref.site.path, last.end, last.end), "".join(f", {item}" for item in items))


# PGL203


def tie_breaker(evidence: Evidence, group: list[Occurrence[Page]]) -> Fix:
    schema = evidence.schema

    def build(draft: Draft) -> None:
        places = {seen.action.query.order_site or seen.action.subject: seen for seen in group}
        for seen in places.values():
            _break_ties(draft, seen.action, seen.event.chain)

    query = group[0].action.query
    order = orders.order_of(schema, query)
    added = orders.made_unique(schema, query, order)
    message = f"Sort by {orders.render(added)} too" if order else f"Sort by {orders.render(added)}"
    code = dialect_of(query.orm).pages.ordering(schema[query.model].name, order + added)
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


def _break_ties(draft: Draft, page: Page, chain: tuple[Span, ...]) -> None:
    schema, query, site = draft.evidence.schema, page.query, chain[-1]
    dialect, order = _require_plain(query), orders.order_of(schema, query)
    added = orders.made_unique(schema, query, order)
    require(added and all(key.column in schema[query.model].fields for key in added))
    # Another column would become part of what is grouped, or of what is distinct.
    require(query.shape == "rows" or query.group or not query.distinct)

    def keys(ref: NodeRef, wanted: tuple[Order, ...]) -> list[str]:
        return [dialect.sort_key(draft, ref, query, key) for key in wanted]

    if not query.order or query.order_site is None:
        require(not query.order and all(key.column for key in order))
        ref = draft.at(page.subject)
        if isinstance(ref.node, facts.Assign) and ref.node.value:
            require(last_name(ref.node.targets[0]) == "queryset")
            ref = ref.child(ref.node.value)
        require(isinstance(ref.node, facts.Call | facts.Attribute | facts.Name))
        require(_is_own(draft, ref, query))
        if dialect.adds_to_order:  # a later order would come second
            require(ref.functions == draft.at(site).functions and ref.functions)
            body = walk(ref.functions[0].body.get())
            require(all(last_name(node) != "order_by" for node in body))
        ref = sorting.place_for_order(draft.evidence, ref, query, chain)
        listed = ", ".join(keys(ref, order + added))
        if ref.text.endswith(".order_by()"):
            draft.edit(Span(ref.site.path, ref.node.end - 1, ref.node.end - 1), listed)
        else:
            draft.append(ref, f".order_by({listed})")
        return
    ref = draft.at(query.order_site)
    if isinstance(ref.node, facts.Assign) and last_name(ref.node.targets[0]) == "ordering":
        ref = ref.child(ref.node.value or ref.node)
    node = ref.node
    if isinstance(node, facts.Constant):
        draft.edit(ref.site, f"({', '.join([ref.text, *keys(ref, added)])})")
    elif isinstance(node, facts.Display) and node.items:
        _add_items(draft, ref, node.items[-1], keys(ref, added))
    else:
        require(isinstance(node, facts.Call) and last_name(node) == "order_by" and node.args)
        assert isinstance(node, facts.Call)
        written_out = all(isinstance(key, facts.Constant) for key in node.args)
        require(written_out or _is_own(draft, ref, query) or _names_model(draft, ref.site, query))
        sorting.check_not_regrouped(draft.evidence, ref, query)
        _add_items(draft, ref, node.args[-1], keys(ref, added))


def _names_model(draft: Draft, site: Span, query: Query) -> bool:
    name = draft.evidence.schema[query.model].name
    return name in re.findall(r"\w+", draft.evidence.text(site))


def _is_own(draft: Draft, ref: NodeRef, query: Query) -> bool:
    """Whether only this query comes by the spot, and not those of other callers or subclasses."""
    origin = uses.ref_at(draft.evidence, query.origin)
    if origin is None or (origin.module, origin.functions) != (ref.module, ref.functions):
        return False
    own = query.parent is not None or origin.text.startswith("cls.")
    return own or _names_model(draft, query.origin, query)


# PGL206


def correct_seek(evidence: Evidence, query: Query, fault: Fault) -> Fix:
    def build(draft: Draft) -> None:
        dialect, ref = _require_plain(query), draft.at(fault.site)
        if fault.kind == "tuples":
            require(isinstance(ref.node, facts.Compare))
            dialect.row_values(draft, ref)
            return
        require(fault.kind in ("scans", "loose"))
        given = fault.leading.operand.site if fault.leading.operand else None
        require(given is not None and fault.site.holds(given))
        value = draft.at(given)
        require(not any(isinstance(node, facts.Call | facts.Walrus) for node in walk([value.node])))
        whole = ref.text if isinstance(ref.node, facts.Call) else f"({ref.text})"
        draft.replace(ref, f"{dialect.bound(value, fault.leading.op)} & {whole}")

    message = "Compare row values" if fault.kind == "tuples" else "Add a bound on the first column"
    return attempt(evidence, "unsafe", message, build) or seeks.seek(evidence, query)


# PGL107


def sentinel(evidence: Evidence, seen: Occurrence[Any]) -> Fix:
    query: Query = seen.action.query
    site = query.limit.site if query.limit else None

    def build(draft: Draft) -> None:
        _require_plain(query)
        # Where the rows are used too, one more of them would show.
        require(isinstance(seen.action, Count) and query.offset is None and not query.shared)
        limit = draft.at(site)
        require(limit.parent and isinstance(limit.parent.node, facts.Slice | facts.Call))
        require(limit.functions == draft.at(seen.event.site).functions)
        target = getattr(limit.statement.node, "targets", (None,))[0]
        if isinstance(target, facts.Name) and not limit.statement.site.holds(seen.event.site):
            require(len(uses.reads_of(limit, target.id)) == 1)
        simple = isinstance(limit.node, facts.Constant)
        draft.replace(limit, f"{limit.text if simple else draft.receiver(limit)} + 1")

    text = evidence.text(site) if site and query.offset is None else "size"
    code = f"{text} + 1  # as the limit; use no more than {text} of the rows"
    message = "Allow one row more"
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


# PGL103


def count_before_paging(evidence: Evidence, seen: Occurrence[Any], site: Span) -> Fix:
    query: Query = seen.action.query

    def build(draft: Draft) -> None:
        dialect = _require_plain(query)
        require(isinstance(seen.action, Count) and site == seen.event.site)
        subject = draft.at(seen.action.subject)
        require(subject.functions == draft.at(site).functions)
        if dialect.unpaged:
            draft.append(subject, dialect.unpaged)
        else:
            _count_the_whole(draft, subject, seen)

    message = "Count before paging"
    code = dialect_of(query.orm).pages.whole_count(seeks.plan_for(evidence, query)[0])
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


def _unpaged(ref: NodeRef) -> NodeRef:
    """The expression without its slice, or its calls of `limit` and `offset`."""
    if isinstance(ref.node, facts.Subscript) and isinstance(ref.node.index, facts.Slice):
        return _unpaged(ref.child(ref.node.value))
    call = ref.method_call
    return _unpaged(call[0]) if call and call[1] in ("limit", "offset") else ref


def _count_the_whole(draft: Draft, subject: NodeRef, seen: Occurrence[Count]) -> None:
    """For ORMs whose limits can't be taken off: keep the query as it was before it got them."""
    query = seen.action.query
    first = next(
        (
            event.action
            for event in seen.trace.events
            if isinstance(event.action, Page) and event.action.query.origin == query.origin
        ),
        None,
    )
    require(first and not first.pager and first.query.filters == query.filters)
    assert first is not None
    whole = _unpaged(draft.at(first.query.site))
    require(whole.functions == subject.functions and whole.node.start <= subject.node.start)
    if subject.site.holds(whole.site):
        require(_unpaged(subject).node is whole.node)
        draft.replace(subject, whole.text)
        return
    around = [ref.node for ref in subject.upwards()]
    # The statement that runs on every way to the count.
    top = next(ref for ref in whole.upwards() if any(n in around for n in ref.block or ()))
    if top.node is not whole.statement.node:
        assigned = [n for n in walk([top.node]) if isinstance(n, facts.Assign)]
        earlier = [n for n in assigned if n.end <= whole.node.start]
        require(isinstance(whole.node, facts.Name))
        require(all(last_name(t) != whole.text for node in earlier for t in node.targets))
    name = draft.fresh(whole, "unpaged")
    require("\n" not in whole.text)
    draft.insert_before(top, f"{name} = {whole.text}")
    if not isinstance(whole.node, facts.Name):
        draft.replace(whole, name)
    draft.replace(subject, name)


# PGL204


def slice_in_database(evidence: Evidence, seen: Occurrence[ListPage], site: Span) -> Fix:
    page, query = seen.action, seen.action.query

    def build(draft: Draft) -> None:
        dialect, part = _require_plain(query), draft.at(site)
        node = part.node
        require(page.whole and site == seen.event.site and isinstance(node, facts.Subscript))
        assert isinstance(node, facts.Subscript) and isinstance(node.index, facts.Slice)
        ends = [part.text_of(end) if end else "" for end in (node.index.lower, node.index.upper)]
        load = part.child(node.value)
        name = load.text if isinstance(load.node, facts.Name) else None
        if name is not None:
            load = _only_assignment(draft, part, name)
        source, paged = dialect.paged_load(load, name, *ends)
        if name is not None and source is not load:
            draft.replace(load, source.text)
        draft.replace(part, paged)

    message = "Let the database take the page"
    code = dialect_of(query.orm).pages.page(seeks.plan_for(evidence, query)[0])
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


def _only_assignment(draft: Draft, use: NodeRef, name: str) -> NodeRef:
    """The value of a local name that is assigned once and used nowhere else."""
    require(use.functions)
    others = [
        node for node in uses.reads_of(use, name) if not use.site.holds(use.module.site(node))
    ]
    require(len(others) == 1 and others[0].start < use.node.start)
    statement = draft.at(use.module.site(others[0])).statement
    node = statement.node
    if not isinstance(node, facts.Assign) or node.targets != (others[0],) or not node.value:
        raise Unfixable
    require(node.annotation is None and statement.block == use.statement.block)
    # The rows are fetched later than they were.
    between = (one for one in use.statement.block or () if node.end <= one.start < use.node.start)
    require(not any(staleness.is_writing(inner) for inner in walk(between)))
    return statement.child(node.value)
