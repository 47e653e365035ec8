"""Which of a viewset's actions the project's URLs lead to."""

from __future__ import annotations

from pagelint.project import hints
from pagelint.project.index import Index
from pagelint.project.symbols import ClassInfo, argument
from pagelint.source import facts
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef


def routed_actions(index: Index, cls: ClassInfo) -> frozenset[str] | None:
    """Those that `as_view({...})` maps for it and its subclasses; None if any may be reached.

    Every mention of the class must be such a call, a base class or an import. A router, or a
    decorator that may register it, takes all actions.
    """
    return index.memo.get(("actions", cls.key), lambda: _gather(index, cls), None)


def _gather(index: Index, cls: ClassInfo) -> frozenset[str] | None:
    if cls.node.decorators:
        return None
    found: set[str] = set()
    for site in index.sources.places_of(cls.node.name):
        if hints.test_code(site.path) or (ref := nodes.holding(index, site)) is None:
            continue
        if isinstance(ref.node, facts.Import) and " as " in ref.text:
            return None
        if not isinstance(ref.node, facts.Name | facts.Attribute | facts.Constant):
            continue  # its definition, an import or a comment
        meant = index.resolve(index.module(site.path), ref.node)
        if isinstance(meant, ClassInfo) and meant is not cls:
            continue
        if (actions := _at(index, ref)) is None:
            return None
        found |= actions
    return frozenset(found) or None


def _at(index: Index, mention: NodeRef) -> frozenset[str] | None:
    if isinstance(heir := mention.holder, facts.Class):
        own = index.module(mention.site.path).names.get(heir.name)
        return routed_actions(index, own) if isinstance(own, ClassInfo) else None
    call = next((ref.node for ref in mention.upwards() if isinstance(ref.node, facts.Call)), None)
    method = mention.holder
    if call is None or call.func is not method or getattr(method, "name", "") != "as_view":
        return None
    given = argument(call, 0, "actions")
    if not isinstance(given, facts.Dictionary):
        return None
    names = [getattr(value, "value", None) for value in given.values]
    return frozenset(map(str, names)) if all(isinstance(n, str) for n in names) else None
