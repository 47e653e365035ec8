"""Proves from the code what an expression holds, where the analysis only knows what it may hold."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.flow.values.query import Query
from pagelint.project.symbols import FunctionInfo
from pagelint.source import facts
from pagelint.syntax import calls, nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence

_DEEPEST = 8


def callee(evidence: Evidence, call: NodeRef, model: str) -> FunctionInfo | None:
    """The one function that a call runs, or a query's own method. Raises if a subclass has one."""
    index, node, method = evidence.index, call.node, call.method_call
    assert isinstance(node, facts.Call)
    found: object = calls.named(index, call.child(node.func))
    cls = calls.class_of(index, call)
    if method and cls and method[0].text in ("self", "cls"):
        for other in references.definitions(evidence, method[1]):
            subclass = calls.class_of(index, other)
            if subclass and subclass is not cls and cls in index.mro(subclass):
                raise Unfixable  # which of them runs depends on the object
    elif method and found is None and not (cls and calls.is_self(method[0].node)):
        owners = filter(None, map(index.find_class, evidence.schema[model].query_classes))
        found = next(filter(None, (owner.names.get(method[1]) for owner in owners)), None)
    return found if isinstance(found, FunctionInfo) else None


def returned(evidence: Evidence, function: FunctionInfo) -> list[NodeRef]:
    """What a function returns. Raises `Unfixable` if a call of it may give anything else."""
    definition = nodes.find(evidence.index, function.site)
    found = calls.returned(definition)
    is_generator = any(isinstance(ref.node, facts.Yield) for ref in variables.below(definition))
    is_wrapped = function.decorators - {"staticmethod", "classmethod", "override"}
    if is_wrapped or is_generator or not found or len(found) < len(calls.exits(definition)):
        raise Unfixable
    return found


def _is_namesake(evidence: Evidence, name: str) -> bool:
    """Whether something other than a query, such as a repository, has a method of that name."""
    queries = {key for model in evidence.schema.models.values() for key in model.query_classes}
    owners = (calls.class_of(evidence.index, ref) for ref in references.definitions(evidence, name))
    return any(owner is None or owner.key not in queries for owner in owners)


def is_query(dialect: CountDialect, evidence: Evidence, ref: NodeRef, queries: list[Query]) -> bool:
    """Whether an expression is sure to be a query that has not run, and never a list."""
    # Each is judged once: in a row of `if`s, every assignment reaches all those after it.
    known: dict[facts.Node, bool] = {}

    def all_are(values: list[NodeRef], depth: int) -> bool:
        for value in values:
            if value.node not in known:
                known[value.node] = False
                with suppress(Unfixable):
                    known[value.node] = depth <= _DEEPEST and judge(value, depth + 1)
            if not known[value.node]:
                return False
        return bool(values)

    def judge(ref: NodeRef, depth: int) -> bool:
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Conditional):
            return all_are([ref.child(node.then), ref.child(node.otherwise)], depth)
        if isinstance(node, facts.Name):
            binders = variables.reaching(ref, node.id)
            return all_are([variables.assigned(bound) for bound in binders], depth)
        if call and call[1] in dialect.deriving and call[0].text not in ("self", "super()"):
            is_plain = any(ref.site in (q.site, q.order_site) for q in queries)
            is_plain |= any(link.site == q.origin for link in ref.links() for q in queries)
            return is_plain or not _is_namesake(evidence, call[1]) or all_are([call[0]], depth)
        if isinstance(node, facts.Call):
            if (function := callee(evidence, ref, queries[0].model)) is not None:
                return not function.node.is_async and all_are(returned(evidence, function), depth)
            if call and call[1] in (*dialect.deriving, "get_queryset"):
                return True
        return any(query.origin == ref.site and query.style != "collection" for query in queries)

    return all_are([ref], 0)
