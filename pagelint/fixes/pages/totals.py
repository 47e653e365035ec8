"""PGL104's code: the user's own count, stopped at a cap, with a flag that says so."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages import readings, windows
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.safety import AllowList
from pagelint.flow.events.reads import Count
from pagelint.project.schema import snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

CAP = 10_000
_CAPPABLE = AllowList(
    unsafe="filter order eager columns annotate join distinct combine unseen related_order",
    touches="count acount order_by limit __getitem__",
)
_RESPONSES = ("render_template", "jsonify", "dict", "update")
_ONLY_SOMETIMES = (facts.Conditional, facts.Boolean, facts.Comprehension, facts.Function)
_ROUNDING = ("int", "ceil", "max")


def capped_total(evidence: Evidence, seen: Occurrence[Count], paged: bool) -> Fix | None:
    """`paged` says that a page of the same rows stands beside the total."""
    query, dialect = seen.action.query, dialect_of(seen.action.query.orm).pages
    group = [one for one in evidence.in_context(Count) if one.event.site == seen.event.site]
    queries = [one.action.query for one in group]
    # What a helper returns is for its callers to use, in ways that are not followed here.
    bears = _Bearing(evidence, paged, all(len(one.event.chain) == 1 for one in group))
    if not dialect.editable:
        ref = nodes.at(evidence.index, seen.event.site)
        uses = values.uses_of(values.unwrapped(ref)) if ref else []
        is_shown = bears.is_entry_point and uses and all(map(bears.a_cap, uses))
        return dialect.capped_statement(evidence, query, CAP) if is_shown else None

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
        require(uses and all(map(bears.a_cap, uses)))
        name = values.variable_of(ref)
        if name and isinstance(ref.statement.node, facts.Assign):
            # The flag is set beside the count, so each use must come by way of it.
            block = ref.statement.block or ()
            later = block[block.index(ref.statement.node) + 1 :]
            require(all(any(one.node in later for one in use.upwards()) for use in uses))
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


@dataclass(frozen=True)
class _Bearing:
    """Which uses of a total are still right when it stops at a cap."""

    evidence: Evidence
    paged: bool
    is_entry_point: bool

    def a_cap(self, use: NodeRef, depth: int = 0) -> bool:
        """Whether the number is only shown, or beside a page also divided into pages."""
        outer, node = use.parent, use.holder
        if outer is None or depth > 8:
            return False
        if isinstance(node, facts.Keyword):
            called = last_name(outer.holder)
            return called in _RESPONSES and self._is_only_shown(node.name)
        if isinstance(node, facts.Dictionary) and use.node in node.values:
            return self._is_only_shown(
                getattr(node.keys[node.values.index(use.node)], "value", None)
            )
        if isinstance(node, facts.Exit):
            return self.is_entry_point
        if isinstance(node, facts.Assign) and isinstance(
            target := node.targets[0], facts.Subscript
        ):
            return self._is_only_shown(getattr(target.index, "value", None))
        if isinstance(node, facts.Assign):
            later = values.uses_of(use) if values.variable_of(use) else []
            return bool(later) and all(self.a_cap(one, depth + 1) for one in later)
        if isinstance(node, facts.Binary):
            pages = readings.division_of(use)
            return self.paged and pages is not None and self.a_cap(pages, depth + 1)
        if isinstance(node, facts.Display) or (
            type(node) is facts.Call and last_name(node) in _ROUNDING
        ):
            return self.a_cap(outer, depth + 1)
        return use.node is getattr(node, "test", None) or isinstance(node, facts.Unary)

    def _is_only_shown(self, key: object) -> bool:
        """Whether no Python code takes the entry out again, as in `result["total"]`."""
        if not isinstance(key, str) or not key.isidentifier():
            return False
        for site in () if self.is_entry_point else references.occurrences(self.evidence, key):
            ref = nodes.at(self.evidence.index, Span(site.path, site.start - 1, site.end + 1))
            if ref and ref.parent and not variables.binder(ref.parent):
                is_item = getattr(ref.holder, "index", None) is ref.node
                if is_item or (
                    type(ref.holder) is facts.Call and last_name(ref.holder) in ("get", "pop")
                ):
                    return False
        return True
