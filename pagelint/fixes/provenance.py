"""Follows a row back along every path, to learn whether it came from the database."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pagelint.fixes import references, tracing
from pagelint.fixes.draft import require
from pagelint.fixes.lineage import passed_for
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.calls import class_of, is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# "stored" holds on every path, and "new" on some.
Origin = Literal["stored", "new", "unknown"]

_MOST_EXPRESSIONS = 100
_READING = {"query", "scalar", "scalars", "execute", "exec", "get_object_or_404", "objects"}
_BY_KEY = {"get", "get_one", "get_or_404", "first_or_404", "one_or_404", "paginate"}
_OF_MODEL = {"get", "get_by_id", "get_or_none", "select", "filter", "all", "first"}
# After these an object may belong to no session.
_RELEASING = {"close", "remove", "expunge", "expunge_all", "make_transient", "rollback", "delete"}


def origin_of(evidence: Evidence, row: NodeRef) -> Origin:
    pending, is_proved = [row], True
    for ref in pending:
        if len(pending) > _MOST_EXPRESSIONS:
            return "unknown"
        if _is_made(evidence, ref):
            return "new"
        try:
            pending += [one for one in _sources(evidence, ref) if one not in pending]
            require(not _may_be_released(ref))
        except Unfixable:
            is_proved = False
    return "stored" if is_proved else "unknown"


def _is_model(evidence: Evidence, ref: NodeRef, node: facts.Node) -> bool:
    found = evidence.index.resolve(ref.module, node)
    return isinstance(found, ClassInfo) and found.key in evidence.schema.models


def _is_made(evidence: Evidence, ref: NodeRef) -> bool:
    return isinstance(ref.node, facts.Call) and _is_model(evidence, ref, ref.node.func)


def _is_read(evidence: Evidence, ref: NodeRef) -> bool:
    """Whether the chain runs a query by the ORM's own methods."""
    for link in ref.links():
        name, given = last_name(link.node), getattr(link.node, "args", ())
        if any(references.definitions(evidence, name)) and name not in _BY_KEY:
            return False
        if name in _READING or (name in _BY_KEY and given and _is_model(evidence, ref, given[0])):
            return True
        call = link.method_call
        if call and name in _OF_MODEL and _is_model(evidence, ref, call[0].node):
            return True
    return False


def _sources(evidence: Evidence, ref: NodeRef) -> Iterator[NodeRef]:
    """What the row, or the list of rows, comes from. Raises `Unfixable` if there may be more."""
    node = ref.node
    if isinstance(node, facts.Conditional):
        yield from (ref.child(node.then), ref.child(node.otherwise))
    elif isinstance(node, facts.Boolean):
        yield from map(ref.child, node.operands)
    elif isinstance(node, facts.Name):
        yield from _values(evidence, ref, node.id)
    elif isinstance(node, facts.Await | facts.Subscript):
        yield ref.child(node.value)
    elif isinstance(node, facts.Call) and is_builtin(ref, "list", "tuple", "sorted", "reversed"):
        yield ref.child(node.args[0])
    elif isinstance(node, facts.Attribute) and evidence.schema.with_relation(node.name):
        yield ref.child(node.value)  # a session takes in what its objects point at
    elif not _is_read(evidence, ref):
        function = tracing.callee(evidence, ref, "") if isinstance(node, facts.Call) else None
        if function is None:
            raise Unfixable
        yield from tracing.returned(evidence, function)


def _values(evidence: Evidence, ref: NodeRef, name: str) -> Iterator[NodeRef]:
    binders = variables.reaching(ref, name)
    require(binders)
    for bound in binders:
        node = bound.node
        if isinstance(node, facts.For | facts.Clause):
            yield bound.child(node.iterable)
        elif not isinstance(node, facts.Parameter):
            yield variables.assigned(bound)
        elif name == "self":
            yield from _receivers(evidence, ref)
        else:
            yield from passed_for(evidence, bound, node)


def _receivers(evidence: Evidence, inside: NodeRef) -> Iterator[NodeRef]:
    """The objects whose method or property, the one around the node, the project uses."""
    uses = list(references.uses(evidence, inside.functions[-1].name))
    require(uses and class_of(evidence.index, inside))
    for use in uses:
        if not isinstance(use.node, facts.Attribute):
            raise Unfixable
        yield use.child(use.node.value)


def _may_be_released(ref: NodeRef) -> bool:
    """Whether its session may have let go of the row by the time that the variable is read."""
    if not isinstance(ref.node, facts.Name):
        return False
    for bound in variables.reaching(ref, ref.node.id):
        blocks = (one for one in bound.upwards() if isinstance(one.node, facts.With))
        if not all(block.site.holds(ref.site) for block in blocks):
            return True
    earlier = (one.node for one in variables.below(variables.function_of(ref)))
    return any(
        isinstance(node, facts.Call)
        and node.end <= ref.node.start
        and last_name(node) in _RELEASING
        for node in earlier
    )
