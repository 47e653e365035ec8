"""Loops of every kind, and the mark that they leave on what happens inside them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Count, LazyLoad, Read
from pagelint.flow.events.trace import Event, Loop
from pagelint.flow.frame import Ending, Frame, Repetition
from pagelint.flow.library import Call
from pagelint.flow.python import (
    branches,
    calls,
    expressions,
    memos,
    narrowing,
    statements,
    strings,
    targets,
)
from pagelint.flow.python.branches import Outcome, attempt, rejoin, skipped
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Term,
    Unknown,
    Value,
    flagged,
    flags_of,
    many,
    mapping,
    options,
    unknown,
)
from pagelint.flow.values.merging import join, unguarded
from pagelint.flow.values.query import ROW, STEP, Query
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.usage import path_of

_MAX_UNROLLED = 32
# So many turns or fewer, if the code fixes their number, make no loop.
FEW_TURNS = 10


def iterate(frame: Frame, value: Value, site: Span, node: facts.Node | None) -> Many:
    """The items that going over a value gives."""
    if isinstance(value, Many):
        return value
    if isinstance(value, Query):
        if frame.machine.orms[value.orm].can_load(value):
            return rows.load(frame, value, site, node)
    elif isinstance(value, Choice):
        parts = [iterate(frame, one, site, None) for one in options(value) if one != NONE]
        rows.keep(frame, value, node)
        parts = [part for part in parts if part.item != UNKNOWN] or parts
        merged = join(many(part.item, part.over, part.query) for part in parts)
        return merged if isinstance(merged, Many) else Many(UNKNOWN)
    elif isinstance(value, Items) and value.items:
        if len(value.items) > FEW_TURNS and all(type(item) is Const for item in value.items):
            return many(UNKNOWN, "unknown", size=len(value.items))
        return many(join(value.items), "fixed")
    elif isinstance(value, Unknown) and value.query is not None:
        return iterate(frame, value.query.but(guessed=True), site, None)
    elif isinstance(value, Mapping) and (value.rest or value.entries):
        rest = value.rest or Many(UNKNOWN, "fixed")
        return Many(UNKNOWN, rest.over, rest.query)
    elif isinstance(value, (ClassInfo, Const)):
        return Many(UNKNOWN, "fixed")
    elif isinstance(value, (Instance, Term)):
        found = calls.send(frame, value, Call(site, name="__iter__", receiver=node))
        if isinstance(found, (Many, Query)):
            return iterate(frame, found, site, None)
    return Many(unknown(flags_of(value)))


def one_per_turn(frame: Frame, value: Value) -> Many:
    """The collection that grows by `value` each time the code comes by."""
    for repetition in reversed(frame.repetitions):
        if repetition.over != "fixed":
            batch = isinstance(value, (Many, Query))
            return many(
                value, "unknown" if batch else repetition.over, repetition.query, repetition.size
            )
    return many(value, "fixed")


def repeat(
    frame: Frame,
    source: Many,
    site: Span,
    body: Callable[[Value], object],
    kind: str = "loop",
    written: facts.For | facts.Clause | None = None,
) -> None:
    """Follow `body` once, for an item that stands for all. `written` is the loop in the code."""
    first = len(frame.events)
    turn = memos.begin_turn(frame, _index_name(written))
    outer_leaving, outer_continued = frame.leaving, frame.continued
    frame.leaving, frame.continued = [], first
    frame.repetitions.append(Repetition(source.over, source.query, source.size))
    body(source.item if source.over == "fixed" else flagged(source.item, ROW))
    frame.repetitions.pop()
    memos.end_turn(frame)
    leaving, frame.leaving, frame.continued = frame.leaving, outer_leaving, outer_continued
    frame.leaving += [span for span in leaving if span[2] != "break"]
    if source.over == "fixed":
        return
    once = {index for start, end, _ in leaving for index in range(start, end)}
    flags = flags_of(source.item) & ~ROW
    loop = Loop(site, kind, source.over == "rows", source.query, source.size, flags)
    for index in range(first, len(frame.events)):
        event = frame.events[index]
        if event.loop is not None or index in once:
            continue
        if written is None or not _is_done_once(frame, event, turn, loop):
            frame.events[index] = replace(event, loop=loop, in_loop=len(event.chain))


def _index_name(loop: facts.For | facts.Clause | None) -> str:
    """The `n` of `for n, item in enumerate(items)`."""
    if loop and isinstance(loop.target, facts.Display) and last_name(loop.iterable) == "enumerate":
        return "".join(map(path_of, loop.target.items[:1]))
    return ""


def _is_done_once(frame: Frame, event: Event[Any], turn: memos.Turn, loop: Loop) -> bool:
    """Whether a read is not this loop's doing; a loop around this one may still repeat it."""
    action = event.action
    if isinstance(action, Read) and action.how == "load":
        query = action.query
        held = (one for value in turn.names.values() for one in options(value))
        if frame.machine.orms[query.orm].keeps_rows(query) and any(
            isinstance(one, Query) and one.site == query.site and one.style != "manager"
            for one in held
        ):
            return True  # the same object on each turn, and it keeps its rows
    # A row keeps what it has loaded, and a list of unknown things may well be short.
    if not isinstance(action, LazyLoad if loop.rows else (LazyLoad, Read, Count)):
        return False
    site = event.chain[0]
    if site.path != frame.scope.path or event.depth >= len(event.chain):
        return False
    node = frame.usage.nodes.get((site.start, site.end))
    if not isinstance(node, (facts.Call, facts.Attribute)):
        return False
    names = {n.id for n in walk([node], bodies=True) if type(n) is facts.Name}
    if all(turn.keeps(frame, name) for name in names):
        return True
    # The item may be no more than an argument, in a call on a row from outside the loop.
    if not isinstance(action, LazyLoad) or loop.query is None or loop.query.model == action.model:
        return False
    receiver = path_of(node.func).rpartition(".")[0] if isinstance(node, facts.Call) else ""
    outer = options(turn.names.get(receiver, UNKNOWN)) if turn.keeps(frame, receiver) else ()
    return any(isinstance(one, Row) and one.model == action.model for one in outer)


def run_for(frame: Frame, node: facts.For) -> Ending:
    value, site = expressions.evaluate(frame, node.iterable), frame.site(node.iterable)
    if isinstance(value, Items) and _worth_unrolling(frame, value):
        frame.notes["unrolled"] = True
        for item in value.items:
            _turn(frame, node, item)
        del frame.notes["unrolled"]
    else:
        source = iterate(frame, value, site, node.iterable)
        _forget_carried(frame, node, 0)
        repeat(frame, source, site, lambda item: _turn(frame, node, item, source), written=node)
    return _otherwise(frame, node)


def _worth_unrolling(frame: Frame, value: Items) -> bool:
    """A short list of objects that each do something of their own, such as filters."""
    return (
        "unrolled" not in frame.notes
        and len(value.items) <= _MAX_UNROLLED
        and any(isinstance(item, (Instance, Function, Query, Term)) for item in value.items)
    )


def _turn(frame: Frame, node: facts.For, item: Value, source: Many | None = None) -> None:
    def run() -> Ending:
        targets.assign(frame, node.target, item, node)
        return statements.execute(frame, node.body)

    outcome = _once(frame, run, surely=source is None or _runs_once(node))
    # What the loop has put on each row is there for whoever goes over them next.
    after = outcome.changes.get(node.target.id) if isinstance(node.target, facts.Name) else None
    enriched = isinstance(after, Row) and isinstance(item, Row) and after.model == item.model
    if source and enriched and after != item and targets.is_held(frame, node.iterable):
        assert isinstance(after, Row)
        row = replace(after, flags=flags_of(source.item))
        targets.update(frame, node.iterable, _with_item(frame, node.iterable, source, row))


def _once(frame: Frame, run: Callable[[], Ending], surely: bool) -> Outcome:
    """Follows a loop's body, and goes on from its end and from each `break` and `continue`."""
    outer, frame.jumps = frame.jumps, []
    outcome = attempt(frame, run)
    jumps, frame.jumps = frame.jumps, outer
    outcome.ending, outcome.guards = "", frame.guards
    ends, before = [outcome], frame.names
    for names in jumps:
        changes = {name: value for name, value in names.items() if value is not before.get(name)}
        ends.append(Outcome("", changes, frame.guards))
    rejoin(frame, ends if surely else [*ends, skipped(frame)])
    return outcome


def _runs_once(loop: facts.For) -> bool:
    """Whether there is surely an item, as in `for name in names.split(",")`."""
    given = loop.iterable
    return isinstance(given, facts.Call) and last_name(given) == "split" and bool(given.args)


def _with_item(frame: Frame, node: facts.Node, source: Many, row: Row) -> Value:
    held = expressions.evaluate(frame, node)
    if isinstance(held, Query):
        return held.but(annotations=rows.attached(row), eager=row.eager)
    return replace(source, item=row, shared=True)


def _forget_carried(frame: Frame, node: facts.For | facts.While, flags: int) -> None:
    """A name that the loop assigns holds something else on the next turn."""
    assigned = frame.machine.syntax.assigned(node)
    for name in sorted(assigned.names & frame.names.keys()):
        value = frame.names[name]
        growing = STEP if name in assigned.growing else 0
        if growing and any(map(strings.is_text, options(value))):  # its start stays
            frame.bind(name, strings.concatenate([(value, None), (unknown(flags), None)]))
        elif all(isinstance(one, (Const, Unknown)) for one in options(value)):
            frame.bind(name, unknown(flags_of(value) | flags | growing))
        elif isinstance(value, (Row, Choice)):
            frame.bind(name, flagged(value, flags))


def run_while(frame: Frame, node: facts.While) -> Ending:
    def run() -> Ending:
        expressions.test(frame, node.test)
        narrowing.assume(frame, node.test, True)
        return statements.execute(frame, node.body)

    _forget_carried(frame, node, ROW)
    repeat(frame, Many(UNKNOWN), frame.site(node.test), lambda _: _once(frame, run, False))
    return _otherwise(frame, node)


def _otherwise(frame: Frame, node: facts.For | facts.While) -> Ending:
    if node.otherwise:
        run = partial(statements.execute, frame, node.otherwise)
        rejoin(frame, [attempt(frame, run), skipped(frame)])
    return ""


def comprehend(frame: Frame, node: facts.Comprehension) -> Value:
    start = branches.begin(frame)
    result = _from_clause(frame, node, 0)
    bound = {name for c in node.clauses for name in _target_names(c.target)}
    for name, value in branches.undo(frame, start, "").changes.items():
        if name not in bound:
            frame.refine(name, value)
    return mapping((), result) if node.kind == "dict" else result


def _from_clause(frame: Frame, node: facts.Comprehension, index: int) -> Many:
    if index == len(node.clauses):
        if node.key is not None:
            expressions.evaluate(frame, node.key)
        value = unguarded(expressions.evaluate(frame, node.element))
        own = [r for r in frame.repetitions[-index:] if r.over != "fixed"]
        return one_per_turn(frame, value) if own else many(value, "fixed")
    current, results = node.clauses[index], []

    def turn(item: Value) -> None:
        targets.assign(frame, current.target, item, node)
        for test in current.tests:
            expressions.test(frame, test)
            narrowing.assume(frame, test, True)
        results.append(_from_clause(frame, node, index + 1))

    site = frame.site(current.iterable)
    source = iterate(frame, expressions.evaluate(frame, current.iterable), site, current.iterable)
    repeat(frame, source, site, turn, written=current)
    if source.whole and _only_lists(node):
        ones = isinstance(node.element, facts.Constant)
        return replace(source, item=results[0].item) if ones else source
    return results[0]


def _only_lists(node: facts.Comprehension) -> bool:
    """`[x for x in rows]` or `(1 for x in rows)`"""
    if len(node.clauses) > 1 or node.clauses[0].tests or node.kind not in ("list", "generator"):
        return False
    element, target = node.element, node.clauses[0].target
    same = isinstance(element, facts.Name) and element.id == path_of(target)
    return same or (isinstance(element, facts.Constant) and element.value == 1)


def _target_names(target: facts.Node) -> list[str]:
    if isinstance(target, facts.Display):
        return [name for item in target.items for name in _target_names(item)]
    return [target.id] if isinstance(target, facts.Name) else []


def apply(frame: Frame, function: Value, source: Many, site: Span, call_site: Span) -> Many:
    """Call a function on each item, as `map` and a sort key do."""
    results: list[Many] = []

    def turn(item: Value) -> None:
        value = branches.each(function, lambda f: calls.call(frame, f, Call(call_site, (item,))))
        results.append(many(value, source.over, source.query, source.size))

    repeat(frame, source, site, turn)
    return results[0]


def apply_key(frame: Frame, value: Value, call: Call, site: Span) -> Many:
    source = iterate(frame, value, site, call.node(0))
    if (key := call.get(None, "key")) is not None:
        apply(frame, key, source, site, call.site_of(None, "key"))
    return source
