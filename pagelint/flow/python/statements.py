"""Follows statements in order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pagelint.flow.frame import Ending, Frame
from pagelint.flow.library import Call
from pagelint.flow.python import annotations as types
from pagelint.flow.python import (
    attributes,
    branches,
    calls,
    expressions,
    idle,
    loops,
    memos,
    names,
    narrowing,
    numbers,
    operators,
    targets,
    templates,
)
from pagelint.flow.python.branches import Outcome, attempt, rejoin, skipped
from pagelint.flow.values.domain import NEVER, NONE, UNKNOWN, Instance, Many, Unknown, Value
from pagelint.flow.values.merging import join, unguarded
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts


def execute(frame: Frame, body: tuple[facts.Node, ...]) -> Ending:
    if frame.language != "python":
        return in_template(frame, idle.worth_following(frame, body))
    for node in body:
        handler = _HANDLERS.get(type(node))
        if handler is None:
            # Code after such a call shows that it does return at times.
            if expressions.evaluate(frame, node) is NEVER and node is body[-1]:
                return "raise"
        elif ending := handler(frame, node):
            return ending
    return ""


def in_template(frame: Frame, body: list[facts.Node]) -> Ending:
    for node in body:
        handler = _HANDLERS.get(type(node))
        if handler is None:
            if not templates.execute(frame, node):
                calls.show(frame, expressions.evaluate(frame, node), frame.site(node))
        elif ending := handler(frame, node):
            return ending
    return ""


def _assign(frame: Frame, node: facts.Assign) -> None:
    if node.value is not None:
        first = len(frame.events)
        value = expressions.evaluate(frame, node.value)
        if len(frame.events) > first and memos.keeps_own_value(frame, node):
            frame.memoised(first)
        if node.annotation is not None and isinstance(value, Unknown):
            value = types.annotated(frame, frame.scope, node.annotation, value.flags)
        for target in node.targets:
            if type(target) is facts.Name:
                frame.definitions.setdefault(target.id, []).append((node.value, frame.guards))
            targets.assign(frame, target, value, node)


def _augment(frame: Frame, node: facts.AugAssign) -> None:
    old, change = expressions.evaluate(frame, node.target), expressions.evaluate(frame, node.value)
    sites = frame.site(node.target), frame.site(node.value)
    value = operators.binary(frame, node.op, old, change, frame.site(node), sites)
    targets.assign(frame, node.target, value, node)


def _exit(frame: Frame, node: facts.Exit) -> Ending:
    if node.kind == "raise":
        frame.decided = frame.decided or last_name(node.value).startswith("NotImplemented")
        if not frame.is_root:
            return node.kind  # what goes into an exception is no caller's concern
    value = NONE if node.value is None else expressions.evaluate(frame, node.value)
    if value is NEVER:
        return "raise"
    if node.kind == "return":
        frame.returned.append(unguarded(value))
        note_changes(frame)
    elif node.kind == "continue":
        frame.continued = len(frame.events)
    if node.kind in ("break", "continue"):
        frame.jumps.append(dict(frame.names))
    return node.kind


def note_changes(frame: Frame) -> None:
    for name, values in frame.changed.items():
        if name not in frame.versions:
            values.append(frame.names[name])


def _if(frame: Frame, node: facts.If) -> Ending:
    outcomes, trail, guards = [], frame.trail, frame.guards
    frame.trail = {}
    for branch in node.branches:
        test = branch.test
        known = branches.truth(expressions.test(frame, test))
        if known is not None:
            frame.decided = True
        if known is not False:
            outcomes.append(_side(frame, test, True, branch.body))
        if known:
            break
        last = branch.body[-1] if branch.body else None
        if known is None and type(last) is facts.Exit:
            memos.note_answer(frame, test, last)
        narrowing.assume(frame, test, False)
        if type(last) is facts.Assign:
            narrowing.learn_default(frame, test, last)
    else:
        if node.otherwise:
            outcomes.append(_side(frame, test, False, node.otherwise))
        else:
            outcomes.append(
                Outcome("", branches.changes(frame) if frame.trail else {}, frame.guards)
            )
    if frame.trail:
        branches.put_back(frame)
    frame.trail, frame.guards = trail, guards
    ending = rejoin(frame, outcomes)
    numbers.learn_optional_caps(frame, node.branches[-1])
    return ending


def _side(frame: Frame, test: facts.Node, holds: bool, body: tuple[facts.Node, ...]) -> Outcome:
    """One arm of an `if`. That a test has failed is assumed already."""
    first, versions = len(frame.events), memos.assigned_so_far(frame)
    start = branches.begin(frame)
    if holds:
        narrowing.assume(frame, test, True)
    outcome = branches.undo(frame, start, execute(frame, body))
    if len(frame.events) > first:
        if memos.holds_rarely(frame, test, holds):
            frame.leaving.append((first, len(frame.events), "break"))
        elif memos.fills_memo(frame, test, holds, body, versions):
            frame.memoised(first)
    if frame.trail:
        outcome.changes = branches.changes(frame) | outcome.changes
    return outcome


def _with(frame: Frame, node: facts.With) -> Ending:
    for manager, target in zip(node.managers, node.targets, strict=True):
        value = expressions.evaluate(frame, manager)
        if target is not None:
            targets.assign(frame, target, _entered(frame, value, manager), node)
    if any(last_name(manager) == "suppress" for manager in node.managers):
        return rejoin(frame, [attempt(frame, partial(execute, frame, node.body)), skipped(frame)])
    return execute(frame, node.body)


def _entered(frame: Frame, manager: Value, node: facts.Node) -> Value:
    if isinstance(manager, Many):  # a generator gives what it yields
        return manager.item
    for name in ("__enter__", "__aenter__") if isinstance(manager, Instance) else ():
        if attributes.own(frame, manager, name, frame.site(node)) is not None:
            return calls.send(frame, manager, Call(frame.site(node), name=name, receiver=node))
    return manager


def _try(frame: Frame, node: facts.Try) -> Ending:
    def succeed() -> Ending:
        frame.trying += 1
        ending = execute(frame, node.body)
        frame.trying -= 1
        return ending or execute(frame, node.otherwise)

    hedged, left, start = frame.hedged, len(frame.leaving), len(frame.events)
    outcomes = [attempt(frame, succeed)]
    # A write seldom fails, so what the handlers read after one is not read for each row.
    wrote = any(event.action.writes for event in frame.events[start:])
    # A handler may use what the body had assigned by the time it failed.
    for name, value in outcomes[0].changes.items():
        if name not in frame.names:
            frame.refine(name, value)
        elif frame.names[name] == NONE:
            frame.refine(name, join((NONE, value)))
    for body in node.handlers:
        first = len(frame.events)
        outcomes.append(attempt(frame, partial(execute, frame, body)))
        if len(frame.events) > first and (wrote or memos.repairs_miss(frame, node.body, body)):
            frame.memoised(first)
    if outcomes[0].ending and any(o.ending in ("", "continue") for o in outcomes[1:]):
        del frame.leaving[left:]
    frame.hedged = hedged
    ending = rejoin(frame, outcomes)
    return execute(frame, node.final) or ending


def _import(frame: Frame, node: facts.Import) -> None:
    if frame.function is not None:  # a module's own imports are looked up when they are used
        symbol = frame.index.imported(frame.scope.path, node)
        frame.bind(node.binds, names.value_of(frame, symbol))


def _function(frame: Frame, node: facts.Function) -> None:
    if frame.function is not None:
        frame.bind(node.name, calls.closure(frame, node))


def _class(frame: Frame, node: facts.Class) -> None:
    if frame.function is not None:
        scope, qualname = frame.scope.module, f"{frame.function.qualname}.<locals>.{node.name}"
        made = frame.index.memo.get(
            node, lambda: ClassInfo(scope.path, qualname, scope, node), None
        )
        frame.bind(node.name, made or UNKNOWN)
        if frame.is_root and made:
            frame.classes.append(made)


_HANDLERS: dict[type, Callable[[Frame, Any], Ending | None]] = {
    facts.Assign: _assign,
    facts.AugAssign: _augment,
    facts.Exit: _exit,
    facts.If: _if,
    facts.For: lambda frame, node: loops.run_for(frame, node),
    facts.While: lambda frame, node: loops.run_while(frame, node),
    facts.With: _with,
    facts.Try: _try,
    facts.Import: _import,
    facts.Function: _function,
    facts.Class: _class,
}
