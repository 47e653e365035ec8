"""What an expression is computed from, traced back through names and calls.

Flow's values only say what kind of source they have. To tell `watch.trap` from `watch.family`
takes the access paths themselves, which are worked out here for the few places that need them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pagelint.project.index import Index
from pagelint.project.schema import Schema
from pagelint.project.symbols import External, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import children
from pagelint.syntax import calls, conditions, nodes, variables
from pagelint.syntax.nodes import NodeRef

# Globals that hold something else in each request.
_PER_REQUEST = {
    f"{package}.{name}" for package in ("flask", "quart") for name in ("request", "g", "session")
} | {"flask_login.current_user", "flask_security.current_user"}
_GETTERS = ("get", "getlist", "pop")
_MAX_DEPTH = 5
_MAX_NODES = 2_000

Place = tuple["Context", NodeRef]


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
    binder: NodeRef | None = field(compare=False, default=None)

    def within(self, other: Input) -> bool:
        return self.context is other.context and self.path[: len(other.path)] == other.path

    def touches(self, other: Input) -> bool:
        return self.within(other) or other.within(self)


class Context:
    """One call of a function, with the caller's expression for each parameter."""

    def __init__(self, index: Index, schema: Schema, info: FunctionInfo, depth: int = 0) -> None:
        self.index = index
        self.schema = schema
        self.info = info
        self.depth = depth
        self.caller: Context | None = None
        self.arguments: dict[str, tuple[NodeRef, ...]] = {}
        # The loops and nested functions around this node are outside of what is being traced.
        self.anchor: NodeRef | None = None
        self._callees: dict[NodeRef, Context] = {}

    @staticmethod
    def around(index: Index, schema: Schema, site: Span) -> Context | None:
        """Of the function that has an expression at that place."""
        ref = nodes.at(index, site)
        info = calls.function_of(index, ref) if ref else None
        return Context(index, schema, info) if info else None

    @cached_property
    def definition(self) -> NodeRef:
        return nodes.find(self.index, self.info.site)

    def at(self, site: Span | None) -> NodeRef | None:
        """The expression at that place, if it is in this function."""
        ref = nodes.at(self.index, site) if site and site.path == self.info.site.path else None
        return ref if ref and self.info.node in ref.functions else None

    # Calls

    def enter(self, call: NodeRef, info: FunctionInfo) -> Context:
        if call not in self._callees:
            inner = Context(self.index, self.schema, info, self.depth + 1)
            inner.caller, inner.arguments = self, _bind(call, info)
            self._callees[call] = inner
        return self._callees[call]

    def along(self, chain: tuple[Span, ...]) -> list[Place] | None:
        """Each step of an event's chain in its own context; None if a call is not in sight."""
        places: list[Place] = []
        context = self
        for site in chain:
            if places and context.at(site) is None:
                inner, call = Context.around(self.index, self.schema, site), places[-1][1]
                if inner is None or inner.info.node.name != last_name(call.node):
                    return None
                context = context.enter(call, inner.info)
            if (ref := context.at(site)) is None:
                return None
            context.anchor = ref
            places.append((context, ref))
        return places

    def callee(self, ref: NodeRef, by_name: bool = False) -> Context | None:
        """The project's function that a call, a property or a callback stands for."""
        func = ref.child(ref.node.func) if isinstance(ref.node, facts.Call) else ref
        if self.depth >= _MAX_DEPTH or not isinstance(func.node, facts.Name | facts.Attribute):
            return None
        if isinstance(ref.holder, facts.Call) and ref.holder.func is ref.node:
            return None
        info = calls.named(self.index, func)
        if info is None and by_name and isinstance(func.node, facts.Attribute):
            info = self._only_method(func.node.name)
        return None if info is None else self.enter(ref, info)

    def _only_method(self, name: str) -> FunctionInfo | None:
        index = self.index
        keys = [model.key for model in self.schema.with_member(name)]
        keys += [key for m in self.schema.with_query_method(name) for key in m.query_classes]
        members = {index.member(cls, name) for cls in map(index.find_class, keys) if cls}
        found = [member for member in members if isinstance(member, FunctionInfo)]
        return found[0] if len(found) == 1 else None

    @cached_property
    def returned(self) -> list[NodeRef]:
        return calls.returned(self.definition)

    def results(self) -> list[NodeRef]:
        """What the function returns, and the tests that choose between its results."""
        several = self.returned if len(self.returned) > 1 else []
        return self.returned + [test for value in several for test, _ in conditions.guards(value)]

    # Names

    def sources(self, ref: NodeRef) -> tuple[list[variables.Source], bool]:
        """What the function gives a variable, and whether it may hold a parameter's value."""
        found = variables.sources(ref, ref.text) if ref.functions else []
        own = [one for one in found if one.statement.node not in self.info.node.parameters]
        return own, len(own) < len(found)

    def resolve(self, name: NodeRef, path: tuple[str, ...], text: str) -> list[Input]:
        """The input that a name with attributes is, seen through aliases and parameters."""
        given, is_parameter = self.sources(name)
        sources = [(self, value) for one in given for value in one.values]
        alias = len(given) == 1 and given[0].plain and not is_parameter
        free = is_parameter and self.caller is None
        if is_parameter and self.caller is not None:
            passed = self.arguments.get(name.text, ())
            sources += [(self.caller, one) for one in passed]
            alias = not given and len(passed) == 1
        elif not given and not is_parameter:
            found = self.index.lookup(name.module, name.text)
            if isinstance(found, External) and found.name in _PER_REQUEST:
                return [Input(None, (found.name.partition(".")[2], *path), name.text + text)]
            return []
        if alias and (access := _access(sources[0][1])):
            other, more, written = access
            if sources[0][0].callee(sources[0][1]) is None:
                return sources[0][0].resolve(other, more + path, written + text)
        binder = None
        for one in given:
            statement = one.statement
            if isinstance(statement.node, facts.For | facts.Clause | facts.Parameter):
                whole = statement if isinstance(statement.node, facts.For) else statement.parent
                if self._is_anchored_in(whole):
                    binder, free, sources = whole, True, []
            elif len(given) > 1 or is_parameter:  # which value it has depends on the tests too
                sources += [(self, test) for test in self.deciding(statement)]
        return [Input(self, (name.text, *path), name.text + text, tuple(sources), free, binder)]

    def _is_anchored_in(self, ref: NodeRef | None) -> bool:
        return self.anchor is not None and ref is not None and ref in self.anchor.upwards()

    def deciding(self, ref: NodeRef) -> list[NodeRef]:
        """The tests that decide whether a node runs, but not whether the anchor does."""
        found = conditions.tests_around(ref)
        return [test for whole, (test, _) in found if not self._is_anchored_in(whole)]


def inputs(places: Iterable[Place]) -> list[Input]:
    """The inputs that the expressions name. Local names are not traced any further."""
    found: list[Input] = []
    pending, seen = list(places)[::-1], set[Place]()
    while pending:
        context, ref = place = pending.pop()
        if place in seen or calls.is_builtin(ref, "type"):  # a class is the same on every call
            continue
        seen.add(place)
        node, method = ref.node, ref.method_call
        if len(seen) < _MAX_NODES and (inner := context.callee(ref)) is not None:
            pending += [(inner, result) for result in inner.results()]
        elif access := _access(ref):
            found += context.resolve(*access)
        elif method and isinstance(node, facts.Call):
            parts = (method[0], *map(ref.child, (*node.args, *node.keywords)))
            pending += [(context, part) for part in reversed(parts)]
        else:
            pending += [(context, part) for part in reversed(_parts(ref))]
    return found


def closure(
    first: Iterable[Input], through: Callable[[Input], bool] = lambda _: True
) -> list[Input]:
    """The inputs, and those that they are computed from."""
    found, seen = list(first), set[Place]()
    for one in found:
        if through(one):
            new = [source for source in one.sources if source not in seen]
            seen.update(new)
            found += inputs(new)
    return found


def reach(places: Iterable[Place], wanted: Collection[Span] = ()) -> dict[Span, Place]:
    """The expressions that have a part in the values of these, by their places, nearest first.

    The search ends once it has all that are `wanted`.
    """
    found: dict[Span, Place] = {}
    pending, seen = deque(places), set[Place]()
    while pending and len(seen) < _MAX_NODES and not (wanted and all(s in found for s in wanted)):
        context, ref = place = pending.popleft()
        if place in seen:
            continue
        seen.add(place)
        found.setdefault(ref.site, place)
        if (inner := context.callee(ref, by_name=True)) is not None:
            pending += [(inner, result) for result in inner.returned]
        if isinstance(ref.node, facts.Name):
            given, is_parameter = context.sources(ref)
            pending += [(context, value) for one in given for value in one.values]
            if is_parameter and context.caller is not None:
                pending += [(context.caller, part) for part in context.arguments.get(ref.text, ())]
        pending += [(context, part) for part in _parts(ref)]
    return found


def names_in(places: Iterable[Place]) -> dict[Span, str]:
    """The variables, attributes and functions that have a part in the values."""
    named = ((site, last_name(ref.node)) for site, (_, ref) in reach(places).items())
    return {site: name for site, name in named if name}


def _parts(ref: NodeRef) -> list[NodeRef]:
    is_function = isinstance(ref.node, facts.Function)
    return calls.returned(ref) if is_function else list(map(ref.child, children(ref.node)))


def _access(ref: NodeRef) -> tuple[NodeRef, tuple[str, ...], str] | None:
    """`name.a["b"].get("c")` as the name, the path after it, and that path as it is written."""
    node, method = ref.node, ref.method_call
    if isinstance(node, facts.Name):
        return ref, (), ""
    if isinstance(node, facts.Attribute):
        owner, step, text = ref.child(node.value), node.name, f".{node.name}"
    elif isinstance(node, facts.Subscript) and isinstance(node.index, facts.Constant):
        owner, step = ref.child(node.value), str(node.index.value)
        text = f'["{step}"]' if isinstance(node.index.value, str) else f"[{step}]"
    elif (
        method
        and method[1] in _GETTERS
        and isinstance(node, facts.Call)
        and node.args
        and isinstance(key := node.args[0], facts.Constant)
        and isinstance(key.value, str)
        and not any(isinstance(default, facts.Name | facts.Attribute) for default in node.args)
    ):
        owner, step, text = method[0], key.value, f'["{key.value}"]'
    else:
        return None
    if (found := _access(owner)) is None:
        return None
    if isinstance(node, facts.Attribute):
        steps = () if step in ("pk", "id") else (step.removesuffix("_id"),)
    else:
        steps = (step,)
    return found[0], found[1] + steps, found[2] + text


def _bind(call: NodeRef, info: FunctionInfo) -> dict[str, tuple[NodeRef, ...]]:
    node = call.node
    func = call.child(node.func) if isinstance(node, facts.Call) else call
    positional = [call.child(one) for one in getattr(node, "args", ())]
    keywords = {call.child(one): one for one in getattr(node, "keywords", ())}
    if (
        info.owner
        and "staticmethod" not in info.decorators
        and isinstance(func.node, facts.Attribute)
    ):
        positional.insert(0, func.child(func.node.value))
    named = {one.name: ref.child(one.value) for ref, one in keywords.items() if one.name}
    unpacked = (
        *(ref for ref in positional if isinstance(ref.node, facts.Starred)),
        *(ref for ref, one in keywords.items() if one.name is None),
    )
    bound: dict[str, tuple[NodeRef, ...]] = {}
    for parameter in info.node.parameters:
        name = parameter.name
        if parameter.kind == "*":
            bound[name], positional = (*positional, *unpacked), []
        elif parameter.kind == "**":
            bound[name] = (*named.values(), *unpacked)
        elif parameter.kind == "plain" and positional and positional[0] not in unpacked:
            bound[name] = (positional.pop(0),)
        else:
            bound[name] = (named.pop(name),) if name in named else unpacked
    return bound
