"""The small edits: a seek's bound (PGL206), a cap's spare row (PGL107), a total (PGL103)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes.counters import operands
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.pages import readings, windows
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.sets import count_the_paged
from pagelint.fixes.pages.snippet import Snippet, offer
from pagelint.fixes.pages.windows import unpaged
from pagelint.fixes.safety import AllowList, Safety, in_sight
from pagelint.fixes.steps import conditions_in
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Query
from pagelint.judge.paging import totals
from pagelint.judge.paging.pages import pages_beside
from pagelint.judge.paging.seeks import Fault
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import conditions, variables
from pagelint.syntax.nodes import NodeRef
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


_CORRECTS = "it may change the result"
_OF_THE_PAGE = "the number is also used in a way that may mean the page's own length"
_OF_NUMBERS = (("<",), ("<=",), (">",), (">=",))
_THE_REST = "with no limit, the number may be meant as that of the rows which are left"
_UNNAMED = "nothing in sight says that the number is meant as the total"
_PLAIN = "filter order eager columns annotate join limit unseen variants foreign hook related_order"
_AS_GIVEN = {"", "autofield", "bigautofield", "integerfield", "bigintegerfield", "floatfield"}
_AS_GIVEN |= {"charfield", "textfield", "datefield", "datetimefield", "booleanfield"}
_SEEK = AllowList(unsafe=f"{_PLAIN} distinct group", touches="filter where", never_safe=_CORRECTS)
_RECOUNT = AllowList(
    unsafe=f"{_PLAIN} distinct group combine", touches="count limit offset", never_safe=_CORRECTS
)


def _dialect(query: Query) -> PageDialect:
    dialect = dialect_of(query.orm).pages
    require(dialect.editable and not (query.guessed or query.combined))
    return dialect


# PGL206


def correct_seek(evidence: Evidence, query: Query, fault: Fault) -> Fix | None:
    def build(draft: Snippet) -> None:
        dialect, ref = _dialect(query), draft.at(fault.site)
        if fault.kind == "tuples":
            require(isinstance(ref.node, facts.Compare))
            # Peewee converts no value that it compares with a row.
            fields = map(evidence.schema[query.model].fields.get, fault.condition.column.split(","))
            require(query.orm != "peewee" or all(f and f.type_name in _AS_GIVEN for f in fields))
            dialect.row_values(draft, ref)
            return
        require(fault.kind in ("scans", "loose"))
        given = fault.leading.operand.site if fault.leading.operand else None
        require(given is not None and fault.site.holds(given))
        value = draft.at(given)
        require(not any(isinstance(node, facts.Call | facts.Walrus) for node in walk([value.node])))
        # The bound holds for the rows that tie only if they are compared with the same value.
        for part in conditions_in(fault.condition.parts):
            if part.op == "=" and part.column == fault.leading.column:
                tied = part.operand and part.operand.site
                require(tied and fault.site.holds(tied) and evidence.text(tied) == value.text)
        # Peewee reads `column == None` as a test for nulls, which the bound would drop.
        column = evidence.schema[query.model].fields.get(fault.leading.column)
        require(query.orm != "peewee" or (column and not column.null))
        whole = ref.text if isinstance(ref.node, facts.Call) else f"({ref.text})"
        draft.replace(ref, f"{dialect.bound(value, fault.leading.op)} & {whole}")

    message = "Compare row values" if fault.kind == "tuples" else "Add a bound on the first column"
    return offer(evidence, message, build, _SEEK.assess(evidence, [query]))


# PGL107


def sentinel(evidence: Evidence, seen: Occurrence[Any]) -> Fix | None:
    query: Query = seen.action.query
    site = query.limit.site if query.limit else None

    def build(draft: Snippet) -> None:
        _dialect(query)
        # Where the rows are used too, one more of them would show.
        require(isinstance(seen.action, Count) and query.offset is None and not query.shared)
        limit = draft.at(site)
        require(limit.parent and isinstance(limit.parent.node, facts.Slice | facts.Call))
        require(limit.functions == draft.at(seen.event.site).functions)
        target = getattr(limit.statement.node, "targets", (None,))[0]
        if isinstance(target, facts.Name) and not limit.statement.site.holds(seen.event.site):
            require(len(variables.mentions(limit, target.id)[0]) == 1)
        test = totals.comparison_past(evidence, seen, query.limit) if query.limit else None
        require(test)
        assert test is not None
        # A test on the way may be there for a cap of None, which takes no sum.
        guards = (one for one, _ in conditions.guards(draft.at(test)))
        tests = (one.text for one in guards if getattr(one.node, "ops", ()) not in _OF_NUMBERS)
        is_guarded = any(windows.words(text) & windows.words(limit.text) for text in tests)
        require(not is_guarded or operands.is_whole(evidence, limit))
        # Wherever else the number goes, it stays what it was.
        for use in readings.beside_the_test(draft.at(seen.event.site), limit, test):
            require(_is_steady(limit) and not draft.is_bound(use, "min"))
            draft.replace(use, f"min({use.text}, {limit.text})")
        simple = isinstance(limit.node, facts.Constant)
        draft.replace(limit, f"{limit.text if simple else draft.receiver(limit)} + 1")

    return offer(evidence, "Allow one row more", build, _RECOUNT.assess(evidence, [query]))


def _is_steady(ref: NodeRef) -> bool:
    """Whether it is a constant, or a name that has one value throughout its function."""
    first = path_of(ref.node).partition(".")[0]
    if not first:
        return isinstance(ref.node, facts.Constant)
    return all(bound.node.end <= ref.node.start for bound in variables.mentions(ref, first)[1])


# PGL103


def count_before_paging(evidence: Evidence, seen: Occurrence[Any], site: Span) -> Fix | None:
    query: Query = seen.action.query
    if not isinstance(seen.action, Count) and site == seen.event.site:
        taken = [p for p in pages_beside(evidence, seen) if p.action.query.origin == query.origin]
        return count_the_paged(evidence, seen, taken[0] if len(taken) == 1 else None)

    def build(draft: Snippet) -> Safety:
        dialect = _dialect(query)
        require(isinstance(seen.action, Count) and site == seen.event.site)
        subject = draft.at(seen.action.subject)
        require(subject.functions == draft.at(site).functions)
        if dialect.unpaged:
            draft.append(subject, dialect.unpaged)
        else:
            _count_the_whole(draft, subject, seen)
        # Other callers may count a query that is only capped, or mean the page's own length.
        others = [one for one in evidence.in_context(Count) if one.event.site == site]
        require(all(_bounds(one.action.query) in (_bounds(query), (None, None)) for one in others))
        require(not _is_capped_first(evidence, subject, query))
        start, size = (
            windows.words(evidence.text(bound)) if bound else set() for bound in _bounds(query)
        )
        is_total = readings.is_only_a_total(evidence, draft.at(site), start - size or start)
        is_named = readings.is_called_a_total(evidence, draft.at(site), start - size or start)
        safety = in_sight(evidence, subject, [one.action.query for one in others])
        safety = safety.refuted(not is_total and _OF_THE_PAGE)
        safety = safety.at_most("shown", query.limit is None and _THE_REST)
        return safety.at_most("shown", not is_named and _UNNAMED)

    return offer(evidence, "Count before paging", build, _RECOUNT.assess(evidence, [query]))


def _bounds(query: Query) -> tuple[Span | None, ...]:
    return tuple(bound.site if bound else None for bound in (query.offset, query.limit))


def _is_capped_first(evidence: Evidence, subject: NodeRef, query: Query) -> bool:
    """Whether the page is one of a limited set, whose total is not the table's."""

    def limits(ref: NodeRef) -> list[NodeRef]:
        return [
            step
            for step in Lineage(evidence, ref, [query]).steps
            if last_name(step.node) in ("limit", "slice", "paginate")
            or getattr(getattr(step.node, "index", None), "upper", None)
        ]

    return any(len(limits(step)) > 1 for step in limits(subject))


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
    whole = unpaged(draft.at(first.query.site))
    require(whole.functions == subject.functions and whole.node.start <= subject.node.start)
    if subject.site.holds(whole.site):
        require(unpaged(subject).node is whole.node)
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
