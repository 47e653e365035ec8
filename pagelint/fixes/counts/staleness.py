"""Whether what is fetched with the rows could be out of date by the time that it is read."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pagelint.fixes.counts import numbers, readers
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.draft import require
from pagelint.fixes.effects import is_writing
from pagelint.flow.events.reads import Count
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change, Write
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence

_LOOPS = (facts.For, facts.While, facts.Comprehension)


def check_unwritten(case: Case[Any], model: str) -> None:
    """What is fetched ahead would miss the rows that the code writes meanwhile."""
    _check_traces(case, case.group, model, in_loop_only=True)
    # The analysis does not keep every write, so the loop's own words are read too.
    with suppress(Unfixable):
        site = nodes.find(case.evidence.index, case.site)
        loop = site.statement
        with suppress(Unfixable):
            loop = readers.loop_around(case, site).statement
        inside = variables.below(loop)
        if not any(_may_write(ref, model, case) or _may_change(ref, model, case) for ref in inside):
            return
    require(not case.site.path.endswith(".py"))


def check_helpers(case: Case[Count], reader: readers.Reader) -> None:
    """Nothing on the way to the count may change what it takes from the row, or what it counts."""
    scopes = [variables.function_of(ref) for ref in reader.way if ref.functions]
    inside = [ref for scope in scopes for ref in variables.below(scope)]
    ends = [*reader.way, *(numbers.builders(reader.count) if reader.count else ())]
    words = (word for ref in ends for word in re.findall(r"\.(\w+)", ref.text))
    said = {word.removesuffix("_id") for word in words} - {"count"}
    for ref in inside:
        if isinstance(ref.node, facts.Attribute) and variables.binder(ref):
            require(ref.node.name.removesuffix("_id") not in said)
    # A row of a subclass may have another version of the method that is passed over.
    for ref in reader.way[1:]:
        cls = (
            class_of(case.evidence.index, ref)
            if ref.functions and ref.site.path.endswith(".py")
            else None
        )
        for model in case.evidence.schema.subclasses(cls.key) if cls else ():
            other = case.evidence.index.find_class(model.key)
            require(not other or ref.functions[-1].name not in other.names)
    if reader.in_helper:
        # A recount would store a number that is as old as the list.
        events = (event for seen in case.group for event in seen.trace.events)
        require(not any(isinstance(event.action, Write | Change) for event in events))
        require(not any(_may_write(ref, case.query.model, case) for ref in inside))


def check_never_written(case: Case[Count]) -> None:
    """A session keeps what it has loaded for a row, even when a later query yields that row."""
    _check_traces(case, case.group, case.query.model)


def check_single_rows(case: Case[Count], views: list[ClassInfo]) -> None:
    """A view that fetches a row, changes what is counted and shows the row would be wrong."""
    evidence, parent = case.evidence, case.query.parent
    others = [seen for seen in evidence.in_context(Count) if seen.event.site == case.event.site]
    _check_traces(case, others, case.query.model)
    # A serializer sets many-to-many links by itself.
    relation = evidence.schema[parent.model].relations.get(parent.relation) if parent else None
    require(relation is None or relation.through is None)
    classes = [base.node for view in views for base in evidence.index.ancestors(view)]
    for node in walk(classes, bodies=True):
        if isinstance(node, facts.Call) and is_writing(node):
            owner = last_name(getattr(node.func, "value", None))
            require(owner in ("super", "serializer", "context", "kwargs"))


def _check_traces(
    case: Case[Any], group: list[Occurrence[Any]], model: str, in_loop_only: bool = False
) -> None:
    schema = case.evidence.schema
    links = {relation.through for relation in schema[model].relations.values()}
    # A condition on a related row makes that row's table count too.
    query = getattr(case.action, "query", None)
    links |= {join.model for join in query.joined} if query else set()
    for seen in group:
        for event in seen.trace.events:
            action = event.action
            if not isinstance(action, Write):
                continue
            written = schema[action.model]
            is_other = written.key in schema.models and written.key not in (model, *links)
            is_harmless = is_other and model not in written.bases and action.op != "delete"
            require(is_harmless or (in_loop_only and _is_outside(case, seen, event)))


def _is_outside(case: Case[Any], seen: Occurrence[Any], write: Event[Any]) -> bool:
    """Whether the write comes before the rows' query is begun, or after the loop is over."""
    index, read, loop = case.evidence.index, seen.event, seen.event.loop
    pairs = zip(write.chain, read.chain, strict=False)
    fork = next(((ours, theirs) for ours, theirs in pairs if ours != theirs), None)
    if fork is None or loop is None or loop.query is None or write.loop == loop:
        return False
    if not all(site.path.endswith(".py") for site in fork):
        return False
    writing, reading = (nodes.around(index, site) for site in fork)
    if not writing.functions or writing.functions != reading.functions:
        # A framework calls the two, such as `post` and `get`, in the order of the events.
        events = seen.trace.events
        return write.loop is None and events.index(write) > events.index(read)
    around = {one.node for one in reading.upwards()}
    if any(isinstance(one.node, _LOOPS) and one.node in around for one in writing.upwards()):
        return False
    begun, at = loop.query.origin, writing.statement.site
    if at.start >= reading.statement.node.end:
        return True
    later = [step for step in read.chain[read.chain.index(fork[1]) :] if step.path.endswith(".py")]
    homes = [nodes.around(index, step).functions for step in later]
    home = nodes.around(index, begun).functions if begun.path.endswith(".py") else []
    is_after = home != writing.functions or at.end <= begun.start
    return bool(home) and home in homes and is_after and at.end <= reading.statement.node.start


def _may_write(ref: nodes.NodeRef, model: str, case: Case[Any]) -> bool:
    if not is_writing(ref.node):
        return False
    call = ref.method_call
    if call is None or not isinstance(call[0].node, facts.Name) or not ref.functions:
        return last_name(ref.node) != "set" or call is not None
    binders = [bound.node for bound in variables.reaching(ref, call[0].node.id)]
    loop = case.event.loop
    if call[1] == "save" and loop and loop.query and loop.query.model != model:
        iterables = [getattr(node, "iterable", None) for node in binders]
        return not all(node and ref.module.site(node) == loop.site for node in iterables)
    return not binders or not all(_is_container(getattr(node, "value", None)) for node in binders)


def _may_change(ref: nodes.NodeRef, model: str, case: Case[Any]) -> bool:
    """Whether it runs code that can't be named, or sets what the fetch ahead has gone by."""
    node, schema, loop = ref.node, case.evidence.schema, case.event.loop
    if not isinstance(node, facts.Attribute) or not variables.binder(ref):
        return _is_unknown_call(ref)
    row = schema[loop.query.model if loop and loop.query else ""]
    own = row.find_field(node.name)
    if node.name == "pk" or node.name in row.relations or (own and (own.primary or own.target)):
        return True
    name = path_of(node.value)
    binders = variables.reaching(ref, name) if name.isidentifier() and ref.functions else []
    iterables = [getattr(bound.node, "iterable", None) for bound in binders]
    is_row = loop and all(one and ref.module.site(one) == loop.site for one in iterables)
    if binders and is_row and row.key != model:
        return False
    # A session stores the change before its next query, and an eager load keeps it in sight.
    if not isinstance(case.action, Count) and any(iterables):
        return True
    is_seen = case.orm == "sqlalchemy" or not isinstance(case.action, Count)
    target = schema[model]
    return is_seen and bool(target.find_field(node.name) or node.name in target.relations)


def _is_container(node: facts.Node | None) -> bool:
    literal = isinstance(node, facts.Display | facts.Dictionary | facts.Comprehension)
    return literal or (isinstance(node, facts.Call) and last_name(node) in ("set", "dict", "list"))


def _is_unknown_call(ref: nodes.NodeRef) -> bool:
    """Whether it calls a value, such as a callback, where other calls name what they run."""
    node = ref.node
    if not isinstance(node, facts.Call) or isinstance(node.func, facts.Attribute):
        return False
    if not isinstance(node.func, facts.Name):
        return True
    binders = variables.mentions(ref, node.func.id)[1] if ref.functions else []
    is_named = all(isinstance(one.node, facts.Import | facts.Function) for one in binders)
    return not is_named or node.func.id in ("setattr", "delattr", "eval", "exec")
