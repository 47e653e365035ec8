"""Says a per-row query's own arguments again, inside a subquery somewhere else."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pagelint.fixes import effects
from pagelint.fixes.counts import escapes, guards
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.readers import Path, Reader, row_path
from pagelint.fixes.draft import Draft, require
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.walk import children
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import MIRRORED, path_of
from pagelint.syntax.values import following

_UNMOVABLE = (facts.Comprehension, facts.Function, facts.Walrus, facts.Await, facts.Interpolation)
# Their calls only build SQL, so it does not matter when they run.
_BUILDERS = ("django.db.models", "sqlalchemy", "sqlmodel")
_CONNECTIVES = ("Q", "and_", "or_", "not_")
_SETTING_UP = {"__init__", "setup", "dispatch", "initial", "get", "post", "handle"}
Outer = Callable[[Path], str]


class Sketch:
    """For shown code: names stay as they are, and the libraries' are imported above it."""

    def __init__(self, case: Case[Any]) -> None:
        self.evidence = case.evidence
        self.case = case
        self._imports: dict[str, set[str]] = {}

    def library(self, name: str, module: str) -> str:
        self._imports.setdefault(module, set()).add(name)
        return name

    def model(self, key: str) -> str:
        return self.evidence.schema[key].name or "Model"

    def string(self, value: str) -> str:
        return f'"{value}"'

    def code(self, *parts: str) -> str:
        imports = sorted(self._imports.items())
        lines = [f"from {module} import {', '.join(sorted(names))}" for module, names in imports]
        return "\n\n".join(filter(None, ("\n".join(lines), "\n".join(parts))))


class Move(Sketch):
    """For an applied fix: each name must mean at the new place what it meant at the old one."""

    def __init__(self, case: Case[Any], draft: Draft, reader: Reader, place: NodeRef) -> None:
        super().__init__(case)
        self.draft = draft
        self.reader = reader
        self.place = place
        # The attributes of the row that the variables stand for, in the code that is being moved.
        self.bound = reader.bound
        # Whether the new code runs when the file is imported.
        self.is_early = not place.functions

    def library(self, name: str, module: str) -> str:
        return self.draft.library(self.place, name, module)

    def model(self, key: str) -> str:
        name = self.evidence.schema[key].name
        # A project that loads its models by name may have swapped this one.
        loaded = self.place.module.names.get(name)
        if isinstance(loaded, Variable) and last_name(loaded.value) in ("get_model", "load_model"):
            call, index = loaded.value, self.evidence.index
            said = [str(index.constant(loaded.scope, one)) for one in getattr(call, "args", ())]
            require(self.evidence.schema.named(".".join(said)) is self.evidence.schema[key])
            require(self.place.functions or loaded.node.start < self.place.node.start)
            return name
        # One that is defined under a condition may not be there to import.
        cls = self.evidence.index.find_class(key)
        require(cls and cls.name == name and cls.node in cls.module.body)
        return self.draft.project(self.place, key)

    def string(self, value: str) -> str:
        return self.draft.string(self.place, value)

    def say(self, ref: NodeRef, outer: Outer) -> str:
        require("#" not in ref.text and not re.search(r"'''|\"\"\"", ref.text))

        # A value that the field refuses raises where the query is built.
        guarded = (one for one in ref.upwards() if isinstance(one.node, facts.Try))
        require(all(one.site.holds(self.place.site) for one in guarded))

        def replace(inner: NodeRef) -> str | None:
            node = inner.node
            require(not isinstance(node, _UNMOVABLE))
            if (path := row_path(node, self.bound)) is not None:
                require(_is_operand(inner, ref, self.case.orm))
                self._check_same_row(inner)
                return outer(path)
            if not inner.site.path.endswith(".py"):
                require(isinstance(node, facts.Constant | facts.Keyword))
                return repr(node.value) if isinstance(node, facts.Constant) else None
            if isinstance(node, facts.Call):
                self._check_call(inner)
            return self._name(inner, node.id) if isinstance(node, facts.Name) else None

        return _rewritten(ref, replace)

    def _check_same_row(self, ref: NodeRef) -> None:
        """In a query that is begun before the loop, the row's variable means something else."""
        count, name = self.reader.count, path_of(ref.node).partition(".")[0]
        is_in_python = count and count.functions and count.site.path.endswith(".py")
        if count and is_in_python and count.functions[-1:] == ref.functions[-1:]:
            here, there = ([b.node for b in variables.reaching(s, name)] for s in (ref, count))
            require(here == there)

    def _check_call(self, call: NodeRef) -> None:
        first = list(call.links())[-1]
        found = self.evidence.index.resolve(call.module, first.node)
        if isinstance(found, ClassInfo) and found.key in self.evidence.schema.models:
            require(not any(last_name(link.node) in ("objects", "query") for link in call.links()))
        else:
            require(isinstance(found, External))
            assert isinstance(found, External)
            dotted = f"{found.dotted}.{last_name(call.node)}"
            is_pure = not self.is_early and effects.is_pure(self.evidence, call)
            require(dotted.startswith(_BUILDERS) or is_pure)

    def _name(self, ref: NodeRef, name: str) -> str:
        place = self.place
        binders = variables.mentions(ref, name)[1] if ref.functions else []
        if binders:
            since = min(place.node.start, ref.node.start)
            require(ref.functions[-1:] == place.functions[-1:] and not self.is_early)
            require(all(bound.node.end <= since for bound in binders))
            self._check_unguarded(ref)
            self._check_steady(ref, name, since)
            require(not any(_is_iterator(getattr(bound.node, "value", None)) for bound in binders))
            # With no rows the item was never looked up, and it may not be there.
            require(not isinstance(ref.holder, facts.Subscript))
            return name
        found = self.evidence.index.lookup(ref.module, name)
        if isinstance(found, External):
            module, _, last = found.dotted.rpartition(".")
            if module == "builtins" or (not module and ref.module is place.module):
                return name
            require(module)
            if last == "settings":
                self._check_unguarded(ref)
            return self.library(last, module)
        if isinstance(found, ClassInfo | FunctionInfo):
            return self.draft.project(place, found.key)
        if not isinstance(found, Variable):
            raise Unfixable
        if self.evidence.index.constant(ref.module, ref.node) is None:
            self._check_unguarded(ref)
        if ref.functions:
            self._check_steady(ref, name, 0)
        return self.draft.project(place, f"{found.scope.path}::{found.name}")

    def _check_unguarded(self, ref: NodeRef) -> None:
        """A test on the way to the count may be what makes the value fit to use."""
        way = (one for one in (ref, *self.reader.way) if one.site.path.endswith(".py"))
        require(not any(guards.is_guarded(one, self.place) for one in way))

    def _check_steady(self, ref: NodeRef, name: str, since: int) -> None:
        """What the count takes from a variable must be the same for each row."""
        links = [ref, *following(ref)]
        paths = {path_of(link.node) for link in links} - {"", "self"}
        scope = variables.function_of(ref)
        # Any other method may run in the loop, and change an attribute.
        wider = scope.parent if name == "self" and scope.parent else scope
        for one in variables.below(wider):
            if path_of(one.node) not in paths:
                continue
            if one.functions[-1:] == [scope.node]:
                is_later = one.node.start >= since
            else:
                is_later = not {function.name for function in one.functions} & _SETTING_UP
            uses = escapes.holders(self.evidence, [one]) if is_later else ()
            require(not any(escapes.is_changed(use) for use in uses))


def _is_operand(value: NodeRef, argument: NodeRef, orm: str) -> bool:
    """Whether the ORM, and not Python, works on it: only then can a column take its place."""
    holder = value.holder
    if isinstance(holder, facts.Compare):
        is_sql = orm in ("sqlalchemy", "peewee") and len(holder.ops) == 1
        if not is_sql or holder.ops[0] not in MIRRORED:
            return False
    elif not isinstance(holder, facts.Keyword):
        return False
    outer = [one.node for one in value.upwards() if argument.site.holds(one.site)][2:]
    return all(
        getattr(node, "op", "") in ("&", "|", "~")
        or (isinstance(node, facts.Call) and last_name(node) in _CONNECTIVES)
        for node in outer
    )


def _is_iterator(node: facts.Node | None) -> bool:
    """Whether the first row's count would have used it up."""
    is_lazy = isinstance(node, facts.Call) and last_name(node) in ("iter", "map", "filter", "zip")
    return getattr(node, "kind", "") == "generator" or (
        is_lazy and isinstance(getattr(node, "func", None), facts.Name)
    )


def arguments_of(call: NodeRef) -> list[NodeRef]:
    assert isinstance(call.node, facts.Call)
    return [call.child(node) for node in (*call.node.args, *call.node.keywords)]


def _rewritten(ref: NodeRef, replace: Callable[[NodeRef], str | None]) -> str:
    """The expression on one line, with the outermost parts that `replace` has words for."""
    code = replace(ref)
    if code is not None:
        return code
    pieces: list[str] = []
    done = ref.node.start
    for node in sorted(children(ref.node), key=lambda node: node.start):
        pieces += _joined(ref.source[done : node.start]), _rewritten(ref.child(node), replace)
        done = node.end
    if not pieces:
        return re.sub(r"\s*\n\s*", " ", ref.text)
    return "".join([*pieces, _joined(ref.source[done : ref.node.end])])


def _joined(between: str) -> str:
    between = re.sub(r"#.*|\\\n", "", between)
    between = re.sub(r"(?<=[(\[])\s+|\s+(?=[)\].])", "", between)
    return re.sub(r"\s+", " ", between)
