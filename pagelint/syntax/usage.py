"""Questions about the shape of code, each answered once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pagelint.project.symbols import TemplateInfo
from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.source.walk import children, walk

# What becomes of a result: only tested against zero or a small constant, handed to the caller,
# or anything else.
Use = Literal["zero", "small", "returned", "value"]

# `count OP constant`, where the outcome only depends on whether the count is zero.
ZERO_TESTS = {(">", 0): True, (">=", 1): True, ("!=", 0): True}
ZERO_TESTS |= {("==", 0): False, ("<", 1): False, ("<=", 0): False}
OPPOSITES = {"is not": "is", "!=": "==", "not in": "in"}
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_SMALL = 10
_ORDERING = ("<", "<=", ">", ">=")
# They are large, and most are asked for by the few files around their own.
_MAX_USAGES = 1500
_PRINTING_TAGS = ("load", "url", "static", "trans", "translate", "csrf_token", "now", "compress")
_NOT_ONLY_PRINTING = (facts.For, facts.Block, facts.Include, facts.Call, facts.Assign, facts.Scope)
_LINKS = frozenset((facts.Include, facts.Extends, facts.MacroImport))
_OPEN = _LINKS | {facts.Block, facts.Assign, facts.Function}
_BINDERS = frozenset((facts.Assign, facts.For, facts.Clause, facts.Walrus))


@dataclass(slots=True)
class Assigned:
    """The names that a loop assigns, and those among them that it adds to."""

    names: set[str]
    growing: set[str]


@dataclass(slots=True)
class Part:
    names: frozenset[str]
    # It only prints what its names hold.
    prints: bool
    # It brings in no other template or block, and sets no name for what follows.
    closed: bool


class Syntax:
    def __init__(self) -> None:
        self._usages: dict[object, Usage] = {}
        self._assigned: dict[Node, Assigned] = {}
        self._tests: dict[Node, tuple[str, tuple[str, ...], bool]] = {}
        self._parts: dict[Node, Part] = {}
        self._stores: dict[tuple[Node, ...], list[tuple[Node, Node | None]]] = {}
        self._read: dict[Node, frozenset[str]] = {}

    def usage(self, holder: facts.Function | TemplateInfo) -> Usage:
        # Each caller depends on the body, and not only the first.
        body = holder.body.get() if isinstance(holder, facts.Function) else holder.body
        if holder not in self._usages:
            if len(self._usages) > _MAX_USAGES:
                self._usages.clear()
            self._usages[holder] = Usage(body)
        return self._usages[holder]

    def assigned(self, loop: facts.For | facts.While) -> Assigned:
        if loop not in self._assigned:
            found = self._assigned[loop] = Assigned(set(), set())
            for node in _statements(loop.body):
                if isinstance(node, facts.AugAssign) and isinstance(node.target, facts.Name):
                    found.names.add(node.target.id)
                    if node.op == "+":
                        found.growing.add(node.target.id)
                elif isinstance(node, facts.Assign):
                    names = {n.id for target in node.targets for n in _bound_names(target)}
                    found.names |= names
                    if isinstance(node.value, facts.Binary) and node.value.op == "+":
                        found.growing |= names & {path_of(part) for part in node.value.operands}
        return self._assigned[loop]

    def test(self, node: Node) -> tuple[str, tuple[str, ...], bool]:
        """A test's text, its names, and whether the text says the opposite ("is" for "is not")."""
        if node not in self._tests:
            names: list[str] = []
            text = unparse(node, names)
            op = node.ops[0] if isinstance(node, facts.Compare) and len(node.ops) == 1 else ""
            if op in OPPOSITES:
                text = text.replace(f" {op} ", f" {OPPOSITES[op]} ", 1)
            self._tests[node] = text, tuple(names), op in OPPOSITES
        return self._tests[node]

    def part(self, node: Node) -> Part:
        """What a statement of a template, or a piece of one, may do."""
        part = self._parts.get(node)
        if part is None:
            if type(node) is facts.Tag:
                closed = node.target is None
                prints = closed and node.name in _PRINTING_TAGS
            elif type(node) is facts.Attribute or type(node) is facts.Filter:
                closed, prints = True, "count" not in node.name and "length" not in node.name
            else:
                closed, prints = type(node) not in _OPEN, type(node) not in _NOT_ONLY_PRINTING
            names = frozenset((node.id,) if type(node) is facts.Name else ())
            for inner in map(self.part, children(node)):
                names = names | inner.names if names else inner.names
                closed, prints = closed and inner.closed, prints and inner.prints
            part = self._parts[node] = Part(names, prints, closed)
        return part

    def stores(self, body: tuple[Node, ...]) -> list[tuple[Node, Node | None]]:
        """Each target that the body assigns, or each call of `setattr`, with the value."""
        if body not in self._stores:
            found = self._stores[body] = []
            for node in walk(body):
                if type(node) is facts.Assign:
                    for target in node.targets:
                        parts = target.items if type(target) is facts.Display else (target,)
                        found += [(part, node.value) for part in parts]
                elif type(node) is facts.Call and node.args and path_of(node.func) == "setattr":
                    found.append((node, node.args[-1]))
        return self._stores[body]

    def names_read(self, function: facts.Function) -> frozenset[str]:
        if function not in self._read:
            nodes = walk(function.body.get(), bodies=True)
            self._read[function] = frozenset(n.id for n in nodes if isinstance(n, facts.Name))
        return self._read[function]


class Usage:
    """What one body does with its expressions and names."""

    def __init__(self, body: tuple[Node, ...]) -> None:
        self.parents: dict[Node, Node] = {}
        self.nodes: dict[tuple[int, int], Node] = {}
        self.loads: dict[str, list[facts.Name]] = {}
        self._rows_used: dict[str, tuple[int, int]] = {}
        # The statements that bring in another template.
        self.links: list[facts.Include | facts.Extends | facts.MacroImport] = []
        stored: set[Node] = set()
        pending: list[Any] = list(body)
        nodes, parents = self.nodes, self.parents
        while pending:
            node = pending.pop()
            nodes[node.start, node.end] = node
            kind = type(node)
            if kind is facts.Name:
                if node not in stored:
                    self.loads.setdefault(node.id, []).append(node)
            elif kind is facts.Attribute or kind is facts.Keyword:
                pending.append(node.value)
                parents[node.value] = node
            elif kind is not facts.Constant:
                if kind in _LINKS:
                    self.links.append(node)
                elif kind in _BINDERS:
                    for target in node.targets if kind is facts.Assign else (node.target,):
                        stored.update(_bound_names(target))
                inner = children(node, True)
                pending += inner
                for child in inner:
                    parents[child] = node

    @cached_property
    def leaks(self) -> bool:
        """Whether its names may be read by code that does not spell them."""
        return "locals" in self.loads or any(type(n) is facts.Include for n in self.links)

    @cached_property
    def macro_imports(self) -> dict[str, list[facts.MacroImport]]:
        found: dict[str, list[facts.MacroImport]] = {}
        for node in self.links:
            if isinstance(node, facts.MacroImport):
                found.setdefault(node.binds, []).append(node)
        return found

    def use_of(self, start: int, end: int) -> Use:
        node = self.nodes.get((start, end))
        return "value" if node is None else self._use(node, frozenset())

    def _use(self, node: Node, seen: frozenset[str]) -> Use:
        parent = self.parents.get(node)
        if parent is None:
            return "value"
        if self.is_tested(node) or zero_test(parent, node) is not None:
            return "zero"
        if _is_small_test(parent, node):
            return "small"
        if isinstance(parent, facts.Exit):
            return "returned" if parent.kind == "return" else "value"
        if (outer := self._same_number(parent, node)) is not None:
            return self._use(outer, seen)
        name = self._name_given(parent)
        if name is None or name in seen or len(seen) > 3 or self.leaks:
            return "value"
        uses = {self._use(load, seen | {name}) for load in self.loads.get(name, ())}
        if isinstance(parent, facts.Walrus):
            uses.add(self._use(parent, seen | {name}))
        if uses == {"zero", "small"}:
            return "small"
        return uses.pop() if len(uses) == 1 else "value"

    def is_tested(self, node: Node) -> bool:
        """Whether only the truth of the expression matters."""
        parent = self.parents.get(node)
        if isinstance(parent, (facts.Branch, facts.While, facts.Conditional)):
            return parent.test is node
        if isinstance(parent, facts.Clause):
            return node in parent.tests
        if isinstance(parent, facts.Boolean):
            return self.is_tested(parent)
        if isinstance(parent, facts.Unary):
            return parent.op == "not"
        return _is_call(parent, "bool", node)

    def _same_number(self, parent: Node, node: Node) -> Node | None:
        """The enclosing expression, if it only unwraps the number."""
        if isinstance(parent, facts.Await) or _is_call(parent, "int", node):
            return parent
        if isinstance(parent, facts.Attribute):
            call = self.parents.get(parent)
            if isinstance(call, facts.Call) and call.func is parent and not call.args:
                return call
        elif isinstance(parent, (facts.Subscript, facts.Boolean)):
            last = parent.index if isinstance(parent, facts.Subscript) else parent.operands[-1]
            if isinstance(last, facts.Constant) and last.value == 0:
                return parent
        return None

    def _name_given(self, parent: Node) -> str | None:
        if isinstance(parent, facts.Assign) and len(parent.targets) == 1:
            return parent.targets[0].id if isinstance(parent.targets[0], facts.Name) else None
        if isinstance(parent, facts.Keyword) and isinstance(self.parents[parent], facts.Scope):
            return parent.name
        return parent.target.id if isinstance(parent, facts.Walrus) else None

    def _takes(self, load: Node) -> tuple[int, int]:
        """Whether this use takes the rows, and whether it only calls a method."""
        parent = self.parents.get(load)
        measured = isinstance(parent, facts.Filter) and parent.name in ("length", "count")
        if measured or _is_call(parent, "len", load) or self.is_tested(load):
            return 0, 0
        return (0, 1) if isinstance(parent, facts.Attribute) or _is_top(parent) else (1, 0)

    def only_measured(self, attribute: str) -> bool:
        """Whether each use of an attribute of that name only asks for its length or truth."""
        return not any(_names(node, attribute) and any(self._takes(node)) for node in self.parents)

    def rows_used(self, name: str, besides: facts.Name | None = None, lazy: bool = True) -> bool:
        """Whether the rows under a name are used for more than their number.

        A method of a `lazy` query makes another query, and so does not use them.
        """
        if name not in self._rows_used:
            each = [self._takes(load) for load in self.loads.get(name, ())]
            self._rows_used[name] = sum(n for n, _ in each), sum(n for _, n in each)
        taken, methods = self._rows_used[name]
        own_taken, own_methods = (0, 0) if besides is None else self._takes(besides)
        return taken > own_taken or (not lazy and methods > own_methods) or "locals" in self.loads


def _is_top(node: Node | None) -> bool:
    """`rows[:3]`, which is a query of its own unless the rows are loaded already."""
    part = node.index if isinstance(node, facts.Subscript) else None
    if not isinstance(part, facts.Slice) or part.lower or part.step:
        return False
    size = part.upper.value if isinstance(part.upper, facts.Constant) else None
    return type(size) is int and size > 0


def zero_test(test: Node | None, count: Node) -> bool | None:
    """True if `test` asks whether the count is above zero, False if the opposite, else None."""
    if not isinstance(test, facts.Compare) or len(test.ops) != 1:
        return None
    left, right = test.operands
    op, other = (test.ops[0], right) if left is count else (MIRRORED.get(test.ops[0], ""), left)
    if isinstance(other, facts.Constant) and type(other.value) is int:
        return ZERO_TESTS.get((op, other.value))
    return None


def _is_small_test(test: Node, count: Node) -> bool:
    if not isinstance(test, facts.Compare) or len(test.ops) != 1 or test.ops[0] not in _ORDERING:
        return False
    other = test.operands[test.operands[0] is count]
    return isinstance(other, facts.Constant) and type(other.value) is int and other.value <= _SMALL


def path_of(node: Node | None) -> str:
    """ "a.b.c" for a name with attributes; "" for anything else."""
    if type(node) is facts.Attribute:
        owner = path_of(node.value)
        return owner and f"{owner}.{node.name}"
    return node.id if type(node) is facts.Name else ""


def unparse(node: Node, names: list[str]) -> str:
    """An expression as text that is the same for the same expression. Its names are collected."""
    if isinstance(node, facts.Name):
        names.append(node.id)
        return node.id
    if isinstance(node, facts.Constant):
        return repr(node.value)
    if isinstance(node, facts.Attribute):
        return f"{unparse(node.value, names)}.{node.name}"
    if isinstance(node, facts.Subscript):
        return f"{unparse(node.value, names)}[{unparse(node.index, names)}]"
    if isinstance(node, facts.Call) and not node.keywords:
        return f"{unparse(node.func, names)}({', '.join([unparse(a, names) for a in node.args])})"
    if isinstance(node, facts.Compare) and len(node.ops) == 1:
        return f" {node.ops[0]} ".join([unparse(part, names) for part in node.operands])
    if isinstance(node, facts.Boolean):
        return "(" + f" {node.op} ".join([unparse(part, names) for part in node.operands]) + ")"
    if isinstance(node, facts.Unary) and node.op == "not":
        return f"not {unparse(node.operand, names)}"
    return f"<{node.start}>"


def _names(node: Node, attribute: str) -> bool:
    if type(node) is facts.Subscript:  # Jinja reads `row["name"]` as `row.name`
        return type(node.index) is facts.Constant and node.index.value == attribute
    return type(node) is facts.Attribute and node.name == attribute


def _is_call(parent: Node | None, name: str, argument: Node) -> bool:
    return (
        isinstance(parent, facts.Call)
        and isinstance(parent.func, facts.Name)
        and parent.func.id == name
        and parent.args == (argument,)
    )


def _bound_names(target: Node) -> list[facts.Name]:
    if isinstance(target, facts.Display):
        return [name for item in target.items for name in _bound_names(item)]
    return [target] if isinstance(target, facts.Name) else []


def _statements(body: tuple[Node, ...]) -> list[Node]:
    found = list(body)
    for node in found:
        if isinstance(node, facts.If):
            found += [*node.branches, *node.otherwise]
        elif isinstance(node, facts.Try):
            for part in (node.body, *node.handlers, node.otherwise, node.final):
                found += part
        elif isinstance(node, (facts.For, facts.While, facts.With, facts.Branch)):
            found += node.body
    return found
