"""Proves from the code what an expression holds, where the analysis only knows what it may hold."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence

_DEEPEST = 8


def is_builtin(ref: NodeRef, *names: str) -> bool:
    """Whether it calls one of these built-in functions, with one argument."""
    node = ref.node
    if not isinstance(node, facts.Call) or not isinstance(node.func, facts.Name):
        return False
    is_plain = len(node.args) == 1 and not node.keywords
    return is_plain and node.func.id in names and node.func.id not in ref.module.names


def class_of(evidence: Evidence, ref: NodeRef) -> ClassInfo | None:
    """The innermost class around the spot, unless a function defines it."""
    classes = [outer.node.name for outer in ref.upwards() if isinstance(outer.node, facts.Class)]
    key = f"{ref.module.path}::{'.'.join(reversed(classes))}"
    return evidence.index.find_class(key) if classes else None


def callee(evidence: Evidence, call: NodeRef, model: str) -> FunctionInfo | None:
    """The project's function behind `f()`, `self.f()`, `super().f()` or a query's own method."""
    index, node, method = evidence.index, call.node, call.method_call
    assert isinstance(node, facts.Call)
    found: object = index.resolve(call.module, node.func)
    cls = class_of(evidence, call)
    if method and cls and method[0].text in ("self", "cls"):
        found = index.member(cls, method[1])
        for other in references.definitions(evidence, method[1]):
            subclass = class_of(evidence, other)
            if subclass and subclass is not cls and cls in index.mro(subclass):
                raise Unfixable  # which of them runs depends on the object
    elif method and cls and last_name(method[0].node) == "super":
        found = index.member(cls, method[1], after=cls)
    elif method and not isinstance(found, FunctionInfo):
        owners = filter(None, map(index.find_class, evidence.schema[model].query_classes))
        found = next(filter(None, (owner.names.get(method[1]) for owner in owners)), None)
    return found if isinstance(found, FunctionInfo) else None


def returned(evidence: Evidence, function: FunctionInfo) -> list[NodeRef]:
    """What a function returns."""
    if function.decorators - {"staticmethod", "classmethod", "override"}:
        raise Unfixable
    definition = nodes.find(evidence.index, function.site)
    found = []
    for ref in variables.below(definition):
        node = ref.node
        if isinstance(node, facts.Yield):
            raise Unfixable
        is_return = isinstance(node, facts.Exit) and node.kind == "return"
        if is_return and ref.functions[0] is function.node:
            assert isinstance(node, facts.Exit)
            if node.value is None:
                raise Unfixable
            found.append(ref.child(node.value))
    if not found:
        raise Unfixable
    return found


def _is_namesake(evidence: Evidence, name: str) -> bool:
    """Whether something other than a query, such as a repository, has a method of that name."""
    queries = {key for model in evidence.schema.models.values() for key in model.query_classes}
    owners = (class_of(evidence, ref) for ref in references.definitions(evidence, name))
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
