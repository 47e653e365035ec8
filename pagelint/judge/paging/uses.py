"""What the page edits look up in the code."""

from __future__ import annotations

from pagelint.judge.evidence import Evidence
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef, Unfixable, around


def ref_at(evidence: Evidence, site: Span | None) -> NodeRef | None:
    try:
        return around(evidence.index, site)
    except Unfixable:
        return None


def reads_of(ref: NodeRef, name: str) -> list[facts.Name]:
    """Each mention of a local name in the spot's function, but for the spot's own target."""
    body = ref.functions[0].body.get() if ref.functions else ref.module.body
    own = getattr(ref.statement.node, "targets", ())
    nodes = (node for node in walk(body, bodies=True) if isinstance(node, facts.Name))
    return [node for node in nodes if node.id == name and node not in own]
