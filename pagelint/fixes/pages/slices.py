"""PGL204's fix: the slice moves into the query, if Python does nothing to the rows before it."""

from __future__ import annotations

from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import effects, references
from pagelint.fixes.counters import operands
from pagelint.fixes.counts import loading
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.lineage import passed_for
from pagelint.fixes.pages import loaders, windows
from pagelint.fixes.pages.snippet import Snippet, offer
from pagelint.fixes.references import frame_reader
from pagelint.fixes.safety import AllowList, Safety
from pagelint.flow.events.pages import ListPage
from pagelint.project.symbols import keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

# From here on, a sum or product may not fit in the database's integers.
_HUGE = 2**31
_UNORDERED = "under a limit, rows that tie may come in another order"
_MOVABLE = AllowList(
    unsafe="filter order eager columns foreign", touches="__getitem__ __iter__ all slice"
)
# Django gives a row for each joined row, with a limit or without. SQLAlchemy folds them together.
_MOVABLE_IN_DJANGO = AllowList(
    unsafe=f"{_MOVABLE.unsafe} annotate join distinct group related_order prefetched",
    touches="__getitem__ __iter__",
)


def slice_in_database(evidence: Evidence, seen: Occurrence[ListPage], site: Span) -> Fix | None:
    group = [one for one in evidence.in_context(ListPage) if one.event.site == site]
    queries = [one.action.query for one in group]
    allowed = _MOVABLE_IN_DJANGO if seen.action.query.orm == "django" else _MOVABLE
    dialect = dialect_of(seen.action.query.orm).pages

    def build(snippet: Snippet) -> Safety:
        require(dialect.editable and group and all(one.action.whole for one in group))
        require(allowed.assess(evidence, queries).level != "shown")
        if seen.action.pager:
            return _unload(snippet, seen)
        part = snippet.at(site)
        node = part.node
        if not isinstance(node, facts.Subscript) or not isinstance(node.index, facts.Slice):
            raise Unfixable
        bounds = [
            end and part.child(node.index).child(end)
            for end in (node.index.lower, node.index.upper)
        ]
        doubted = [end for end in bounds if end and not _is_natural(evidence, end)]
        # None is no bound at all, and `-n` is meant to count from the end.
        require(all(_is_position(evidence, end) for end in doubted))
        ends = [
            "" if not end else f"max({end.text}, 0)" if end in doubted else end.text
            for end in bounds
        ]
        size = ""
        if seen.action.query.orm != "django" and bounds[0] and bounds[1]:
            size = windows.distance(bounds[0], bounds[1])  # a negative LIMIT is an error, or none
        load, lengths = part.child(node.value), list[NodeRef]()
        name = load.text if isinstance(load.node, facts.Name) else None
        if name is not None:
            load, lengths = _only_assignment(load, name)
        source, paged = dialect.paged_load(load, name, *ends)
        if name is not None and source is not load:
            snippet.replace(load, source.text)
        snippet.replace(part, paged)
        for length in lengths:
            require(all(q.style != "select" or q.orm == "peewee" for q in queries))
            require(all(q.orm != "tortoise" and not q.joins and not q.distinct for q in queries))
            snippet.replace(length, f"{name}.count()")
        negative = doubted and f"a list would count a negative `{doubted[0].text}` from its end"
        named = getattr(getattr(part.module.names.get(size), "value", None), "value", size)
        is_empty = queries[0].orm == "tortoise" and not (str(named).isdecimal() and int(named))
        safety = allowed.assess(evidence, queries, source)
        for query in queries:
            safety = loading.bearing(evidence, query, safety)
            safety = safety.refuted(loaders.repeats_limit(evidence, query))
        if queries[0].orm in ("django", "peewee"):
            safety = safety.refuted(loading.other_use(evidence, source, queries, later=True))
        # The rows are fetched later than they were.
        later = (one for use in (part, *lengths) if name for one in effects.between(load, use))
        safety = safety.refuted(effects.disturbance(evidence, later))
        safety = safety.at_most("shown", name and frame_reader(evidence))
        safety = safety.at_most("shown", is_empty and "Tortoise refuses a slice of no rows")
        return safety.at_most("shown", negative or (lengths and "the total takes a second query"))

    return offer(evidence, "Let the database take the page", build, Safety("unsafe", _UNORDERED))


def _unload(snippet: Snippet, seen: Occurrence[ListPage]) -> Safety:
    """Django's paginator takes the query itself in place of `list(query)`."""
    given = windows.paginator_rows(snippet.evidence, seen)
    load = variables.sole_value(given) or given
    require(seen.action.query.orm == "django" and last_name(load.node) == "list")
    require(seen.action.pager and seen.action.pager.name == "Paginator")
    snippet.replace(load, dialect_of("django").pages.paged_load(load, None, "", "")[0].text)
    return Safety("shown", "the page's `object_list` is then a query")


def _only_assignment(use: NodeRef, name: str) -> tuple[NodeRef, list[NodeRef]]:
    """The value of a local that is assigned once, and the calls of `len`, its only other uses."""
    require(use.functions)
    reads, binders = variables.mentions(use, name)
    require(len(binders) == 1 and not variables.mentions(use, "locals")[0])
    others = [read.parent for read in reads if read.node is not use.node and read.parent]
    require(all(one.text == f"len({name})" for one in others))
    statement, value = binders[0], variables.assigned(binders[0])
    require(getattr(statement.node, "annotation", None) is None)
    require(statement.block == use.statement.block and statement.node.end < use.node.start)
    # In a comprehension or a closure the slice would be a query each time, and a later one.
    around = (one.node for one in use.upwards() if use.statement.site.holds(one.site))
    require(use.functions == statement.functions)
    require(
        not any(isinstance(one, facts.Comprehension) and not _is_source(one, use) for one in around)
    )
    require(not isinstance(use.statement.node, facts.While))
    return value, others


def _is_source(comprehension: facts.Comprehension, ref: NodeRef) -> bool:
    return ref.module.site(comprehension.clauses[0].iterable).holds(ref.site)


def _is_position(evidence: Evidence, ref: NodeRef) -> bool:
    """Whether it is a number that is not negated."""
    parts = list(variables.below(variables.value_of(ref)))
    if any(isinstance(part.node, facts.Unary) for part in parts):
        return False
    others = variables.mentions(ref, ref.text)[0] if ref.functions else []
    computed = any(isinstance(one.holder, facts.Binary) for one in others)
    return isinstance(parts[0].node, facts.Binary) or computed or operands.is_whole(evidence, ref)


def _is_natural(evidence: Evidence, ref: NodeRef) -> bool:
    """Whether it is proved not to be negative."""
    with suppress(Unfixable):
        return _least(evidence, ref, 0) >= 0
    return False


def _least(evidence: Evidence, ref: NodeRef, depth: int) -> int:
    """The least value that an expression can have. Raises `Unfixable` if that is not known."""
    node = ref.node
    require(depth < 12)
    if isinstance(node, facts.Constant) and type(node.value) is int:
        require(node.value < _HUGE)
        return node.value
    if isinstance(node, facts.Name):
        return _least_variable(evidence, ref, depth)
    if isinstance(node, facts.Binary) and node.op in ("+", "-", "*"):
        first, *rest = values = [
            _least(evidence, ref.child(part), depth + 1) for part in node.operands
        ]
        if node.op == "-":
            require(all(isinstance(part, facts.Constant) for part in node.operands[1:]))
            return first - sum(rest)
        require(node.op == "+" or min(values) >= 0)
        return sum(values) if node.op == "+" else prod(values)
    if not isinstance(node, facts.Call) or not isinstance(node.func, facts.Name):
        raise Unfixable
    if node.func.id in ("abs", "len"):
        return 0
    known = []
    for part in node.args:
        with suppress(Unfixable):
            known.append(_least(evidence, ref.child(part), depth + 1))
    require(known and (node.func.id == "max" or len(known) == len(node.args)))
    require(node.func.id in ("max", "min", "int"))
    return max(known) if node.func.id == "max" else min(known)


def _least_variable(evidence: Evidence, ref: NodeRef, depth: int) -> int:
    binders = variables.reaching(ref, ref.text) if ref.functions else []
    if not binders:
        found = ref.module.names.get(ref.text)
        value = getattr(found, "value", None)
        require(isinstance(value, facts.Constant) and not references.is_rebound(evidence, ref.text))
        return _least(evidence, ref.child(value or ref.node), depth + 1)
    # `if page < 1: raise ...`, since the variable was last given a value.
    since = max(bound.node.end for bound in binders)
    for node in (one for outer in ref.upwards() for one in outer.block or ()):
        if isinstance(node, facts.If) and since <= node.start and node.end <= ref.node.start:
            test, (*_, last) = node.branches[0].test, node.branches[0].body or (None,)
            is_left = isinstance(last, facts.Exit) or last_name(last) == "abort"
            if is_left and isinstance(test, facts.Compare) and test.ops in (("<",), ("<=",)):
                name, bound = test.operands
                if ref.text_of(name) == ref.text and isinstance(bound, facts.Constant):
                    return _least(evidence, ref.child(bound), depth + 1) + (test.ops == ("<=",))
    return min(_least_binding(evidence, bound, depth) for bound in binders)


def _least_binding(evidence: Evidence, bound: NodeRef, depth: int) -> int:
    if not isinstance(bound.node, facts.Parameter):
        return _least(evidence, variables.assigned(bound), depth + 1)
    calls = (one for one in variables.below(bound) if isinstance(one.node, facts.Call))
    for call in calls:  # `page: int = Query(1, ge=1)`
        assert isinstance(call.node, facts.Call)
        if least := keyword(call.node, "ge"):
            return _least(evidence, call.child(least), depth + 1)
    return min(_least(evidence, one, depth + 1) for one in passed_for(evidence, bound, bound.node))
