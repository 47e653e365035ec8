"""Reads the code that takes a page: the query before its limit, the size, and the position."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pagelint.fixes.draft import require
from pagelint.fixes.pages.snippet import Snippet
from pagelint.flow.events.pages import OtherPage, Page
from pagelint.judge.paging import pages
from pagelint.project.symbols import argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_PAGING = ("limit", "offset", "slice", "paginate")
_RUNNERS = ("scalars", "execute", "exec")
_TAKE_ROWS = ("len", "list", "tuple", "enumerate", "bool", "zip", "map", "sorted", "reversed")


@dataclass(frozen=True)
class Window:
    """`rows[start:stop]`, or `rows.offset(start).limit(size)` and the like."""

    whole: NodeRef
    rows: NodeRef
    size: str
    # The expressions that say where the page starts and, for a slice, where it ends.
    position: tuple[NodeRef, ...]


def pages_at(evidence: Evidence, seen: Occurrence[Page]) -> list[Occurrence[Page]]:
    """Every page that the same code takes, whether it is at fault or not."""
    return evidence.derived(_by_site).get(seen.event.site) or [seen]


def _by_site(evidence: Evidence) -> dict[Span, list[Occurrence[Page]]]:
    found: dict[Span, list[Occurrence[Page]]] = {}
    for seen in pages.pages(evidence):
        found.setdefault(seen.event.site, []).append(seen)
    return found


def only_queries(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether the paginator there is never given anything but a query."""
    return all(other.event.site != seen.event.site for other in evidence.in_context(OtherPage))


def _before_step(ref: NodeRef) -> NodeRef | None:
    """If the expression ends in a slice or a limit: what comes before that."""
    if isinstance(ref.node, facts.Subscript) and isinstance(ref.node.index, facts.Slice):
        return ref.child(ref.node.value)
    call = ref.method_call
    return call[0] if call and call[1] in _PAGING else None


def unpaged(ref: NodeRef) -> NodeRef:
    """The expression without its slice, or its calls of `limit` and `offset`."""
    while (inner := _before_step(ref)) is not None:
        ref = inner
    return ref


def window_at(ref: NodeRef) -> Window:
    """Raises `Unfixable` unless one expression sets both the offset and the limit."""
    while outer := values.next_call(ref) or ref.parent:
        inner = _before_step(outer)
        if inner is None or inner.node is not ref.node:
            break
        ref = outer
    size, position, step = "", list[NodeRef](), ref
    while (inner := _before_step(step)) is not None:
        node, name = step.node, last_name(step.node)
        if isinstance(node, facts.Subscript) and isinstance(node.index, facts.Slice):
            require(node.index.step is None)
            holder, name, given = (
                step.child(node.index),
                "slice",
                (node.index.lower, node.index.upper),
            )
        else:
            assert isinstance(node, facts.Call)
            holder, given = step, (argument(node, 0, "page"), argument(node, 1, "paginate_by"))
        first, second = (holder.child(one) if one else None for one in given)
        if name == "slice" and first and second:
            size, position = distance(first, second), [first, second]
        elif name == "paginate" and first:
            size, position = second.text if second else "20", [first]
        elif limit := first if name == "limit" else second:
            size = limit.text
        elif first:
            position = [first]
        step = inner
    require(size and position)
    return Window(ref, step, size, tuple(position))


def distance(lower: NodeRef, upper: NodeRef) -> str:
    """The `n` of `[a : a + n]` and of `[(p - 1) * n : p * n]`."""
    start, stop = variables.value_of(lower), variables.value_of(upper)
    if isinstance(stop.node, facts.Binary) and len(stop.node.operands) == 2:
        parts = [stop.text_of(part) for part in stop.node.operands]
        if stop.node.op == "+" and (same := {lower.text, start.text} & set(parts)):
            return parts[parts[0] in same]
        if stop.node.op == "*" == getattr(start.node, "op", ""):
            factors = {start.text_of(part) for part in getattr(start.node, "operands", ())}
            if len(common := factors & set(parts)) == 1:
                return common.pop()
    # Two variables that move along together: `start = 0` and `end = n`.
    first, last = (_first_value(one) for one in (lower, upper))
    require(first.text == "0" and last is not upper)
    return last.text


def _first_value(ref: NodeRef) -> NodeRef:
    binders = variables.mentions(ref, ref.text)[1] if ref.functions else []
    return variables.assigned(binders[0]) if binders else ref


def paginator_rows(evidence: Evidence, seen: Occurrence[Any]) -> NodeRef:
    """The expression that a call of a paginator takes its rows from."""
    ref, record = nodes.find(evidence.index, seen.event.site), seen.action.pager.paginator
    call, method = ref.node, ref.method_call
    if not isinstance(call, facts.Call) or seen.action.pager.view:
        raise Unfixable
    is_method = method and method[1] == "paginate" and not record.calls
    if method and is_method and seen.action.query.style != "select":
        return method[0]
    if method and is_method and seen.action.query.orm == "peewee":
        return method[0]
    if record.rows in record.parameters and not is_method:
        given = argument(call, record.parameters.index(record.rows), record.rows)
    else:
        given = argument(call, 0, "select" if is_method else "object_list")
        # A session may come first.
        given = call.args[-1] if last_name(call).endswith("paginate") and call.args else given
    if given is None or isinstance(given, facts.Starred):
        raise Unfixable
    return ref.child(given)


@dataclass(frozen=True)
class Load:
    """The expression that runs a query for its rows, if the code has one."""

    whole: NodeRef
    session: NodeRef | None
    awaited: bool


def load_of(query: NodeRef) -> Load:
    ref, session, awaited = query, None, False
    while ref.parent is not None:
        outer, call = ref.parent, values.next_call(ref)
        if isinstance(outer.node, facts.Await):
            awaited = True
        elif call and last_name(call.node) in ("all", "scalars", "unique"):
            outer = call
        elif getattr(outer.node, "args", ()) != (ref.node,):
            break
        elif (runner := outer.method_call) and runner[1] in _RUNNERS and session is None:
            session = runner[0]
        elif outer.text_of(getattr(outer.node, "func", outer.node)) != "list":
            break
        ref = outer
    return Load(ref, session, awaited)


def takes_a_list(use: NodeRef) -> bool:
    """Whether the code iterates over the value, or asks for its length or truth."""
    holder = use.parent.node if use.parent else None
    if isinstance(holder, facts.Call):
        return last_name(holder) in _TAKE_ROWS and use.node in holder.args
    if isinstance(holder, facts.Unary | facts.Boolean | facts.Starred):
        return True
    return use.node in (getattr(holder, "iterable", None), getattr(holder, "test", None))


def numbers_in(ref: NodeRef) -> Iterator[NodeRef]:
    """The local variables that an expression uses as they are, and not for an attribute."""
    for one in variables.below(ref):
        holder = one.parent.node if one.parent else None
        if isinstance(one.node, facts.Name) and variables.mentions(one, one.node.id)[1]:
            is_owner = (
                isinstance(holder, facts.Attribute | facts.Subscript) and holder.value is one.node
            )
            if not is_owner and getattr(holder, "func", None) is not one.node:
                yield one


class Retired:
    """The variables that only served to place a page, and the code that goes with them."""

    def __init__(self, position: tuple[NodeRef, ...], kept: set[str], gone: list[Span]) -> None:
        self.names: set[str] = set()
        self.statements: list[NodeRef] = []
        self.parameters: list[NodeRef] = []
        self.loops: list[NodeRef] = []
        self.values = list(position)
        self._gone = gone
        for value in self.values:
            for read in numbers_in(value):
                if read.text not in kept | self.names:
                    self.names.add(read.text)
                    self._take_binders(read)

    def _take_binders(self, read: NodeRef) -> None:
        for bound in variables.mentions(read, read.text)[1]:
            node = bound.node
            if isinstance(node, facts.Parameter):
                self.parameters.append(bound)
            elif isinstance(node, facts.For):
                self.loops.append(bound)
            else:
                is_step = isinstance(node, facts.AugAssign)
                value = bound.child(node.value) if is_step else variables.assigned(bound)  # type: ignore[attr-defined]
                self.statements.append(bound)
                # `offset += len(batch)` does not make the batch a position.
                self.values += [] if is_step or last_name(value.node) == "len" else [value]

    def remove(self, snippet: Snippet) -> None:
        """Raises `Unfixable` if other code needs the variables."""
        going = {statement.node: statement for statement in self.statements}
        reads = [
            r for name in sorted(self.names) for r in variables.mentions(self.values[0], name)[0]
        ]
        for ref in (*self.statements, *reads):
            if not any(site.holds(ref.site) for site in self._gone):
                checks = [one for one in ref.upwards() if self._only_checks(one.node, going)]
                going |= {one.node: one for one in checks}
        outermost = [
            ref
            for ref in going.values()
            if not any(o.node in going for o in list(ref.upwards())[1:])
        ]
        for statement in outermost:
            require(any(node not in going for node in statement.block or ()))
            if not any(site.holds(statement.site) for site in self._gone):
                snippet.remove(statement.site)
        for read in reads:
            if not any(
                site.holds(read.site) for site in (*self._gone, *(o.site for o in outermost))
            ):
                remove_entry(snippet, read)

    def _only_checks(self, node: facts.Node, going: dict[facts.Node, NodeRef]) -> bool:
        """An `if` or `try` that does nothing but correct or refuse the position."""
        if isinstance(node, facts.Try):
            rest = [one for handler in node.handlers for one in handler]
            main = [*node.body, *node.otherwise, *node.final]
            return all(one in going for one in main) and all(self._gives_up(o, going) for o in rest)
        if not isinstance(node, facts.If) or node.otherwise:
            return False
        tested = {n.id for b in node.branches for n in walk([b.test]) if isinstance(n, facts.Name)}
        body = [one for branch in node.branches for one in branch.body]
        return bool(tested) and tested <= self.names and all(self._gives_up(o, going) for o in body)

    @staticmethod
    def _gives_up(node: facts.Node, going: dict[facts.Node, NodeRef]) -> bool:
        is_raise = isinstance(node, facts.Exit) and node.kind == "raise"
        is_caught = isinstance(node, facts.Name | facts.Attribute | facts.Display | facts.Other)
        return node in going or is_raise or is_caught or last_name(node) == "abort"


def remove_entry(snippet: Snippet, ref: NodeRef) -> None:
    """Take out the entry of a dictionary that reports the value, such as `"page": page`."""
    for inner in ref.upwards():
        holder = inner.parent.node if inner.parent else None
        if isinstance(holder, facts.Dictionary) and inner.node in holder.values:
            key = holder.keys[holder.values.index(inner.node)]
            if key is not None:
                return snippet.remove(Span(ref.site.path, key.start, inner.node.end))
        is_own_call = isinstance(holder, facts.Call) and holder.func is inner.node
        if not (is_own_call or isinstance(holder, facts.Attribute)):
            break
    raise Unfixable


def words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def receiver(call: NodeRef, *methods: str) -> NodeRef:
    """The `a` of `a.method()`."""
    found = call.method_call
    if found is None or found[1] not in methods or not call.text.endswith("()"):
        raise Unfixable
    return found[0]


def add_before(snippet: Snippet, item: Span, new: str) -> None:
    """Add an entry or an argument before another, on a line of its own if that one has one."""
    source = snippet.evidence.index.sources.text(item.path).text
    margin = source[nodes.line_start(source, item.start) : item.start]
    gap = " " if margin.strip() else f"\n{margin}"
    snippet.edit(Span(item.path, item.start, item.start), f"{new},{gap}")
