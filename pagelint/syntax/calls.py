"""Which of the project's functions a place is in, which one a call runs, and what that returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.project.index import Index


def class_of(index: Index, ref: NodeRef) -> ClassInfo | None:
    """The innermost class around the node, unless a function defines it."""
    classes = [outer.node.name for outer in ref.upwards() if isinstance(outer.node, facts.Class)]
    return (
        index.find_class(f"{ref.module.path}::{'.'.join(reversed(classes))}") if classes else None
    )


def function_of(index: Index, ref: NodeRef) -> FunctionInfo | None:
    """The outermost function or method whose body the node is in."""
    if not ref.functions:
        return None
    node, definition = ref.functions[-1], variables.function_of(ref)
    scope = class_of(index, definition) or ref.module
    found = scope.names.get(node.name)
    is_known = isinstance(found, FunctionInfo) and found.node is node
    return (
        found
        if isinstance(found, FunctionInfo) and is_known
        else FunctionInfo(scope, node, scope.inner(node.name))
    )


def is_self(node: facts.Node) -> bool:
    """`self`, `cls` or `super()`."""
    is_super = isinstance(node, facts.Call) and last_name(node) == "super"
    return is_super or path_of(node) in ("self", "cls")


def is_builtin(ref: NodeRef, *names: str) -> bool:
    """Whether it calls one of these built-in functions, with one argument."""
    node = ref.node
    if not isinstance(node, facts.Call) or not isinstance(node.func, facts.Name):
        return False
    is_plain = len(node.args) == 1 and not node.keywords
    return is_plain and node.func.id in names and node.func.id not in ref.module.names


def named(index: Index, ref: NodeRef) -> FunctionInfo | None:
    """The function that `f`, `module.f`, `self.f` or `super().f` names, subclasses aside."""
    node, cls = ref.node, class_of(index, ref)
    found: object
    if isinstance(node, facts.Attribute) and cls and is_self(node.value):
        found = index.member(cls, node.name, cls if isinstance(node.value, facts.Call) else None)
    else:
        first = path_of(node).partition(".")[0]
        is_parameter = any(p.name == first for f in ref.functions for p in f.parameters)
        found = None if is_parameter else index.resolve(ref.module, node)
    return found if isinstance(found, FunctionInfo) else None


def exits(definition: NodeRef) -> list[NodeRef]:
    """A function's own `return` statements."""
    return [
        ref
        for ref in variables.below(definition)
        if isinstance(ref.node, facts.Exit)
        and ref.node.kind == "return"
        and ref.functions[0] is definition.node
    ]


def returned(definition: NodeRef) -> list[NodeRef]:
    """The expressions that a function returns."""
    given = ((ref, getattr(ref.node, "value", None)) for ref in exits(definition))
    return [ref.child(value) for ref, value in given if value]
