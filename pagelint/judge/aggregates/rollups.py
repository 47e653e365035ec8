"""Columns that hold an aggregate of another table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.events.caching import Figure
from pagelint.flow.events.writes import Change
from pagelint.flow.inputs import Context, reach
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.syntax.bodies import Body

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


@dataclass
class Rollup:
    model: str
    field: str
    writers: list[Occurrence[Change]]
    # Other tables' columns of that name hold such a figure too.
    ambiguous: bool = False

    @property
    def figures(self) -> list[tuple[Occurrence[Change], Figure]]:
        return [
            (seen, Figure(seen.action.counted, seen.action.function))
            for seen in self.writers
            if seen.action.counted is not None
        ]

    def is_read_by(self, context: Context, picker: Node) -> bool:
        """Whether an expression gives a row of this table rather than of its like."""
        if not self.ambiguous:
            return True
        name = context.schema[self.model].name.lower()
        nodes = (node for _, node in reach([(context, picker)]).values())
        return any(last_name(node).replace("_", "").lower() == name for node in nodes)


def stored_columns(evidence: Evidence) -> dict[str, list[Rollup]]:
    """The columns that are set to an aggregate, by the model whose rows go into it."""
    found: dict[str, dict[tuple[str, str], Rollup]] = {}
    for seen in evidence.in_context(Change):
        change = seen.action
        if change.counted and change.exact and "migration" not in seen.root.roles:
            columns = found.setdefault(change.counted.model, {})
            key = change.model, change.field
            columns.setdefault(key, Rollup(*key, [])).writers.append(seen)
    for columns in found.values():
        names = [name for _, name in columns]
        for rollup in columns.values():
            rollup.ambiguous = names.count(rollup.field) > 1
    return {model: list(columns.values()) for model, columns in found.items()}


def reads_in(body: Body, name: str) -> Iterator[tuple[Node, Node]]:
    """Each read of a column, with the expression that picks its row."""
    for node, parent in body.parents.items():
        if isinstance(node, facts.Attribute) and node.name == name:
            if isinstance(parent, facts.Call) and parent.func is node:
                continue
            if isinstance(parent, facts.Call) and _is_class(node.value):  # as in `select(M.total)`
                whole = _whole_query(body, parent)
                yield whole, whole
            elif node not in getattr(parent, "targets", (getattr(parent, "target", None),)):
                yield node, node.value
        elif getattr(node, "value", None) == name and last_name(parent) in ("values_list", "Sum"):
            whole = _whole_query(body, parent)
            yield whole, whole


def _is_class(node: Node) -> bool:
    return last_name(node)[:1].isupper() and not isinstance(node, facts.Call)


def _whole_query(body: Body, call: Node) -> Node:
    """The run of method calls that a call is part of."""
    whole = call
    for node in body.enclosing(call):
        if not isinstance(node, facts.Call | facts.Attribute | facts.Keyword):
            break
        inner = isinstance(node, facts.Call) and node is not call and whole in node.args
        if inner and not any(
            word in last_name(node) for word in ("scalar", "exec", "aggregate", "sum")
        ):
            break
        whole = node if isinstance(node, facts.Call) else whole
    return whole
