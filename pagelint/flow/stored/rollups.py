"""Where the code reads a column that holds an aggregate of another table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.flow.events.caching import Aggregated
from pagelint.flow.stored.inputs import Context, names_in
from pagelint.project.index import Index
from pagelint.project.schema import Schema
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef

_RUNNERS = ("scalar", "scalars", "execute", "exec", "aggregate", "sum")


@dataclass
class Rollup:
    model: str
    field: str
    # Where it is set, and to what.
    writes: list[tuple[Span, Aggregated]]
    # Some write makes a new row. Otherwise it is a parent's own counter.
    makes_rows: bool = False
    # Other tables' columns of that name hold such an aggregate too.
    ambiguous: bool = False

    def is_read_by(self, context: Context, picker: NodeRef) -> bool:
        """Whether an expression gives a row of this table rather than of its like."""
        name = context.schema[self.model].name.lower()
        names = names_in([(context, picker)]).values() if self.ambiguous else [name]
        return any(one.replace("_", "").lower() == name for one in names)


def reads_in(context: Context, name: str) -> Iterator[tuple[NodeRef, NodeRef]]:
    """Each read of a column in a function, with the expression that picks its row."""
    for ref in variables.below(context.definition):
        node, holder = ref.node, ref.holder
        if isinstance(node, facts.Attribute) and node.name == name and ref.parent:
            if isinstance(holder, facts.Call) and holder.func is node:
                continue
            if isinstance(holder, facts.Call) and _is_class(node.value):  # as in `select(M.total)`
                yield (whole := _whole_query(ref.parent)), whole
            elif variables.binder(ref) is None:
                yield ref, ref.child(node.value)
        elif getattr(node, "value", None) == name and last_name(holder) in ("values_list", "Sum"):
            yield (whole := _whole_query(ref.parent or ref)), whole


def _is_class(node: facts.Node) -> bool:
    return last_name(node)[:1].isupper() and not isinstance(node, facts.Call)


def _whole_query(call: NodeRef) -> NodeRef:
    """The run of method calls that a call is part of."""
    whole = call
    for ref in call.upwards():
        node = ref.node
        if not isinstance(node, facts.Call | facts.Attribute | facts.Keyword):
            break
        if isinstance(node, facts.Call):
            if whole.node in node.args and last_name(node) not in _RUNNERS:
                break
            whole = ref
    return whole


def readers(index: Index, schema: Schema, rollup: Rollup) -> Iterator[tuple[Span, bool]]:
    """A read in each function but the writers, and whether that function minds the row's times."""
    model = schema[rollup.model]
    times = {name for name, column in model.fields.items() if column.kind == "time"}
    for path in sorted({*index.sources.saying(model.name)} & {*index.sources.saying(rollup.field)}):
        if not path.endswith(".py") or "migrations" in path.split("/"):
            continue
        module, contexts = index.module(path), {}
        for node in walk(module.body, bodies=True):
            is_named = rollup.field in (getattr(node, "name", None), getattr(node, "value", None))
            if is_named and (context := Context.around(index, schema, module.site(node))):
                contexts[context.info.node] = context
        for context in contexts.values():
            if any(context.at(site) for site, _ in rollup.writes):
                continue
            for read, picker in reads_in(context, rollup.field):
                if model.name in names_in([(context, picker)]).values():
                    yield read.site, _minds_age(context, times)
                    break


def _minds_age(context: Context, times: set[str]) -> bool:
    """Whether it filters on, tests or shows one of the row's times. A sort is not enough."""
    nodes = list(walk(context.info.node.body.get(), bodies=True))
    sorts = [n for n in nodes if isinstance(n, facts.Call) and last_name(n) == "order_by"]
    keys = set(walk(key for call in sorts for key in call.args))
    return any(
        (node.name or "").partition("__")[0] in times
        for node in nodes
        if isinstance(node, facts.Attribute | facts.Keyword) and node not in keys
    )
