"""Proves from the code what an expression holds, where the analysis only knows what it may hold."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.fixes import references, spots, variables
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.flow.query import Query
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence
    from pagelint.fixes.counting import Counting

_DEEPEST = 8


def is_builtin(spot: Spot, *names: str) -> bool:
    """Whether it calls one of these built-in functions, with one argument."""
    node = spot.node
    if not isinstance(node, facts.Call) or not isinstance(node.func, facts.Name):
        return False
    is_plain = len(node.args) == 1 and not node.keywords
    return is_plain and node.func.id in names and node.func.id not in spot.module.names


def class_of(evidence: Evidence, spot: Spot) -> ClassInfo | None:
    """The innermost class around the spot, unless a function defines it."""
    classes = [outer.node.name for outer in spot.upwards() if isinstance(outer.node, facts.Class)]
    key = f"{spot.module.path}::{'.'.join(reversed(classes))}"
    return evidence.index.find_class(key) if classes else None


def callee(evidence: Evidence, call: Spot, model: str) -> FunctionInfo | None:
    """The project's function behind `f()`, `self.f()`, `super().f()` or a query's own method."""
    index, node, method = evidence.index, call.node, call.method_call
    assert isinstance(node, facts.Call)
    found: object = index.resolve(call.module, node.func)
    cls = class_of(evidence, call)
    if method and cls and method[0].text in ("self", "cls"):
        found = index.member(cls, method[1])
        for other in references.definitions(evidence, method[1]):
            heir = class_of(evidence, other)
            if heir and heir is not cls and cls in index.mro(heir):
                raise Unfixable  # which of them runs depends on the object
    elif method and cls and last_name(method[0].node) == "super":
        found = index.member(cls, method[1], after=cls)
    elif method and not isinstance(found, FunctionInfo):
        owners = filter(None, map(index.find_class, evidence.schema[model].query_classes))
        found = next(filter(None, (owner.names.get(method[1]) for owner in owners)), None)
    return found if isinstance(found, FunctionInfo) else None


def returned(evidence: Evidence, function: FunctionInfo) -> list[Spot]:
    """What a function returns."""
    if function.decorators - {"staticmethod", "classmethod", "override"}:
        raise Unfixable
    definition = spots.find(evidence.index, function.site)
    found = []
    for spot in variables.below(definition):
        node = spot.node
        if isinstance(node, facts.Yield):
            raise Unfixable
        is_return = isinstance(node, facts.Exit) and node.kind == "return"
        if is_return and spot.functions[0] is function.node:
            assert isinstance(node, facts.Exit)
            if node.value is None:
                raise Unfixable
            found.append(spot.child(node.value))
    if not found:
        raise Unfixable
    return found


def _is_namesake(evidence: Evidence, name: str) -> bool:
    """Whether something other than a query, such as a repository, has a method of that name."""
    queries = {key for model in evidence.schema.models.values() for key in model.query_classes}
    owners = (class_of(evidence, spot) for spot in references.definitions(evidence, name))
    return any(owner is None or owner.key not in queries for owner in owners)


def is_query(spelling: Counting, evidence: Evidence, spot: Spot, queries: list[Query]) -> bool:
    """Whether an expression is sure to be a query that has not run, and never a list."""
    # Each is judged once: in a row of `if`s, every assignment reaches all those after it.
    known: dict[facts.Node, bool] = {}

    def all_are(values: list[Spot], depth: int) -> bool:
        for value in values:
            if value.node not in known:
                known[value.node] = False
                with suppress(Unfixable):
                    known[value.node] = depth <= _DEEPEST and judge(value, depth + 1)
            if not known[value.node]:
                return False
        return bool(values)

    def judge(spot: Spot, depth: int) -> bool:
        node, call = spot.node, spot.method_call
        if isinstance(node, facts.Conditional):
            return all_are([spot.child(node.then), spot.child(node.otherwise)], depth)
        if isinstance(node, facts.Name):
            binders = variables.reaching(spot, node.id)
            return all_are([variables.assigned(bound) for bound in binders], depth)
        if call and call[1] in spelling.deriving and call[0].text not in ("self", "super()"):
            is_plain = any(spot.site in (q.site, q.order_site) for q in queries)
            is_plain |= any(link.site == q.origin for link in spot.links() for q in queries)
            return is_plain or not _is_namesake(evidence, call[1]) or all_are([call[0]], depth)
        if isinstance(node, facts.Call):
            if (function := callee(evidence, spot, queries[0].model)) is not None:
                return not function.node.is_async and all_are(returned(evidence, function), depth)
            if call and call[1] in (*spelling.deriving, "get_queryset"):
                return True
        return any(query.origin == spot.site and query.style != "collection" for query in queries)

    return all_are([spot], 0)
