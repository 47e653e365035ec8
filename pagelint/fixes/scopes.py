"""Which names each scope of a Python file binds and reads, and which reads may find no value.

It works on Python's own tree, because the facts leave out `del`, `global` and `except ... as`.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# The names that have a value on every path to a place; None if no path leads there.
_Sure = set[str] | None


@dataclass(eq=False)
class Scope:
    # As in "Topic.save"; "" for the module.
    name: str
    parent: Scope | None = None
    is_function: bool = False
    # How often each name gets a value that does not come from its old one.
    bound: Counter[str] = field(default_factory=Counter)
    imported: set[str] = field(default_factory=set)
    reads: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    # The reads that some path reaches before it has bound or read the name in this scope.
    early: Counter[str] = field(default_factory=Counter)
    outside: set[str] = field(default_factory=set)

    def owner(self, name: str) -> Scope | None:
        """The scope whose variable the name is here. A function does not see a class's names."""
        scope: Scope | None = self
        while scope is not None:
            is_visible = scope is self or scope.is_function or scope.parent is None
            if is_visible and name in scope.bound and name not in scope.outside:
                return scope
            scope = scope.parent
        return None


def scopes_of(tree: ast.Module, is_wanted: Callable[[Definition], bool]) -> dict[str, Scope]:
    """Of the functions that stand in no other, only the wanted ones are read."""
    found = {"": Scope("")}
    _Reader(found[""], found, is_wanted).block(tree.body, set())
    return found


def _common(ends: Iterable[_Sure]) -> _Sure:
    reached = [sure for sure in ends if sure is not None]
    return set.intersection(*reached) if reached else None


class _Reader:
    def __init__(
        self, scope: Scope, found: dict[str, Scope], is_wanted: Callable[[Definition], bool]
    ) -> None:
        self.scope, self.found, self.is_wanted = scope, found, is_wanted
        self.breaks: list[_Sure] = []
        # The variables of the comprehensions around the node that is being read.
        self.hidden: set[str] = set()

    def block(self, body: Iterable[ast.stmt], before: _Sure) -> _Sure:
        sure = None if before is None else set(before)
        for node in body:
            after = self.statement(node, set(self.scope.bound) if sure is None else sure)
            sure = None if sure is None else after
        return sure

    def statement(self, node: ast.stmt, sure: set[str]) -> _Sure:
        if isinstance(node, ast.If):
            self.read(node.test, sure)
            never_runs = ast.unparse(node.test).endswith("TYPE_CHECKING")
            ways = [node.orelse] if never_runs else [node.body, node.orelse]
            return _common([self.block(way, sure) for way in ways])
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            return self.loop(node, sure)
        if isinstance(node, ast.Try | ast.TryStar):
            return self.attempt(node, sure)
        if isinstance(node, ast.With | ast.AsyncWith):
            self.read_all(node.items, sure)
            return self.block(node.body, sure)
        if isinstance(node, ast.Match):
            self.read(node.subject, sure)
            ends: list[_Sure] = [sure]
            for case in node.cases:
                self.read_all((case.pattern, case.guard), matched := set(sure))
                ends.append(self.block(case.body, matched))
            return _common(ends)
        if isinstance(node, Definition | ast.ClassDef):
            self.definition(node, sure)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                self.bind(name := alias.asname or alias.name.partition(".")[0], sure)
                self.scope.imported.add(name)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            self.scope.outside.update(node.names)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            self.assignment(node, sure)
        else:
            self.read(node, sure)
        if isinstance(node, ast.Break):
            self.breaks.append(sure)
        return None if isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue) else sure

    def loop(self, node: ast.For | ast.AsyncFor | ast.While, sure: set[str]) -> _Sure:
        head = node.test if isinstance(node, ast.While) else node.iter
        self.read(head, sure)
        outer, self.breaks = self.breaks, []
        self.read(getattr(node, "target", None), inside := set(sure))
        self.block(node.body, inside)
        breaks, self.breaks = self.breaks, outer
        is_endless = isinstance(head, ast.Constant) and head.value is True
        return _common([*breaks, self.block(node.orelse, None if is_endless else sure)])

    def attempt(self, node: ast.Try | ast.TryStar, sure: set[str]) -> _Sure:
        ends = [self.block(node.orelse, self.block(node.body, sure))]
        for handler in node.handlers:
            self.read(handler.type, caught := set(sure))
            if handler.name:
                self.bind(handler.name, caught)
            end = self.block(handler.body, caught)
            ends.append(end if end is None else end - {handler.name})
        after, final = _common(ends), self.block(node.finalbody, sure)
        return None if after is None or final is None else after | final

    def assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign, sure: set[str]) -> None:
        if node.value is None:
            return
        self.read(node.value, sure)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self.use(node.target.id, sure)
        taken = {one.id for one in ast.walk(node.value) if isinstance(one, ast.Name)}
        self.read_all(targets, sure)
        for name in _stored(targets):
            self.scope.bound[name] -= name in taken or isinstance(node, ast.AugAssign)

    def definition(self, node: Definition | ast.ClassDef, sure: set[str]) -> None:
        self.read_all(node.decorator_list, sure)
        if isinstance(node, ast.ClassDef):
            self.read_all((*node.bases, *node.keywords), sure)
            self.inner(node.name, is_function=False).block(node.body, set())
        else:
            self.read_all((*node.args.defaults, *node.args.kw_defaults), sure)
            if self.scope.is_function or self.is_wanted(node):
                inner, given = self.inner(node.name, is_function=True), set[str]()
                for name in _parameters(node.args):
                    inner.bind(name, given)
                inner.block(node.body, given)
        self.bind(node.name, sure)

    def inner(self, name: str, is_function: bool) -> _Reader:
        """Definitions of one name, such as a property's two, share a scope."""
        name = f"{self.scope.name}.{name}".lstrip(".")
        scope = self.found.setdefault(name, Scope(name, self.scope, is_function))
        return _Reader(scope, self.found, self.is_wanted)

    def read_all(self, nodes: Iterable[ast.AST | None], sure: set[str]) -> None:
        for node in nodes:
            self.read(node, sure)

    def read(self, node: ast.AST | None, sure: set[str]) -> None:
        if isinstance(node, ast.Name):
            self.variable(node, sure)
        elif isinstance(node, ast.NamedExpr):
            self.read_all((node.value, node.target), sure)
        elif isinstance(node, ast.IfExp):
            self.read(node.test, sure)
            self.read(node.body, set(sure))
            self.read(node.orelse, set(sure))
        elif isinstance(node, ast.Lambda):
            self.read_all((*node.args.defaults, *node.args.kw_defaults), sure)
            self.within(_parameters(node.args), [node.body], sure)
        elif isinstance(node, _COMPREHENSIONS):
            first, *others = clauses = node.generators
            self.read(first.iter, sure)
            parts = [one for one in ast.iter_child_nodes(node) if one not in clauses]
            self.within(_stored(one.target for one in clauses), [*first.ifs, *others, *parts], sure)
        elif node is not None:
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                self.scope.calls[node.func.id] += 1
            self.read_all(ast.iter_child_nodes(node), sure)
            if name := getattr(node, "name", None) or getattr(node, "rest", None):  # in a pattern
                self.bind(str(name), sure)

    def within(self, own: Iterable[str], parts: list[ast.AST], sure: set[str]) -> None:
        outer, self.hidden = self.hidden, {*self.hidden, *own}
        self.read_all(parts, set(sure))
        self.hidden = outer

    def variable(self, node: ast.Name, sure: set[str]) -> None:
        if node.id in self.hidden:
            return
        if isinstance(node.ctx, ast.Store):
            return self.bind(node.id, sure)
        self.use(node.id, sure)
        if isinstance(node.ctx, ast.Del):
            sure.discard(node.id)

    def use(self, name: str, sure: set[str]) -> None:
        self.scope.reads[name] += 1
        if name not in sure:
            self.scope.early[name] += 1
            sure.add(name)  # or the read has raised

    def bind(self, name: str, sure: set[str]) -> None:
        self.scope.bound[name] += 1
        sure.add(name)


def _stored(targets: Iterable[ast.AST]) -> Iterator[str]:
    for node in (node for target in targets for node in ast.walk(target)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _parameters(given: ast.arguments) -> list[str]:
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [one.arg for one in every if one]
