"""Compares two versions of a Python file: which definitions changed, and where the rest moved."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pagelint.project.symbols import ModuleInfo, flatten
from pagelint.run.shift import Shift
from pagelint.source import facts
from pagelint.source.codec import values_of
from pagelint.source.lazy import Lazy
from pagelint.source.walk import walk
from pagelint.source.watch import inner_key

Body = tuple[facts.Node, ...]


@dataclass
class Difference:
    """Parts and names are keys as in `source.watch`."""

    # Whether something changed that any reader of the file may depend on.
    whole: bool = False
    # The functions that changed, and the classes and the module whose list of members did.
    parts: set[str] = field(default_factory=set)
    # The members that were added, removed or declared differently, each with its bare name.
    names: dict[str, str] = field(default_factory=dict)
    # The new offsets of the code that is still there, by the old ones.
    starts: dict[int, int] = field(default_factory=dict)
    ends: dict[int, int] = field(default_factory=dict)
    # If it is given, code counts as the same only where its lines are.
    shift: Shift | None = None

    @property
    def only_moves(self) -> bool:
        return not (self.whole or self.parts)

    def moved(self, start: int, end: int) -> tuple[int, int] | None:
        """None for a range that is not known to be the same code as before."""
        if start == end:
            return None if start else (0, 0)
        if start in self.starts and end in self.ends:
            return self.starts[start], self.ends[end]
        return None


def compare(path: str, old: object, new: object, shift: Shift | None = None) -> Difference:
    found = Difference(shift=shift)
    if isinstance(old, facts.Module) and isinstance(new, facts.Module):
        before, after = (ModuleInfo(path, "", one.body) for one in (old, new))
        found.whole = not _compare_members(old.body, new.body, before.key, found)
        found.names |= {before.key + name: name for name in before.packages ^ after.packages}
    else:
        found.whole = True
    return found


def parts_naming(path: str, module: object, name: str) -> set[str]:
    """The functions that have the word in an attribute or a string; or else the whole file."""
    if not isinstance(module, facts.Module):
        return {path}
    found, bodies = set(), [module.body]
    for body in bodies:
        for node in walk(body):
            if isinstance(node, facts.Class):
                bodies.append(node.body.get())
            elif not isinstance(node, facts.Function):
                found |= {path} if _names(node, name) else set()
            elif any(_names(one, name) for one in walk(node.body.get(), bodies=True)):
                found.add(node.body.key or path)
    return found


def _names(node: facts.Node, name: str) -> bool:
    text = node.value if isinstance(node, facts.Constant) else getattr(node, "name", None)
    return isinstance(text, str) and name in text


def _same_statements(old: Body, new: Body, scope: str, found: Difference) -> bool:
    """Whether they are the same but for the bodies of definitions, whose changes are noted."""
    return len(old) == len(new) and all(
        _same_statement(one, other, scope, found) for one, other in zip(old, new, strict=True)
    )


def _same_statement(old: facts.Node, new: facts.Node, scope: str, found: Difference) -> bool:
    if not isinstance(old, facts.Function | facts.Class) or old.name == "<lambda>":
        return _same(old, new, found)
    if not isinstance(new, type(old)) or not _same(old, new, found, but=old.body):
        return False
    key = inner_key(scope, old.name)
    if isinstance(old, facts.Class):
        return _compare_members(old.body.get(), new.body.get(), key, found)
    if not _same(old.body, new.body, found):
        found.parts.add(key)
    return True


def _compare_members(old: Body, new: Body, key: str, found: Difference) -> bool:
    """False if the change is more than one of members with plain names."""
    before, after = _by_name(old), _by_name(new)
    same = {
        name
        for name in before.keys() & after.keys()
        if _same_statements(before[name], after[name], key, found)
    }
    changed = (before.keys() | after.keys()) - same
    if changed:
        names = {inner_key(key, name): name for name in changed}
        found.names |= names
        found.parts |= {key, *names}
    kept_old, kept_new = ([n for n in map(_name, body) if n in same] for body in (old, new))
    # What is followed inside a class depends on its heading, but never looks up its name.
    classes = (node.name for node in flatten(old) if isinstance(node, facts.Class))
    return changed.isdisjoint(("", "*", *classes)) and kept_old == kept_new


def _name(node: facts.Node) -> str:
    if isinstance(node, facts.Function | facts.Class):
        return node.name
    if isinstance(node, facts.Import):
        return node.binds
    if isinstance(node, facts.Assign) and len(node.targets) == 1:
        return node.targets[0].id if isinstance(node.targets[0], facts.Name) else ""
    return ""


def _by_name(body: Body) -> dict[str, Body]:
    found: dict[str, Body] = defaultdict(tuple)
    for node in body:
        found[_name(node)] += (node,)
    return dict(found)


def _same(old: object, new: object, found: Difference, but: object = None) -> bool:
    """Whether they differ only in offsets, which are then noted."""
    nodes = []
    pending: list[tuple[Any, Any]] = [(old, new)]
    for one, other in pending:
        kind = type(one)
        if kind is not type(other):
            return False
        if kind is tuple:
            if len(one) != len(other):
                return False
            pending += zip(one, other, strict=True)
        elif kind is Lazy:
            if one is not but:
                pending.append((one.get(), other.get()))
        elif isinstance(one, facts.Node):
            nodes.append((one, other))
            pending += zip(values_of(one)[2:], values_of(other)[2:], strict=True)
        elif one != other:
            return False
    if shift := found.shift:
        return all(shift.span(one.start, one.end) == (new.start, new.end) for one, new in nodes)
    for one, other in nodes:
        found.starts[one.start], found.ends[one.end] = other.start, other.end
    return True
