"""Questions about one function's code that are asked after the flow, of a few places only."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pagelint.project.index import Index
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, flatten, last_name
from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.source.places import Span
from pagelint.source.walk import children, walk
from pagelint.syntax.usage import Usage, path_of

Test = tuple[Node, bool]
_CHANGERS = ("append", "extend", "insert", "add", "update", "setdefault", "execute")
_CONVERTERS = ("int", "float", "Decimal", "round", "loads", "dict", "list", "cast")
_UNWRAPPERS = ("decode", "get", "scalar", "scalar_one", "first", "afirst", "one", "fetchone")


@dataclass(frozen=True)
class Definition:
    """Code that gives a name its value, or changes that value."""

    statement: Node
    values: tuple[Node, ...]
    # The name is given that very value, and what it held before is gone.
    plain: bool = False


class Body:
    """A function together with the functions nested in it."""

    def __init__(self, info: FunctionInfo) -> None:
        self.info = info
        self.statements = info.node.body.get()
        self.usage = Usage(self.statements)
        self.parents = self.usage.parents

    def node(self, site: Span) -> Node | None:
        same = site.path == self.info.scope.path
        return self.usage.nodes.get((site.start, site.end)) if same else None

    def site(self, node: Node) -> Span:
        return self.info.scope.site(node)

    def enclosing(self, node: Node | None) -> Iterator[Node]:
        """The node and those around it, from the inside out."""
        while node is not None:
            yield node
            node = self.parents.get(node)

    def holds(self, outer: Node, inner: Node | None) -> bool:
        return outer in self.enclosing(inner)

    def function_of(self, node: Node) -> Node | None:
        """The nested function that the node is in, if any."""
        around = self.enclosing(self.parents.get(node))
        return next((n for n in around if isinstance(n, facts.Function)), None)

    @cached_property
    def _returns(self) -> dict[Node | None, list[Node]]:
        found: dict[Node | None, list[Node]] = {}
        for node in walk(self.statements, bodies=True):
            if isinstance(node, facts.Exit) and node.kind == "return" and node.value:
                found.setdefault(self.function_of(node), []).append(node.value)
        return found

    def returns(self, function: Node | None = None) -> list[Node]:
        return self._returns.get(function, [])

    # Names

    @cached_property
    def _definitions(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for node in walk(self.statements, bodies=True):
            for name, definition in _defined(node):
                found.setdefault(name, []).append(definition)
        return found

    def definitions(self, use: facts.Name) -> tuple[list[Definition], bool]:
        """Those that may reach a use, and whether a value from outside may too."""
        around = set(self.enclosing(use))
        found: list[Definition] = []
        for definition in reversed(self._definitions.get(use.id, ())):
            statement = definition.statement
            scope = self.function_of(statement)
            if scope is not None and scope not in around:
                continue
            if isinstance(statement, facts.Clause | facts.Parameter):
                if self.parents[statement] in around and not self.holds(statement, use):
                    return [*found, definition], False
                if isinstance(statement, facts.Clause) and any(
                    self.holds(test, use) for test in statement.tests
                ):
                    return [definition], False
            elif isinstance(statement, facts.For):
                if statement in around and not self.holds(statement.iterable, use):
                    return [*found, definition], False
            elif _head_end(statement) <= use.start or scope is not self.function_of(use):
                found.append(definition)
                block = self.parents.get(statement)
                if definition.plain and (block is None or block in around):
                    return found, False
        return found, True

    def next_definition(self, name: str, after: Node) -> int | None:
        later = (d.statement.start for d in self._definitions.get(name, ()))
        return min((start for start in later if start >= after.end), default=None)

    # Tests

    def tests_around(self, node: Node) -> Iterator[tuple[Node, Test]]:
        """Each construct that decides whether the node runs, with its test and outcome."""
        for inner in self.enclosing(node):
            outer = self.parents.get(inner)
            if isinstance(outer, facts.Branch) and inner is not outer.test:
                yield self.parents[outer], (outer.test, True)
            elif isinstance(outer, facts.If):
                earlier = (branch for branch in outer.branches if branch.end <= inner.start)
                yield from ((outer, (branch.test, False)) for branch in earlier)
            elif isinstance(outer, facts.Conditional) and inner is not outer.test:
                yield outer, (outer.test, inner is outer.then)
            elif isinstance(outer, facts.Boolean):
                before = outer.operands[: outer.operands.index(inner)]
                yield from ((outer, (part, outer.op == "and")) for part in before)

    def guards(self, node: Node) -> list[Test]:
        """The tests that were passed on the way to a node, those that could leave included."""
        found = [test for _, test in self.tests_around(node)]
        for inner in self.enclosing(node):
            outer = self.parents.get(inner)
            for earlier in self.statements if outer is None else children(outer, bodies=True):
                if isinstance(earlier, facts.If) and earlier.end <= inner.start:
                    found += [
                        (branch.test, False)
                        for branch in earlier.branches
                        if any(isinstance(part, facts.Exit) for part in walk(branch.body))
                    ]
        return [part for test in found for part in split(*test)]

    def test_with(self, node: Node) -> Node | None:
        """The test that the node is a part of."""
        around = self.enclosing(node)
        return next((n for n in around if getattr(self.parents.get(n), "test", None) is n), None)

    # Results

    def destinations(self, node: Node, seen: set[str] | None = None) -> set[str]:
        """Where a value ends up unchanged: under which names, and whether it is returned."""
        parent, seen = self.parents.get(node), set() if seen is None else seen
        if isinstance(parent, facts.Exit):
            function = self.function_of(parent)
            return {f"return {function and function.start}"} if parent.kind == "return" else set()
        if isinstance(parent, facts.Assign) and parent.value is node:
            return {end for target in parent.targets for end in self._named(target, parent, seen)}
        if isinstance(parent, facts.Walrus):
            return self._named(parent.target, parent, seen) | self.destinations(parent, seen)
        if isinstance(parent, facts.Dictionary) and node in parent.values:
            key, whole = parent.keys[parent.values.index(node)], self.parents.get(parent)
            ends = self.destinations(whole if isinstance(whole, facts.Call) else parent, seen)
            return {f"{end}[{key.value}]" for end in ends if isinstance(key, facts.Constant)}
        outer = self._unwrapped(node, parent)
        return set() if outer is None else self.destinations(outer, seen)

    def unwrapped(self, node: Node) -> Node:
        """The whole expression that takes a figure out of a call's result."""
        parent = self.parents.get(node)
        outer = self._unwrapped(node, parent)
        chooses = isinstance(parent, facts.Conditional) or (
            isinstance(parent, facts.Boolean) and parent.operands[0] is not node
        )
        return node if outer is None or chooses else self.unwrapped(outer)

    def is_statement(self, node: Node) -> bool:
        parent = self.parents.get(node)
        if isinstance(parent, facts.Await):
            return self.is_statement(parent)
        blocks = facts.Branch | facts.If | facts.With | facts.Try | facts.For | facts.Function
        return parent is None or (isinstance(parent, blocks) and not self.test_with(node))

    def is_returned(self, node: Node) -> bool:
        return any(end.startswith("return ") for end in self.destinations(node))

    def _named(self, target: Node, statement: Node, seen: set[str]) -> set[str]:
        if isinstance(target, facts.Subscript) and isinstance(target.index, facts.Constant):
            return {f"{path_of(target.value)}[{target.index.value}]"}
        name = path_of(target)
        found = {name} - {""}
        if name not in seen:
            seen.add(name)
            for load in self.usage.loads.get(name, ()):
                if load.start >= statement.end:
                    found |= self.destinations(load, seen)
        return found

    def _unwrapped(self, node: Node, parent: Node | None) -> Node | None:
        if isinstance(parent, facts.Await | facts.Boolean):
            return parent
        if isinstance(parent, facts.Conditional):
            return None if parent.test is node else parent
        if isinstance(parent, facts.Subscript):
            return parent if isinstance(parent.index, facts.Constant) else None
        if isinstance(parent, facts.Call):
            return parent if last_name(parent) in _CONVERTERS and node in parent.args else None
        if isinstance(parent, facts.Attribute) and parent.name in _UNWRAPPERS:
            call = self.parents.get(parent)
            fixed = isinstance(call, facts.Call) and all(
                isinstance(argument, facts.Constant) for argument in call.args
            )
            return call if fixed else None
        return None


def split(test: Node, outcome: bool) -> Iterator[Test]:
    """The simpler tests whose outcomes follow from this one's."""
    if isinstance(test, facts.Unary) and test.op == "not":
        yield from split(test.operand, not outcome)
    elif isinstance(test, facts.Boolean) and (test.op == "and") == outcome:
        for part in test.operands:
            yield from split(part, outcome)
    else:
        yield test, outcome


def _head_end(statement: Node) -> int:
    return statement.managers[-1].end if isinstance(statement, facts.With) else statement.end


def _defined(node: Node) -> Iterator[tuple[str, Definition]]:
    if isinstance(node, facts.Assign) and node.value is not None:
        for target in node.targets:
            yield from _assigned(target, node.value, node, plain=True)
    elif isinstance(node, facts.Walrus | facts.AugAssign):
        yield from _assigned(node.target, node.value, node, plain=False)
    elif isinstance(node, facts.For | facts.Clause):
        yield from _assigned(node.target, node.iterable, node, plain=False)
    elif isinstance(node, facts.With):
        for manager, name in zip(node.managers, node.targets, strict=True):
            yield from _assigned(name, manager, node, plain=False)
    elif isinstance(node, facts.Function):
        yield node.name, Definition(node, (node,))
    elif isinstance(node, facts.Parameter):
        yield node.name, Definition(node, ())
    elif isinstance(node, facts.Call) and last_name(node) in _CHANGERS:
        yield path_of(node.func).rpartition(".")[0], Definition(node, (*node.args, *node.keywords))


def _assigned(
    target: Node | None, value: Node, statement: Node, plain: bool
) -> Iterator[tuple[str, Definition]]:
    if isinstance(target, facts.Name):
        yield target.id, Definition(statement, (value,), plain)
    elif isinstance(target, facts.Subscript) and isinstance(target.value, facts.Name):
        yield target.value.id, Definition(statement, (target.index, value))
    elif isinstance(target, facts.Display):
        paired = isinstance(value, facts.Display) and len(value.items) == len(target.items)
        for index, item in enumerate(target.items):
            part = value.items[index] if paired and isinstance(value, facts.Display) else value
            yield from _assigned(item, part, statement, plain and paired)


class Bodies:
    def __init__(self, index: Index) -> None:
        self.index = index
        self._made: dict[Node, Body] = {}

    def of(self, info: FunctionInfo) -> Body:
        if info.node not in self._made:
            self._made[info.node] = Body(info)
        return self._made[info.node]

    def function_at(self, site: Span) -> FunctionInfo | None:
        """The function or method that begins last before a place."""
        if not site.path.endswith(".py"):
            return None
        scope: Scope = self.index.module(site.path)
        while True:
            defined = (n for n in flatten(scope.statements()) if n.start <= site.start)
            last = max(defined, key=lambda node: node.start, default=None)
            if not isinstance(last, facts.Function | facts.Class):
                return None
            found = scope.names.get(last.name)
            if isinstance(last, facts.Function):
                known = isinstance(found, FunctionInfo) and found.node is last
                return found if known else FunctionInfo(scope, last, scope.inner(last.name))  # type: ignore[return-value]
            if not isinstance(found, ClassInfo):
                return None
            scope = found

    def at(self, site: Span) -> Body | None:
        """The function that has an expression at that place."""
        info = self.function_at(site)
        body = self.of(info) if info else None
        return body if body and body.node(site) else None
