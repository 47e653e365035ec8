"""PGL104's code: the user's own count, stopped at a cap, with a flag that says so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.safety import AllowList
from pagelint.flow.events.reads import Count
from pagelint.project.schema import snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

CAP = 10_000
_CAPPABLE = AllowList(
    unsafe="filter order eager columns annotate join distinct combine unseen related_order",
    touches="count acount order_by limit __getitem__",
)
_SHOWING = (facts.Dictionary, facts.Keyword, facts.Display)
_ONLY_SOMETIMES = (facts.Conditional, facts.Boolean, facts.Comprehension, facts.Function)
_ROUNDING = ("int", "ceil", "max")


def capped_total(evidence: Evidence, seen: Occurrence[Count], paged: bool) -> Fix | None:
    """`paged` says that a page of the same rows stands beside the total."""
    query, dialect = seen.action.query, dialect_of(seen.action.query.orm).pages
    if not dialect.editable:
        return dialect.capped_statement(evidence, query, CAP)
    group = [one for one in evidence.in_context(Count) if one.event.site == seen.event.site]
    queries = [one.action.query for one in group]

    def counted(snippet: Snippet) -> tuple[NodeRef, list[NodeRef]]:
        require(_CAPPABLE.assess(evidence, queries).level != "shown")
        require(not any(q.combined or q.distinct == "on" or q.loaded for q in queries))
        require(not any(one.action.mixed or one.action.order == "needed" for one in group))
        ref = values.unwrapped(snippet.at(seen.event.site))
        require(ref.functions)
        return ref, values.uses_of(ref)

    def only_more(snippet: Snippet) -> None:
        ref, uses = counted(snippet)
        require(len(uses) == 1)
        dialect.cap_count(snippet, seen, f"{_compared_with(ref, uses[0])} + 1")

    def with_flag(snippet: Snippet) -> None:
        ref, uses = counted(snippet)
        returns = all(len(one.event.chain) == 1 for one in group)
        require(uses and all(_bears_a_cap(use, paged, returns, 0) for use in uses))
        name = values.variable_of(ref)
        if name and isinstance(ref.statement.node, facts.Assign):
            dialect.cap_count(snippet, seen, f"{CAP + 1:_}")
            return snippet.insert_after(ref, _flag(snippet, ref, name, uses))
        around = list(_within_statement(ref))
        require(not any(isinstance(one, _ONLY_SOMETIMES) for one in around))
        require(isinstance(around[-1], facts.Assign | facts.Exit | facts.Call))
        apart = Snippet(evidence)
        dialect.cap_count(apart, seen, f"{CAP + 1:_}")
        noun = snake_case(evidence.schema[query.model].name)
        name = snippet.fresh(ref, f"{noun}_total" if noun.isidentifier() else "total")
        snippet.insert_before(
            ref, f"{name} = {apart.preview(ref.site)}\n{_flag(snippet, ref, name, [ref])}"
        )
        snippet.replace(ref, name)

    return show(evidence, "Count no further than the comparison needs", only_more) or show(
        evidence, "Stop counting at a cap", with_flag
    )


def _flag(snippet: Snippet, ref: NodeRef, name: str, uses: list[NodeRef]) -> str:
    """The statement that sets the flag. A dictionary or a template that gets the total gets it."""
    flag = snippet.fresh(ref, f"{name}_is_capped")
    for use in uses:
        holder = use.parent.node if use.parent else None
        if isinstance(holder, facts.Dictionary) and use.node in holder.values:
            key = holder.keys[holder.values.index(use.node)]
            if isinstance(key, facts.Constant):
                entry = f"{snippet.string(use, f'{key.value}_is_capped')}: {flag}"
                windows.add_before(snippet, use.module.site(key), entry)
        elif isinstance(holder, facts.Keyword) and _is_rendered(use):
            windows.add_before(snippet, use.module.site(holder), f"{holder.name}_is_capped={flag}")
    snippet.notes.append(f'where `{flag}` is true, show "{CAP:,}+", and no link to a last page.')
    return f"{name}, {flag} = min({name}, {CAP:_}), {name} > {CAP:_}"


def _is_rendered(value: NodeRef) -> bool:
    call = value.parent.parent if value.parent else None
    return call is not None and last_name(call.node) == "render_template"


def _within_statement(ref: NodeRef) -> Iterator[facts.Node]:
    for outer in ref.upwards():
        yield outer.node
        if outer.block is not None:
            return


def _compared_with(count: NodeRef, use: NodeRef) -> str:
    """The other side of a comparison, if it has the same value where the count is taken."""
    test = use.parent
    if test is None or not isinstance(test.node, facts.Compare) or len(test.node.ops) != 1:
        raise Unfixable
    require(test.node.ops[0] in ("<", "<=", ">", ">="))
    other = test.child(test.node.operands[test.node.operands[0] is use.node])
    for part in variables.below(other):
        is_length = last_name(part.node) == "len"
        require(is_length or isinstance(part.node, facts.Name | facts.Constant | facts.Binary))
        require(getattr(part.node, "op", "+") in "+-*")
        binders = variables.mentions(part, part.text)[1] if part.text.isidentifier() else []
        require(all(one.node.end < count.node.start for one in binders))
    return other.text


def _bears_a_cap(use: NodeRef, paged: bool, returns: bool, depth: int) -> bool:
    """Whether the number is only shown, or beside a page also divided into pages."""
    outer = use.parent
    if outer is None or depth > 8:
        return False
    node = outer.node
    if isinstance(node, facts.Keyword):  # a paginator that is told its total would lose pages
        return "paginat" not in last_name((outer.parent or outer).node).lower()
    if isinstance(node, _SHOWING) or (isinstance(node, facts.Exit) and returns):
        return True
    if isinstance(node, facts.Assign):
        is_key = all(isinstance(target, facts.Subscript) for target in node.targets)
        later = values.uses_of(use) if values.variable_of(use) else []
        return is_key or (
            bool(later) and all(_bears_a_cap(u, paged, returns, depth + 1) for u in later)
        )
    if isinstance(node, facts.Binary):  # `(total + size - 1) // size`
        divided = outer.parent if node.op in "+-" else outer
        while divided and getattr(divided.node, "op", "?") in "+-":
            outer, divided = divided, divided.parent
        first = outer if node.op in "+-" else use
        if not divided or getattr(divided.node, "op", "") not in ("/", "//"):
            return False
        is_numerator = getattr(divided.node, "operands", [None])[0] is first.node
        return paged and is_numerator and _bears_a_cap(divided, paged, returns, depth + 1)
    if isinstance(node, facts.Call) and last_name(node) in _ROUNDING:
        return _bears_a_cap(outer, paged, returns, depth + 1)
    return use.node is getattr(node, "test", None) or isinstance(node, facts.Unary)
