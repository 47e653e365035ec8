"""Strips arguments of what a function can't tell apart, so that more calls share its summary.

An inherited method is followed for a stand-in: an object of the furthest ancestor in which each
name that it reads from `self`, directly or through other methods, means the same. A dictionary,
such as a template's context, keeps only the keys that the function reads.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.values.domain import Function, Instance, Mapping, Value, mapping, with_attribute
from pagelint.project.symbols import ClassInfo, FunctionInfo
from pagelint.source import facts
from pagelint.syntax.usage import Usage, path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

# A name, and the class after which `super()` looks for it.
_Lookup = tuple[str, ClassInfo | None]


@dataclass(slots=True)
class _StandIn:
    cls: ClassInfo
    names: frozenset[str]


def stripped(frame: Frame, function: Function, given: dict[str, Value]) -> dict[str, Value]:
    """`given` itself, if the function can tell all of it apart."""
    arguments = given
    for index, (name, value) in enumerate(given.items()):
        if index == 0 and value is function.bound:
            kept = _stand_in(frame, function.info, value)
        elif type(value) is Mapping and value.entries:
            kept = _trimmed(frame, function.info, name, value)
        else:
            continue
        if kept is not value:
            arguments = arguments | {name: kept}
    return arguments


def _stand_in(frame: Frame, info: FunctionInfo, this: Value) -> Value:
    """What the method can't tell from `this`, which is an object or a class."""
    cls = this.cls if type(this) is Instance else this
    if type(cls) is not ClassInfo or info.owner in (None, cls) or info.nested:
        return this
    found = frame.index.memo.get(("stand-in", cls, info), lambda: _find(frame, cls, info), None)
    if found is None:
        return this
    if type(this) is not Instance:
        return this if frame.schema.of_class(cls.key) else found.cls
    used = tuple([pair for pair in this.attributes if pair[0] in found.names])
    return Instance(found.cls, used, this.flags)


def restore(this: Value, changed: Value) -> Value:
    """The real argument, with what the function has changed in the stripped one."""
    if type(this) is Mapping and type(changed) is Mapping:
        return mapping(this.entries + changed.entries, changed.rest)
    if type(this) is Instance and type(changed) is Instance:
        for name, value in changed.attributes:
            if (name, value) not in this.attributes:
                this = with_attribute(this, name, value)
                assert type(this) is Instance
    return this


def _trimmed(frame: Frame, info: FunctionInfo, name: str, given: Mapping) -> Mapping:
    def gather() -> frozenset[str] | None:
        frame.index.memo.read(info.scope.path)
        info.node.body.get()  # which marks it as read
        usage = frame.machine.syntax.usage(info.node)
        keys = [_key_read(usage, load) for load in usage.loads.get(name, ())]
        return None if None in keys or "locals" in usage.loads else frozenset(filter(None, keys))

    keys = frame.index.memo.get(("keys", info, name), gather, None)
    if keys is None:
        return given
    return mapping([pair for pair in given.entries if pair[0] in keys], given.rest)


def _key_read(usage: Usage, load: facts.Node) -> str | None:
    """The key in `values["key"]` or `values.get("key")`."""
    node, key = usage.parents.get(load), None
    if type(node) is facts.Subscript and node.value is load:
        key = node.index
    elif type(node) is facts.Attribute and node.name == "get":
        node = usage.parents.get(node)
        key = node.args[0] if type(node) is facts.Call and node.args else None
    return key.value if type(key) is facts.Constant and isinstance(key.value, str) else None


def _find(frame: Frame, cls: ClassInfo, info: FunctionInfo) -> _StandIn | None:
    index, machine = frame.index, frame.machine
    members: dict[_Lookup, object] = {}
    methods = [info]
    for method in methods:
        lookups = _lookups(frame, method)
        if lookups is None:
            return None
        for name, after in lookups - members.keys():
            member = members[name, after] = index.member(cls, name, after)
            if member is None and (name in machine.methods or name in machine.attributes):
                return None  # a library answers, from all that the class declares
            if type(member) is FunctionInfo and member not in methods:
                methods.append(member)
    owners = {method.owner for method in methods}
    for base in reversed(index.ancestors(cls)):
        if owners.issubset(index.mro(base)) and all(
            index.member(base, name, after) is member for (name, after), member in members.items()
        ):
            return _StandIn(base, frozenset([name for name, _ in members]))
    return None


def _lookups(frame: Frame, method: FunctionInfo) -> set[_Lookup] | None:
    """What a method reads or sets on `self`; None if it does more with it."""

    def gather() -> set[_Lookup] | None:
        frame.index.memo.read(method.scope.path)
        method.node.body.get()  # which marks it as read
        if "staticmethod" in method.decorators:
            return set()
        usage, parameters = frame.machine.syntax.usage(method.node), method.node.parameters
        if not parameters or parameters[0].kind != "plain" or "locals" in usage.loads:
            return None
        found: set[_Lookup] = set()
        uses: list[tuple[facts.Node, ClassInfo | None]] = [
            *((load, None) for load in usage.loads.get(parameters[0].name, ())),
            *((usage.parents.get(n, n), method.owner) for n in usage.loads.get("super", ())),
        ]
        for node, after in uses:
            name = _name_read(usage, node)
            if name is None or _is_in_closure(usage, node):
                return None
            found |= {(name, after)} if name else set()
        return found

    return frame.index.memo.get(("self", method), gather, None)


def _name_read(usage: Usage, node: facts.Node) -> str | None:
    """The attribute that is taken from `node`; "" if it is only named, and None if it is used."""
    parent = usage.parents.get(node)
    if type(parent) is facts.Attribute:
        if parent.name == "__class__":
            return "" if getattr(usage.parents.get(parent), "name", "") == "__name__" else None
        return parent.name
    if type(parent) is facts.Call and node in parent.args:
        function = path_of(parent.func)
        if function in ("super", "hasattr"):
            return ""
        second = getattr(parent.args[1], "value", None) if parent.args[1:] else None
        if function in ("getattr", "setattr") and isinstance(second, str):
            return second
    return None


def _is_in_closure(usage: Usage, node: facts.Node) -> bool:
    """A nested function takes `self` along to wherever it goes."""
    while (parent := usage.parents.get(node)) is not None:
        if type(parent) is facts.Function:
            return True
        node = parent
    return False
