"""PGL104's code: the user's own count, stopped at a cap, with a flag that says so."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.counters import operands
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages import readings, windows
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.safety import AllowList
from pagelint.flow.events.reads import Count
from pagelint.project.schema import snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

CAP = 10_000
_CAPPABLE = AllowList(
    unsafe="filter order eager columns annotate join distinct combine unseen related_order",
    touches="count acount order_by limit __getitem__",
)
# What the frameworks send to the client or hand to a template, whatever entries it has.
_TAKING_KEYWORDS = {"render_template", "jsonify"}
_SENDING = {*_TAKING_KEYWORDS, "render", "render_to_string", "render_to_response", "json_response"}
_SENDING |= {"Response", "JsonResponse", "JSONResponse", "ORJSONResponse", "TemplateResponse"}
_COMPUTING = re.compile(r"widthratio|\|\s*(add|sub|div|mul)|\s([-+*%]|//?)\s|range\(")
_DEEPEST = 8
_ONLY_SOMETIMES = (facts.Conditional, facts.Boolean, facts.Comprehension, facts.Function)
_ROUNDING = ("int", "ceil", "max")


def capped_total(evidence: Evidence, seen: Occurrence[Count], paged: bool) -> Fix | None:
    """`paged` says that a page of the same rows stands beside the total."""
    query, dialect = seen.action.query, dialect_of(seen.action.query.orm).pages
    group = [one for one in evidence.in_context(Count) if one.event.site == seen.event.site]
    queries = [one.action.query for one in group]
    bears = _Bearing(evidence, paged, group)

    def counted(snippet: Snippet) -> tuple[NodeRef, list[NodeRef]]:
        # SQL in a string has no steps to assess: its dialect reads the statement itself.
        require(not dialect.editable or _CAPPABLE.assess(evidence, queries).level != "shown")
        require(not any(q.combined or q.distinct == "on" or q.loaded for q in queries))
        require(not any(one.action.mixed or one.action.order == "needed" for one in group))
        ref = values.unwrapped(snippet.at(seen.event.site))
        require(ref.functions and len({one.text for one in queries}) == 1)
        return ref, values.uses_of(ref)

    def only_more(snippet: Snippet) -> None:
        ref, uses = counted(snippet)
        require(len(uses) == 1)
        most = _compared_with(ref, uses[0])
        # The comparison may be skipped for None, and takes a fraction. A limit takes neither.
        require(operands.is_whole(evidence, most))
        dialect.cap_count(snippet, seen, f"{most.text} + 1")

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
            return snippet.insert_after(ref, _flag(snippet, ref, name, uses, paged))
        around = list(_within_statement(ref))
        require(not any(isinstance(one, _ONLY_SOMETIMES) for one in around))
        require(isinstance(around[-1], facts.Assign | facts.Exit | facts.Call))
        apart = snippet.apart()
        dialect.cap_count(apart, seen, f"{CAP + 1:_}")
        noun = snake_case(evidence.schema[query.model].name)
        name = snippet.fresh(ref, f"{noun}_total" if noun.isidentifier() else "total")
        flagging = _flag(snippet, ref, name, [ref], paged)
        snippet.insert_before(ref, f"{name} = {apart.preview(ref.site)}\n{flagging}")
        snippet.replace(ref, name)

    return show(evidence, "Count no further than the comparison needs", only_more) or show(
        evidence, "Stop counting at a cap", with_flag
    )


def _flag(snippet: Snippet, ref: NodeRef, name: str, uses: list[NodeRef], paged: bool) -> str:
    """The statement that sets the flag. A dictionary or a template that gets the total gets it."""
    flag = snippet.fresh(ref, f"{name}_is_capped")
    for use in uses:
        holder = use.parent.node if use.parent else None
        if isinstance(holder, facts.Dictionary) and use.node in holder.values:
            key = holder.keys[holder.values.index(use.node)]
            if isinstance(key, facts.Constant):
                entry = f"{snippet.string(use, f'{key.value}_is_capped')}: {flag}"
                windows.add_before(snippet, use.module.site(key), entry)
        elif isinstance(holder, facts.Keyword):
            windows.add_before(snippet, use.module.site(holder), f"{holder.name}_is_capped={flag}")
        elif whole := _entry_of(use):
            label = snippet.string(use, f"{values.label_of(use)}_is_capped")
            snippet.insert_after(use, f"{whole.text}[{label}] = {flag}")
    link = ", and no link to a last page" * paged
    snippet.notes.append(f'where `{flag}` is true, show "{CAP:,}+"{link}.')
    return f"{name}, {flag} = min({name}, {CAP:_}), {name} > {CAP:_}"


def _entry_of(value: NodeRef) -> NodeRef | None:
    """For the value of `context["total"] = value`: `context`."""
    target = value.holder.targets[0] if isinstance(value.holder, facts.Assign) else None
    if value.parent and isinstance(target, facts.Subscript) and type(target.value) is facts.Name:
        return value.parent.child(target).child(target.value)
    return None


def _within_statement(ref: NodeRef) -> Iterator[facts.Node]:
    for outer in ref.upwards():
        yield outer.node
        if outer.block is not None:
            return


def _compared_with(count: NodeRef, use: NodeRef) -> NodeRef:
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
    return other


@dataclass(frozen=True)
class _Bearing:
    """Which uses of a total are still right when it stops at a cap."""

    evidence: Evidence
    paged: bool
    group: list[Occurrence[Count]]

    def a_cap(self, use: NodeRef, depth: int = 0) -> bool:
        """Whether the number is only shown, or beside a page also divided into pages."""
        outer, node = use.parent, use.holder
        if outer is None or depth > _DEEPEST:
            return False
        if isinstance(node, facts.Keyword):
            is_taken = last_name(outer.holder) in _TAKING_KEYWORDS
            return is_taken and self._is_only_shown(node.name)
        if isinstance(node, facts.Dictionary) and use.node in node.values:
            return self.is_sent(outer) and self._is_only_shown(values.label_of(use))
        if entry := _entry_of(use):
            return self._variable_is_sent(entry, 0) and self._is_only_shown(values.label_of(use))
        if depth and values.variable_of(use):
            later = values.uses_of(use)
            return bool(later) and all(self.a_cap(one, depth + 1) for one in later)
        if isinstance(node, facts.Binary):
            pages = readings.division_of(use)
            return self.paged and pages is not None and self.a_cap(pages, depth + 1)
        if depth and type(node) is facts.Call and last_name(node) in _ROUNDING:
            return self.a_cap(outer, depth + 1)
        return use.node is getattr(node, "test", None) or getattr(node, "op", "") == "not"

    def is_sent(self, ref: NodeRef, depth: int = 0) -> bool:
        """Whether the value goes to the client or a template as it is, and nowhere else."""
        outer, node = ref.parent, ref.holder
        if outer is None or depth > _DEEPEST:
            return False
        if isinstance(node, facts.Keyword) and outer.parent:
            called = last_name(outer.holder)
            return called in (_SENDING if node.name else _TAKING_KEYWORDS)
        if isinstance(node, facts.Call) and ref.node in node.args:
            call = outer.method_call
            if call and call[1] == "update" and isinstance(call[0].node, facts.Name):
                return self._variable_is_sent(call[0], depth)
            return last_name(node) in _SENDING
        if isinstance(node, facts.Dictionary | facts.Await):
            return self.is_sent(outer, depth + 1)
        if isinstance(node, facts.Exit) and node.kind == "return":
            return self._result_is_sent(ref, depth)
        if isinstance(node, facts.Assign) and values.variable_of(ref):
            return self._variable_is_sent(outer.child(node.targets[0]), depth)
        return False

    def _variable_is_sent(self, name: NodeRef, depth: int) -> bool:
        """For a variable that holds a dictionary, from this mention on. It may gain entries."""
        reads = variables.mentions(name, name.text)[0] if name.functions else []
        later = [
            read
            for read in reads
            if read.node.start > name.node.start
            and not (read.parent and variables.binder(read.parent))
            and not (
                last_name(read.holder) == "update" and isinstance(read.holder, facts.Attribute)
            )
        ]
        return bool(later) and all(self.is_sent(read, depth + 1) for read in later)

    def _result_is_sent(self, ref: NodeRef, depth: int) -> bool:
        function = ref.functions[0]
        if function.name == "get_context_data":
            return True
        # A declared response would drop or refuse an entry that it does not know.
        declared = "response" in "".join(map(ref.text_of, function.decorators))
        returns = ref.text_of(function.returns).partition("[")[0] if function.returns else "dict"
        if declared or returns not in ("dict", "Dict", "Any"):
            return False
        for seen in self.group:
            steps = [nodes.at(self.evidence.index, site) for site in seen.event.chain]
            place = next((n for n, s in enumerate(steps) if s and s.functions[:1] == [function]), 0)
            caller = steps[place - 1] if place else None
            if not (self.is_sent(caller, depth + 1) if caller else seen.root.handler and not place):
                return False
        return references.are_all_callers_seen(self.evidence, function.name, self.group)

    def _is_only_shown(self, key: str | None) -> bool:
        """Whether no template computes with the entry, or hands it to code that may."""
        if not key or not key.isidentifier():
            return False
        for site in references.occurrences(self.evidence, key):
            text = self.evidence.index.sources.text(site.path).text
            start = max(text.rfind(mark, 0, site.start) for mark in ("{{", "{%"))
            tag = re.split(r"[%}]\}", text[start : site.end + 200])[0]
            is_inside = not site.path.endswith(".py") and 0 <= start > site.start - len(tag)
            if is_inside and _COMPUTING.search(tag[2:]):
                return False
            # `rows.count` is another number, and what has members or is being named is none.
            is_other = key == "count" and text[site.start - 1] == "."
            is_other |= bool(re.match(r"[.\[]|=(?!=)", text[site.end : site.end + 2]))
            if is_inside and not is_other and _is_handed_on(text[:start], tag):
                return False
        return True


def _is_handed_on(before: str, tag: str) -> bool:
    """Whether a template's tag gives its values to a script, a custom tag or a partial."""
    is_script = before.rfind("<script") > before.rfind("</script")
    is_data = re.search(r"""\b(data-[\w-]+|max|value)=["']?$""", before[-60:])
    is_shown = tag.startswith("{{") or re.match(r"\{%-?\s*(if|elif|for|(block)?trans\w*)\b", tag)
    return is_script or bool(is_data) or not is_shown
