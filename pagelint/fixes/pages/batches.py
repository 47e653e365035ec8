"""PGL202's code: the same loop over batches that seek, in the query's own order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages import indexes, windows
from pagelint.fixes.pages.plan import Plan, narrowed, plan_for
from pagelint.fixes.pages.snippet import Snippet, show, top_of
from pagelint.fixes.pages.windows import Load, Retired, Window
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count, Measure
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_MESSAGE = "Start each batch past the last row of the one before"


def batches(evidence: Evidence, seen: Occurrence[Page]) -> Fix | None:
    try:
        require(dialect_of(seen.action.query.orm).pages.editable)
        plan = plan_for(evidence, [one.action.query for one in windows.pages_at(evidence, seen)])
    except Unfixable:
        return None

    def build(snippet: Snippet) -> None:
        window = windows.window_at(snippet.at(seen.event.site))
        load = windows.load_of(window.whole)
        loop = _loop_of(load.whole, window)
        name = values.variable_of(load.whole) or snippet.fresh(loop, "batch")
        _use_as_list(snippet, load, name)
        header = _header(loop)
        kept = {read.text for read in windows.numbers_in(window.rows)} | windows.words(window.size)
        retired = Retired(window.position, kept, [load.whole.site, header])
        require(not retired.parameters and all(one.node is loop.node for one in retired.loops))
        require(_first(window.position[0], loop) == (last_name(window.whole.node) == "paginate"))
        _check_end(seen, loop, retired)
        retired.remove(snippet)
        generator = _generator(snippet, loop, plan, load)
        given = [load.session.text] if load.session else []
        given += [window.rows.text, window.size]
        snippet.edit(
            header, f"{'async ' * load.awaited}for {name} in {generator}({', '.join(given)})"
        )
        snippet.notes += indexes.for_seek(evidence, plan)

    return show(evidence, _MESSAGE, build)


def _loop_of(load: NodeRef, window: Window) -> NodeRef:
    """The loop that takes one batch of the same query in each turn."""
    loop = load.statement.parent
    if loop is None or not load.functions or not isinstance(loop.node, facts.For | facts.While):
        raise Unfixable
    require(not loop.node.otherwise)
    reads = [one for one in variables.below(window.rows) if isinstance(one.node, facts.Name)]
    for name in {one.text for one in reads} | windows.words(window.size):
        require(not any(loop.site.holds(b.site) for b in variables.mentions(load, name)[1]))
    return loop


def _header(loop: NodeRef) -> Span:
    node = loop.node
    assert isinstance(node, facts.For | facts.While)
    last = node.iterable if isinstance(node, facts.For) else node.test
    require(loop.source[last.end :][:1] == ":" and not loop.text.startswith("async"))
    return Span(loop.site.path, node.start, last.end)


def _use_as_list(snippet: Snippet, load: Load, name: str) -> None:
    for use in values.uses_of(load.whole):
        call = values.next_call(use)
        if call and last_name(call.node) in ("exists", "count") and use is not load.whole:
            snippet.replace(call, name if last_name(call.node) == "exists" else f"len({name})")
            require(last_name(call.node) == "count" or windows.takes_a_list(call))
        else:
            require(use.parent and not isinstance(use.parent.node, facts.Attribute))
    if values.variable_of(load.whole):
        require(len(variables.mentions(load.whole, name)[1]) == 1)
        snippet.remove(load.whole.statement.site)
    else:
        snippet.replace(load.whole, name)


def _first(ref: NodeRef, loop: NodeRef) -> int:
    """The value of an expression in the first turn of the loop."""
    node = ref.node
    if isinstance(node, facts.Constant) and type(node.value) is int:
        return node.value
    if isinstance(node, facts.Binary) and node.op == "*":
        for part in node.operands:
            try:
                if _first(ref.child(part), loop) == 0:
                    return 0
            except Unfixable:
                continue
    if isinstance(node, facts.Binary) and node.op in "+-":
        first, *rest = (_first(ref.child(part), loop) for part in node.operands)
        return first + sum(rest) * (1 if node.op == "+" else -1)
    if not isinstance(node, facts.Name):
        raise Unfixable
    before = [b for b in variables.mentions(ref, node.id)[1] if b.node.start < ref.node.start]
    before = [one for one in before if not one.site.holds(ref.site) or one.node is loop.node]
    require(len(before) == 1)
    if before[0].node is not loop.node:
        return _first(variables.assigned(before[0]), loop)
    numbers = getattr(loop.node, "iterable", None)
    if not isinstance(numbers, facts.Call) or last_name(numbers) not in ("range", "count"):
        raise Unfixable
    starts = numbers.args[:1] if len(numbers.args) > (last_name(numbers) == "range") else ()
    return _first(loop.child(numbers).child(starts[0]), loop) if starts else 0


def _check_end(seen: Occurrence[Page], loop: NodeRef, retired: Retired) -> None:
    """The loop must run to the end of the set, and not to some number of its own."""
    node = loop.node
    last = loop.child(node.iterable if isinstance(node, facts.For) else node.test)  # type: ignore[attr-defined]
    if last.text == "True" or last_name(last.node) == "count":
        return
    require(isinstance(last.node, facts.Compare) or last_name(last.node) == "range")
    counts = [
        event.chain[0] if event.site.path != loop.site.path else event.site
        for event in seen.trace.events
        if isinstance(event.action, Count | Measure)
        and event.action.query.model == seen.action.query.model
    ]
    bounds = [last]
    for value in bounds:
        reads = (read for read in windows.numbers_in(value) if read.text not in retired.names)
        bounds += [one for one in map(variables.value_of, reads) if not one.text.isidentifier()]
    require(any(value.site.holds(site) for value in bounds for site in counts))
    require(not any(last_name(one.node) == "min" for v in bounds for one in variables.below(v)))


def _generator(snippet: Snippet, ref: NodeRef, plan: Plan, load: Load) -> str:
    top, dialect = top_of(ref), dialect_of(plan.query.orm).pages
    name, run = snippet.fresh(ref, f"{plan.noun}_batches"), dialect.run(plan, load)
    lasts = ", ".join(key.last for key in plan.keys)
    lines = [
        f"{'async ' * load.awaited}def {name}({'session, ' * bool(load.session)}rows, size):",
        f"    rest = rows = rows{dialect.order_by(snippet, top, plan)}",
        f"    while batch := {run.format('rest' + dialect.limited('size', None))}:",
        f"        {lasts} = {', '.join(f'batch[-1].{key.attribute}' for key in plan.keys)}",
        narrowed("        rest = rows", *dialect.after(snippet, top, plan)),
        "        yield batch",
    ]
    snippet.define(ref, "\n".join(lines))
    return name
