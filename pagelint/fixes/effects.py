"""Which code is known to leave the database, and the objects of a session, as they are."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_PURE = {"abs", "bool", "dict", "divmod", "float", "frozenset", "int", "isinstance", "len", "list"}
_PURE |= {"max", "min", "range", "round", "set", "sorted", "str", "sum", "tuple"}
_PURE_MODULES = ("datetime.", "decimal.", "math.", "uuid.UUID", "django.utils.timezone.")
_QUERY_STRINGS = ("GET", "POST", "args", "query_params", "params")


def is_pure(evidence: Evidence, call: NodeRef) -> bool:
    """Whether the call changes nothing, and gives much the same whenever it runs."""
    first = list(call.links())[-1]
    if not isinstance(first.node, facts.Name):
        return False
    if first.functions and (binders := variables.mentions(first, first.node.id)[1]):
        imports = [one.node for one in binders if isinstance(one.node, facts.Import)]
        is_imported = len(imports) == len(binders) == 1
        found = evidence.index.imported(call.module.path, imports[0]) if is_imported else None
    else:
        found = evidence.index.lookup(call.module, first.node.id)
    if not isinstance(found, External):
        return False
    rest = [link.node.name for link in call.links() if isinstance(link.node, facts.Attribute)]
    dotted = ".".join([found.dotted, *reversed(rest)])
    return dotted.removeprefix("builtins.") in _PURE or dotted.startswith(_PURE_MODULES)


def is_inert(evidence: Evidence, statement: NodeRef) -> bool:
    """Whether it only computes local values from others and from the request, or gives up."""
    for ref in variables.below(statement):
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Await | facts.Yield | facts.With | facts.Other):
            return False
        if isinstance(node, facts.Attribute) and variables.binder(ref):
            return False
        if isinstance(node, facts.Call):
            leaves = isinstance(ref.statement.node, facts.Exit) or last_name(node) == "abort"
            reads = call and call[1] == "get" and last_name(call[0].node) in _QUERY_STRINGS
            if not (leaves or reads or is_pure(evidence, ref)):
                return False
    return True


def is_unknown_call(ref: NodeRef) -> bool:
    """Whether it calls a value, such as a callback, where other calls name what they run."""
    node = ref.node
    if not isinstance(node, facts.Call) or isinstance(node.func, facts.Attribute):
        return False
    if not isinstance(node.func, facts.Name):
        return True
    binders = variables.mentions(ref, node.func.id)[1] if ref.functions else []
    is_named = all(isinstance(one.node, facts.Import | facts.Function) for one in binders)
    return not is_named or node.func.id in ("setattr", "delattr", "eval", "exec")
