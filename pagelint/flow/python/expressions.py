"""The value of each kind of expression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Measure
from pagelint.flow.frame import Ending, Frame
from pagelint.flow.python import (
    attributes,
    calls,
    containers,
    handed,
    loops,
    memos,
    names,
    narrowing,
    numbers,
    operators,
    origins,
    strings,
    targets,
    templates,
)
from pagelint.flow.python.branches import attempt, each, truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Assumption,
    Choice,
    Const,
    Instance,
    Items,
    Many,
    Mapping,
    Unknown,
    Value,
    flags_of,
    items,
    lookup,
    many,
    mapping,
    options,
    shared,
    unknown,
)
from pagelint.flow.values.merging import choose, join, unguarded
from pagelint.flow.values.query import Query
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.limits import TEMPLATE_SUFFIXES
from pagelint.source.places import Span

_TEMPLATE_SUFFIXES = tuple(TEMPLATE_SUFFIXES)


def evaluate(frame: Frame, node: facts.Node) -> Value:
    if type(node) is facts.Name:
        value = frame.names.get(node.id)
        if value is None:
            value = names.outer(frame, node)
        elif type(value) in names.MAY_HOLD_ROWS:
            value = names.local(frame, node, value)
    elif type(node) is facts.Constant:
        held = node.value
        if frame.is_root and type(held) is str and held.endswith(_TEMPLATE_SUFFIXES):
            frame.mentions.setdefault(held, frame.site(node))
        return Const(held)
    elif type(node) is facts.Call:
        value = calls.evaluate(frame, node)
    else:
        value = _HANDLERS.get(type(node), _nothing)(frame, node)
    return origins.stamp(frame, node, value) if frame.detail else value


def test(frame: Frame, node: facts.Node) -> Value:
    """The value of an expression whose truth is asked for, which runs a query."""
    value = evaluate(frame, node)
    # The parts of `and` and `or` have been asked one by one.
    if (type(value) is Query or type(value) is Choice) and type(node) is not facts.Boolean:
        ask_truth(frame, value, node)
    return value


def ask_truth(frame: Frame, value: Query | Choice, node: facts.Node) -> None:
    orms, site = frame.machine.orms, frame.site(node)
    queries = [v for v in options(value) if type(v) is Query and orms[v.orm].keeps_rows(v)]
    if not queries:
        return
    node = node.target if type(node) is facts.Walrus else node
    if type(value) is Query:
        rows.load(frame, value, site, node)
    else:
        rows.keep(frame, value, node)
        origins.note_other(frame, value, "bool", site)
    for query in queries:
        frame.emit(Measure(query.but(shared=query.shared or query.loaded)), site)


def _nothing(frame: Frame, node: facts.Node) -> Value:
    return UNKNOWN


def _attribute(frame: Frame, node: facts.Attribute) -> Value:
    held = node.value
    owner = evaluate(frame, held)
    if frame.language != "python":
        return templates.attribute(frame, owner, node, _hint(held))
    name = node.name
    if type(owner) is Unknown:
        if name not in frame.machine.telling:
            return unknown(owner.flags) if owner.known or owner.query else owner
    elif type(owner) is External:
        if name not in frame.machine.attributes:
            return External(f"{owner.dotted}.{name}")
    elif type(owner) is Instance and (found := lookup(owner.attributes, name)) is not None:
        return found
    hint = held.id if type(held) is facts.Name else _hint(held)
    site = Span(frame.scope.path, node.start, node.end)
    return attributes.read(frame, owner, name, site, hint, held)


def _hint(owner: facts.Node) -> str:
    return "" if type(owner) is facts.Call else last_name(owner)


def _subscript(frame: Frame, node: facts.Subscript) -> Value:
    owner = evaluate(frame, node.value)
    if type(node.index) is facts.Slice:
        bounds = node.index
        lower = NONE if bounds.lower is None else evaluate(frame, bounds.lower)
        upper = NONE if bounds.upper is None else evaluate(frame, bounds.upper)
        site = frame.site(node)
        owner = owner if type(lower) is Const else handed.as_query(owner)
        return each(owner, lambda one: containers.part(frame, one, bounds, lower, upper, site))
    key = evaluate(frame, node.index)
    if type(owner) is not Choice:
        return containers.item(frame, owner, key, node)
    return each(owner, lambda one: containers.item(frame, one, key, node))


def _binary(frame: Frame, node: facts.Binary) -> Value:
    first = node.operands[0]
    value, left = evaluate(frame, first), frame.site(first)
    for part in node.operands[1:]:
        whole = frame.site(node)
        if part is not node.operands[-1]:
            whole.end = part.end
        sites = left, frame.site(part)
        value = operators.binary(frame, node.op, value, evaluate(frame, part), whole, sites)
        left = whole
    return value


def _compare(frame: Frame, node: facts.Compare) -> Value:
    return operators.compare(frame, node, [evaluate(frame, part) for part in node.operands])


def _unary(frame: Frame, node: facts.Unary) -> Value:
    if node.op == "not":
        known = truth(test(frame, node.operand))
        return UNKNOWN if known is None else Const(not known)
    return operators.unary(node.op, evaluate(frame, node.operand), frame.site(node))


def _boolean(frame: Frame, node: facts.Boolean) -> Value:
    stops_on = node.op == "or"
    results = []
    for index, part in enumerate(node.operands):
        first = len(frame.events)
        value = evaluate(frame, part)
        if (
            (type(value) is Query or type(value) is Choice)
            and type(part) is not facts.Boolean  # whose own parts have been asked
            and _is_tested_query(frame, value, node)
        ):
            ask_truth(frame, value, part)
        for earlier in node.operands[:index] if len(frame.events) > first else ():
            if memos.holds_rarely(frame, earlier, not stops_on):
                frame.leaving.append((first, len(frame.events), "break"))
            elif stops_on and memos.is_fallback(frame, earlier, False, earlier):
                frame.memoised(first)
        known = truth(value)
        if known == stops_on or part is node.operands[-1]:
            results.append(value)
            break
        if known is None:
            results.append(value if stops_on else unknown(0))
    if stops_on and len(results) > 1 and type(results[-1]) is Const and results[-1].value:
        return narrowing.known_to_be(join(results), "true")  # `sort or "id"`
    return join(results)


def _is_tested_query(frame: Frame, value: Value, node: facts.Node) -> bool:
    return any(type(one) is Query for one in options(value)) and frame.usage.is_tested(node)


def _conditional(frame: Frame, node: facts.Conditional) -> Value:
    known = truth(test(frame, node.test))
    results: list[tuple[Value, frozenset[Assumption]]] = []
    for outcome, side in ((True, node.then), (False, node.otherwise)):
        if known in (None, outcome):

            def run(outcome: bool = outcome, side: facts.Node = side) -> Ending:
                before = frozenset(frame.guards)
                narrowing.assume(frame, node.test, outcome)
                results.append((evaluate(frame, side), frozenset(frame.guards) - before))
                return ""

            first, other = len(frame.events), node.otherwise if outcome else node.then
            attempt(frame, run)
            unsure = known is None and len(frame.events) > first
            if unsure and memos.is_fallback(frame, node.test, outcome, other):
                frame.memoised(first)
    if numbers.optionally_capped(frame, node.test, node.then):
        return numbers.capped(choose(results), UNKNOWN)
    return choose(results)


def _display(frame: Frame, node: facts.Display) -> Value:
    values: list[Value] = []
    rest: list[Many] = []
    for part in node.items:
        if type(part) is not facts.Starred:
            value = evaluate(frame, part)
            values.append(unguarded(value) if type(value) is Choice else value)
        elif isinstance(spread := evaluate(frame, part.value), Items):
            values += spread.items
        else:
            rest.append(loops.iterate(frame, spread, frame.site(part), part.value))
    return containers.extended(items(values), rest)


def _dictionary(frame: Frame, node: facts.Dictionary) -> Value:
    entries: list[tuple[str, Value]] = []
    others: list[Value] = []
    rest = None
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        key = None if key_node is None else evaluate(frame, key_node)
        value = unguarded(evaluate(frame, value_node))
        if key is None and isinstance(value, Mapping):
            entries += value.entries
            rest = rest or value.rest
        elif (name := containers.key_name(key)) is not None:
            entries.append((name, value))
        elif key is None:
            rest = Many(UNKNOWN)
        else:
            others.append(value)
    if others and rest is None:
        # Labels say nothing, and a table of them is often long.
        rest = many(join(UNKNOWN if type(one) is Const else one for one in others), "fixed")
    return mapping(entries, rest)


def _await(frame: Frame, node: facts.Await) -> Value:
    return awaited(frame, evaluate(frame, node.value), frame.site(node))


def awaited(frame: Frame, value: Value, site: Span) -> Value:
    def run(one: Value) -> Value:
        return frame.machine.orms[one.orm].awaited(frame, one, site) if type(one) is Query else one

    return each(value, run)


def _yield(frame: Frame, node: facts.Yield) -> Value:
    value = NONE if node.value is None else unguarded(evaluate(frame, node.value))
    if node.delegates:
        frame.yielded.append(loops.iterate(frame, value, frame.site(node), node.value))
    else:
        frame.yielded.append(loops.one_per_turn(frame, value))
    return UNKNOWN


def _walrus(frame: Frame, node: facts.Walrus) -> Value:
    value = evaluate(frame, node.value)
    targets.assign(frame, node.target, value, node)
    if isinstance(value, Query | Many | Choice) and frame.usage.rows_used(node.target.id):
        return shared(value)
    return value


def _other(frame: Frame, node: facts.Other) -> Value:
    return unknown(flags_of(*[evaluate(frame, child) for child in node.children]))


def _interpolation(frame: Frame, node: facts.Interpolation) -> Value:
    parts = [(evaluate(frame, part), frame.site(part)) for part in node.parts]
    for value, site in parts:
        calls.show(frame, value, site)
    return strings.concatenate([*parts])


_HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {
    facts.Attribute: _attribute,
    facts.Subscript: _subscript,
    facts.Binary: _binary,
    facts.Compare: _compare,
    facts.Unary: _unary,
    facts.Boolean: _boolean,
    facts.Conditional: _conditional,
    facts.Display: _display,
    facts.Dictionary: _dictionary,
    facts.Comprehension: lambda frame, node: loops.comprehend(frame, node),
    facts.Interpolation: _interpolation,
    facts.Await: _await,
    facts.Yield: _yield,
    facts.Walrus: _walrus,
    facts.Other: _other,
    facts.Function: lambda frame, node: calls.closure(frame, node),
    facts.Filter: lambda frame, node: templates.apply_filter(frame, node),
}
