"""The things that a name can stand for."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from pagelint.source import facts, watch
from pagelint.source.places import Span


@dataclass(slots=True, unsafe_hash=True)
class External:
    """Something outside the project, by its dotted name."""

    dotted: str

    @property
    def name(self) -> str:
        """Package and last name ("django.Count"), which is the same by any import path."""
        return _short_name(self.dotted)


@cache
def _short_name(dotted: str) -> str:
    return f"{dotted.partition('.')[0]}.{dotted.rpartition('.')[2]}"


@dataclass(slots=True, unsafe_hash=True)
class Package:
    """A module or package of the project, by its path without ".py"."""

    stem: str


@dataclass(eq=False)
class Scope:
    """A body whose names can be looked up from outside."""

    path: str
    qualname: str
    module: ModuleInfo = field(init=False, repr=False)

    def statements(self) -> tuple[facts.Node, ...]:
        raise NotImplementedError

    def site(self, node: facts.Node) -> Span:
        return Span(self.path, node.start, node.end)

    def inner(self, name: str) -> str:
        return f"{self.qualname}.{name}" if self.qualname else name

    @cached_property
    def names(self) -> watch.WatchedDict[Binding]:
        with watch.recording():  # what matters is which names are then looked up
            found = self._bindings()
        functions = {name for name, one in found.items() if isinstance(one, FunctionInfo)}
        return watch.WatchedDict(found, f"{self.path}::{self.qualname}", functions)

    def _bindings(self) -> dict[str, Binding]:
        found: dict[str, Binding] = {}
        for node in flatten(self.statements()):
            if isinstance(node, facts.Import):
                found[node.binds] = node
            elif isinstance(node, facts.Class):
                found[node.name] = ClassInfo(self.path, self.inner(node.name), self, node)
            elif isinstance(node, facts.Function):
                function = FunctionInfo(self, node, self.inner(node.name))
                if not function.decorators & {"setter", "deleter", "expression", "comparator"}:
                    found[node.name] = function
            elif isinstance(node, facts.Assign):
                for name, variable in self._variables(node):
                    if variable.value or name not in found:
                        found[name] = variable
        return found

    def _variables(self, node: facts.Assign) -> Iterator[tuple[str, Variable]]:
        for target in node.targets:
            if isinstance(target, facts.Name):
                yield target.id, Variable(self, node, target.id)
            elif isinstance(target, facts.Display):
                for index, item in enumerate(target.items):
                    if isinstance(item, facts.Name):
                        yield item.id, Variable(self, node, item.id, index)


@dataclass(eq=False)
class ModuleInfo(Scope):
    # The statements, for a reader that notes by itself which of them it depends on.
    unwatched: tuple[facts.Node, ...] = field(repr=False)

    def __post_init__(self) -> None:
        self.module, self.key = self, f"{self.path}::"
        self._notes: dict[Hashable, Any] = {}

    @property
    def body(self) -> tuple[facts.Node, ...]:
        watch.read(self.key)
        return self.unwatched

    def statements(self) -> tuple[facts.Node, ...]:
        return self.body

    @property
    def notes(self) -> dict[Hashable, Any]:
        """For later stages, to keep what they have worked out from this file alone."""
        watch.read(self.key)
        return self._notes

    @property
    def imports(self) -> list[facts.Import]:
        watch.read(self.key)
        return self._imports

    @cached_property
    def _imports(self) -> list[facts.Import]:
        return [node for node in flatten(self.unwatched) if isinstance(node, facts.Import)]

    @cached_property
    def star_imports(self) -> list[facts.Import]:
        """A change to these counts as one to the whole file."""
        return [node for node in self._imports if node.member == "*"]

    @property
    def packages(self) -> frozenset[str]:
        """The top-level packages that the file imports."""
        watch.read(self.key)
        return self._packages

    @cached_property
    def _packages(self) -> frozenset[str]:
        return frozenset(i.module.partition(".")[0] for i in self._imports if not i.level)

    def imports_any(self, packages: Sequence[str]) -> bool:
        """Unlike `packages`, the answer depends on no other import."""
        for package in packages:
            self.names.look_up(package)
        return not self._packages.isdisjoint(packages)

    @property
    def classes(self) -> list[ClassInfo]:
        return [symbol for symbol in self.names.values() if isinstance(symbol, ClassInfo)]


@dataclass(eq=False)
class TemplateInfo(ModuleInfo):
    language: facts.Language


@dataclass(eq=False)
class ClassInfo(Scope):
    outer: Scope = field(repr=False)
    node: facts.Class = field(repr=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.module, self.key = self.outer.module, f"{self.path}::{self.qualname}"

    def statements(self) -> tuple[facts.Node, ...]:
        return self.node.body.get()

    @property
    def name(self) -> str:
        return self.node.name


@dataclass(eq=False, slots=True)
class FunctionInfo:
    # The class or module that holds it; for a nested function, the one that holds its parent.
    scope: Scope = field(repr=False)
    node: facts.Function = field(repr=False)
    qualname: str
    nested: bool = False
    key: str = field(init=False, repr=False)
    owner: ClassInfo | None = field(init=False, repr=False)
    # The last name of each decorator: "get" for `@app.get("/")`.
    decorators: frozenset[str] = field(init=False, repr=False)
    is_property: bool = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.key = f"{self.scope.path}::{self.qualname}"
        self.owner = self.scope if type(self.scope) is ClassInfo else None
        names = self.decorators = frozenset(map(last_name, self.node.decorators))
        self.is_property = bool(names) and any(
            name.lower().endswith("property") or name == "reify" for name in names
        )

    @property
    def site(self) -> Span:
        return self.scope.site(self.node)


@dataclass(eq=False, slots=True)
class Variable:
    """A name assigned at module or class level; `index` is its place in an unpacked tuple."""

    scope: Scope = field(repr=False)
    node: facts.Assign = field(repr=False)
    name: str
    index: int | None = None

    @property
    def value(self) -> facts.Node | None:
        return self.node.value

    @property
    def site(self) -> Span:
        return self.scope.site(self.node)


Binding = ClassInfo | FunctionInfo | Variable | facts.Import
Symbol = ClassInfo | FunctionInfo | Variable | Package | External


def flatten(body: tuple[facts.Node, ...]) -> Iterator[facts.Node]:
    """The statements of a body and of its `if`, `try` and `with`; the likelier side comes last."""
    for node in body:
        if type(node) is facts.If:
            yield from flatten(node.otherwise)
            for branch in reversed(node.branches):
                yield from flatten(branch.body)
        elif type(node) is facts.Try:
            for part in (*node.handlers, node.body, node.otherwise, node.final):
                yield from flatten(part)
        elif type(node) is facts.With:
            yield from flatten(node.body)
        else:
            yield node


def last_name(node: facts.Node | None) -> str:
    """The last name in `a.b.c`, `a.b.c(...)` or `a.b.c[...]`."""
    if type(node) is facts.Name:
        return node.id
    if type(node) is facts.Attribute:
        return node.name
    if type(node) is facts.Call:
        return last_name(node.func)
    return last_name(node.value) if type(node) is facts.Subscript else ""


def keyword(call: facts.Call | facts.Class, name: str) -> facts.Node | None:
    return next((k.value for k in call.keywords if k.name == name), None)


def argument(call: facts.Call, index: int, name: str) -> facts.Node | None:
    return call.args[index] if index < len(call.args) else keyword(call, name)
