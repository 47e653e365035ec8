"""What an expression is computed from, traced back through names and calls.

Flow's values only say what kind of source they have. To tell `watch.trap` from `watch.family`
takes the access paths themselves, which are worked out here for the few places that need them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from pagelint.project.schema import Schema
from pagelint.project.symbols import External, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.source.places import Span
from pagelint.source.walk import children
from pagelint.syntax.bodies import Bodies, Body
from pagelint.syntax.usage import path_of

# Globals that hold something else in each request.
_PER_REQUEST = {
    f"{package}.{name}" for package in ("flask", "quart") for name in ("request", "g", "session")
} | {"flask_login.current_user", "flask_security.current_user"}
_GETTERS = ("get", "getlist", "pop")
_MAX_DEPTH = 5
_MAX_NODES = 2_000

Place = tuple["Context", Node]


@dataclass(frozen=True)
class Input:
    """A name and the attributes read from it. A row, its key and a foreign key to it are one."""

    # None for a global.
    context: Context | None
    path: tuple[str, ...]
    text: str = field(compare=False, default="")
    # What the name is computed from, and whether it may get its value from outside instead.
    sources: tuple[Place, ...] = field(compare=False, default=())
    free: bool = field(compare=False, default=True)
    # The loop or nested function that gives it a new value each time.
    binder: Node | None = field(compare=False, default=None)

    def within(self, other: Input) -> bool:
        return self.context is other.context and self.path[: len(other.path)] == other.path

    def touches(self, other: Input) -> bool:
        return self.within(other) or other.within(self)


class Context:
    """One call of a function, with the caller's expression for each parameter."""

    def __init__(self, bodies: Bodies, schema: Schema, body: Body, depth: int = 0) -> None:
        self.bodies = bodies
        self.schema = schema
        self.body = body
        self.depth = depth
        self.caller: Context | None = None
        self.arguments: dict[str, tuple[Node, ...]] = {}
        # The loops and nested functions around this node are outside of what is being traced.
        self.anchor: Node | None = None
        self._callees: dict[Node, Context] = {}

    # Calls

    def enter(self, call: Node, info: FunctionInfo) -> Context:
        if call not in self._callees:
            inner = Context(self.bodies, self.schema, self.bodies.of(info), self.depth + 1)
            inner.caller, inner.arguments = self, _bind(call, info)
            self._callees[call] = inner
        return self._callees[call]

    def along(self, chain: tuple[Span, ...]) -> list[Place] | None:
        """Each step of an event's chain in its own context; None if a call is not in sight."""
        places: list[Place] = []
        context = self
        for site in chain:
            if places and context.body.node(site) is None:
                body, call = self.bodies.at(site), places[-1][1]
                if body is None or body.info.node.name != last_name(call):
                    return None
                context = context.enter(call, body.info)
            if (node := context.body.node(site)) is None:
                return None
            context.anchor = node
            places.append((context, node))
        return places

    def callee(self, node: Node, by_name: bool = False) -> Context | None:
        """The project's function that a call, a property or a callback stands for."""
        func = node.func if isinstance(node, facts.Call) else node
        if self.depth >= _MAX_DEPTH or not isinstance(func, facts.Name | facts.Attribute):
            return None
        parent = self.body.parents.get(node)
        if isinstance(parent, facts.Call) and parent.func is node:
            return None
        info = self._function(func)
        if info is None and by_name and isinstance(func, facts.Attribute):
            info = self._only_method(func.name)
        return None if info is None else self.enter(node, info)

    def _function(self, func: facts.Name | facts.Attribute) -> FunctionInfo | None:
        index, info = self.bodies.index, self.body.info
        found: object
        if isinstance(func, facts.Attribute) and info.owner and _is_self(func.value):
            after = info.owner if isinstance(func.value, facts.Call) else None
            found = index.member(info.owner, func.name, after)
        else:
            first = path_of(func).partition(".")[0]
            local = any(parameter.name == first for parameter in info.node.parameters)
            found = None if local else index.resolve(info.scope.module, func)
        return found if isinstance(found, FunctionInfo) else None

    def _only_method(self, name: str) -> FunctionInfo | None:
        index = self.bodies.index
        keys = [model.key for model in self.schema.with_member(name)]
        keys += [key for m in self.schema.with_query_method(name) for key in m.query_classes]
        members = {index.member(cls, name) for cls in map(index.find_class, keys) if cls}
        found = [member for member in members if isinstance(member, FunctionInfo)]
        return found[0] if len(found) == 1 else None

    # Names

    def resolve(self, name: facts.Name, path: tuple[str, ...], text: str) -> list[Input]:
        """The input that a name with attributes is, seen through aliases and parameters."""
        definitions, outside = self.body.definitions(name)
        is_parameter = any(p.name == name.id for p in self.body.info.node.parameters)
        sources = [(self, value) for definition in definitions for value in definition.values]
        alias = len(definitions) == 1 and definitions[0].plain
        free = outside and is_parameter and self.caller is None
        if outside and is_parameter and self.caller is not None:
            given = self.arguments.get(name.id, ())
            sources += [(self.caller, node) for node in given]
            alias = not definitions and len(given) == 1
        elif not definitions and not is_parameter:
            found = self.bodies.index.lookup(self.body.info.scope.module, name.id)
            if isinstance(found, External) and found.name in _PER_REQUEST:
                return [Input(None, (found.name.partition(".")[2], *path), name.id + text)]
            return []
        if alias and not free and (access := _access(sources[0][1])):
            other, more, spelled = access
            if sources[0][0].callee(sources[0][1]) is None:
                return sources[0][0].resolve(other, more + path, spelled + text)
        binder = None
        for definition in definitions:
            statement = definition.statement
            if isinstance(statement, facts.For | facts.Clause | facts.Parameter):
                whole = (
                    self.body.parents[statement] if not isinstance(statement, facts.For) else None
                )
                if self.body.holds(whole or statement, self.anchor):
                    binder, free, sources = whole or statement, True, []
            elif len(definitions) > 1 or outside:  # which value it has depends on the tests too
                sources += [(self, test) for test in self.deciding(statement)]
        return [Input(self, (name.id, *path), name.id + text, tuple(sources), free, binder)]

    def deciding(self, node: Node) -> list[Node]:
        """The tests that decide whether a node runs, but not whether the anchor does."""
        found = self.body.tests_around(node)
        return [test for whole, (test, _) in found if not self.body.holds(whole, self.anchor)]

    def results(self) -> list[Node]:
        """What the function returns, and the tests that choose between its results."""
        returns = self.body.returns()
        several = returns if len(returns) > 1 else []
        return returns + [test for value in several for test, _ in self.body.guards(value)]


def inputs(places: Iterable[Place]) -> list[Input]:
    """The inputs that the expressions name. Local names are not traced any further."""
    found: list[Input] = []
    pending, seen = list(places)[::-1], set[Place]()
    while pending:
        context, node = place = pending.pop()
        if place in seen:
            continue
        seen.add(place)
        if len(seen) < _MAX_NODES and (inner := context.callee(node)) is not None:
            pending += [(inner, result) for result in inner.results()]
        elif access := _access(node):
            name, path, text = access
            found += context.resolve(name, path, text)
        elif isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
            parts = (node.func.value, *node.args, *node.keywords)
            pending += [(context, part) for part in reversed(parts)]
        else:
            pending += [(context, part) for part in reversed(_parts(context, node))]
    return found


def reach(places: Iterable[Place], wanted: Collection[Span] = ()) -> dict[Span, Place]:
    """The expressions that have a part in the values of these, by their places, nearest first.

    The search ends once it has all that are `wanted`.
    """
    found: dict[Span, Place] = {}
    pending, seen = deque(places), set[Place]()
    while pending and len(seen) < _MAX_NODES and not (wanted and all(s in found for s in wanted)):
        context, node = place = pending.popleft()
        if place in seen:
            continue
        seen.add(place)
        found.setdefault(context.body.site(node), place)
        if (inner := context.callee(node, by_name=True)) is not None:
            pending += [(inner, result) for result in inner.body.returns()]
        if isinstance(node, facts.Name):
            definitions, outside = context.body.definitions(node)
            pending += [(context, value) for one in definitions for value in one.values]
            if outside and context.caller is not None:
                pending += [(context.caller, part) for part in context.arguments.get(node.id, ())]
        pending += [(context, part) for part in _parts(context, node)]
    return found


def _parts(context: Context, node: Node) -> list[Node]:
    return context.body.returns(node) if isinstance(node, facts.Function) else [*children(node)]


def _is_self(node: Node) -> bool:
    return path_of(node) in ("self", "cls") or (
        isinstance(node, facts.Call) and path_of(node.func) == "super"
    )


def _access(node: Node) -> tuple[facts.Name, tuple[str, ...], str] | None:
    """`name.a["b"].get("c")` as the name, the path after it, and that path as it is written."""
    if isinstance(node, facts.Name):
        return node, (), ""
    owner: Node
    if isinstance(node, facts.Attribute):
        owner, step, text = node.value, node.name, f".{node.name}"
    elif isinstance(node, facts.Subscript) and isinstance(node.index, facts.Constant):
        owner, step = node.value, str(node.index.value)
        text = f'["{step}"]' if isinstance(node.index.value, str) else f"[{step}]"
    elif (
        isinstance(node, facts.Call)
        and isinstance(node.func, facts.Attribute)
        and node.func.name in _GETTERS
        and node.args
        and isinstance(key := node.args[0], facts.Constant)
        and isinstance(key.value, str)
        and not any(isinstance(default, facts.Name | facts.Attribute) for default in node.args)
    ):
        owner, step, text = node.func.value, key.value, f'["{key.value}"]'
    else:
        return None
    if (found := _access(owner)) is None:
        return None
    if isinstance(node, facts.Attribute):
        steps = () if step in ("pk", "id") else (step.removesuffix("_id"),)
    else:
        steps = (step,)
    return found[0], found[1] + steps, found[2] + text


def _bind(call: Node, info: FunctionInfo) -> dict[str, tuple[Node, ...]]:
    func = call.func if isinstance(call, facts.Call) else call
    positional = list(call.args) if isinstance(call, facts.Call) else []
    keywords = call.keywords if isinstance(call, facts.Call) else ()
    if info.owner and "staticmethod" not in info.decorators and isinstance(func, facts.Attribute):
        positional.insert(0, func.value)
    named = {k.name: k.value for k in keywords if k.name}
    unpacked = tuple(_unpacked(positional, keywords))
    bound: dict[str, tuple[Node, ...]] = {}
    for parameter in info.node.parameters:
        if parameter.kind == "*":
            bound[parameter.name], positional = (*positional, *unpacked), []
        elif parameter.kind == "**":
            bound[parameter.name] = (*(k for k in keywords if k.name in named), *unpacked)
        elif parameter.kind == "plain" and positional and positional[0] not in unpacked:
            bound[parameter.name] = (positional.pop(0),)
        else:
            bound[parameter.name] = (
                (named.pop(parameter.name),) if parameter.name in named else unpacked
            )
    return bound


def _unpacked(positional: list[Node], keywords: tuple[facts.Keyword, ...]) -> Iterator[Node]:
    yield from (node for node in positional if isinstance(node, facts.Starred))
    yield from (keyword for keyword in keywords if keyword.name is None)
