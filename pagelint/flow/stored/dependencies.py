"""What a stored aggregate depends on, what is tested before it is served, and what holds it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product

from pagelint.flow.events.caching import CacheRead
from pagelint.flow.stored.inputs import Context, Input, inputs, reach
from pagelint.flow.stored.served import Served
from pagelint.flow.values.query import Condition, Query
from pagelint.project.index import Index
from pagelint.project.symbols import Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import conditions, values, variables
from pagelint.syntax.nodes import NodeRef

_MOST_WAYS = 8
# The methods that take entries out of a dictionary or a memoised function.
_EMPTYING = ("clear", "pop", "popitem", "cache_clear")


@dataclass
class Need:
    """Something that an aggregate depends on."""

    input: Input
    site: Span
    condition: Condition | None = None
    # It decides whether a filter applies, and is not the filter's value.
    decides: bool = False
    # A framework takes it from the query string, so no code of the project's names it.
    implicit: bool = False


@dataclass
class Gate:
    """A test that has to pass for the stored aggregate to be served."""

    inputs: list[Input]
    # It only asks whether a value is there, as `if family:` does.
    only_presence: bool
    # It is computed from the aggregate's query, as `if not rows.query.where:` is.
    asks_query: bool


def conditions_of(query: Query) -> Iterator[Condition]:
    pending = [*query.filters, *query.optional][::-1]
    while pending:
        yield (condition := pending.pop())
        pending += condition.parts
    if query.inner is not None:
        yield from conditions_of(query.inner)


def _site(condition: Condition) -> Span | None:
    return (condition.operand.site if condition.operand else None) or condition.site


def needs(served: Served) -> Iterator[Need]:
    query, parent = served.aggregate.query, served.aggregate.query.parent
    filtered = [one.site for one in query.annotations if one.filtered and one.site]
    sites = (parent.site if parent else None, *map(_site, conditions_of(query)), *filtered)
    wanted = {site for site in sites if site}
    reached = reach([served.live], wanted) if wanted else {}
    if parent and parent.site and parent.site in reached:
        context, ref = reached[parent.site]
        if isinstance(ref.node, facts.Attribute):
            own = (c for c in query.filters if c.operand and not c.operand.site and not c.site)
            link, row = next(own, None), ref.child(ref.node.value)
            yield from (Need(one, parent.site, link) for one in inputs([(context, row)]))
    for aggregate in filtered:  # as in `Count("id", filter=...)`
        yield from (Need(one, aggregate) for one in inputs(filter(None, [reached.get(aggregate)])))
    for name, declared in served.aggregate.client_filters:
        one = Input(served.root, ("request", "query_params", name), f"?{name}=")
        yield Need(one, declared, implicit=True)
    for condition in conditions_of(query):
        operand, site = condition.operand, _site(condition)
        if site is None or site not in reached:
            continue
        context, ref = reached[site]
        given: list[NodeRef] = []
        if operand is None and isinstance(ref.node, facts.Call):
            given = [ref.child(keyword) for keyword in ref.node.keywords if keyword.name is None]
        elif operand is not None and not operand.column:
            given = [ref]
        for one in inputs((context, value) for value in given):
            yield Need(one, site, condition)
        for one in inputs((context, test) for test in context.deciding(ref)):
            yield Need(one, site, condition, decides=True)


def gates(served: Served) -> list[list[Gate]]:
    """For each way on which the entry is served: the tests before the read, and on its result."""
    common: list[Gate] = []
    choices: list[list[list[Gate]]] = []
    for context, ref in served.steps:
        for test in conditions.guards(ref):
            ways = _ways(*test, 0)
            choices.append([[_gate(served, context, one) for one in way] for way in ways])
        tests = []
        for use in values.holders(ref):
            own = conditions.test_with(use)
            tests += [(own, False)] if own else conditions.guards(use)
        earlier = conditions.guards(ref)
        common += [_gate(served, context, test) for test in tests if test not in earlier]
    picks = islice(product(*choices), _MOST_WAYS)
    return [[*common, *(gate for way in pick for gate in way)] for pick in picks]


def _ways(test: NodeRef, outcome: bool, depth: int) -> list[list[conditions.Test]]:
    """The sets of simpler tests of which any one gives that outcome, seen through variables."""
    value = variables.value_of(test)
    node = value.node
    if depth > 4 or not isinstance(node, facts.Boolean | facts.Unary):
        return [[(test, outcome)]]
    parts = list(conditions.split(value, outcome))
    if parts == [(value, outcome)]:
        operands = map(value.child, getattr(node, "operands", ()))
        return [way for one in operands for way in _ways(one, outcome, depth + 1)] or [parts]
    picks = islice(product(*(_ways(*part, depth + 1) for part in parts)), _MOST_WAYS)
    return [[one for way in pick for one in way] for pick in picks]


def _gate(served: Served, context: Context, test: conditions.Test) -> Gate:
    ref, outcome = test
    node = ref.node
    presence = outcome and isinstance(node, facts.Name | facts.Attribute)
    if isinstance(node, facts.Compare) and len(node.ops) == 1:
        op, right = node.ops[0], node.operands[1]
        if isinstance(right, facts.Constant) and right.value is None:
            presence = (op in ("is not", "!=")) == outcome
        else:
            presence = op in ("in", "not in") and (op == "in") == outcome
    made_of = reach([(context, ref)]).values() if served.aggregate.client_filters else ()
    asks = any(last_name(one.node) == "filter_queryset" for _, one in made_of)
    return Gate(inputs([(context, ref)]), presence, asks)


def holder(served: Served) -> list[Input]:
    """What the cache itself is reached through, as the `trap` of `trap.cache`."""
    ref = _holder(served)
    return inputs([(served.steps[-1][0], ref)]) if ref else []


def _holder(served: Served) -> NodeRef | None:
    source = served.source
    return served.steps[-1][0].at(source.holder) if isinstance(source, CacheRead) else None


def outlives(served: Served, one: Input) -> bool:
    """Whether the store lives long enough to see the input change."""
    source = served.source
    if not isinstance(source, CacheRead) or source.store != "dictionary":
        return True
    for memo in holder(served):
        if len(memo.path) > 1:  # its owner may well last for one request only
            return one.context is not None and "request" not in one.path
        if not one.binder or not one.context or not memo.context:
            return False
        if one.context is not memo.context:
            return one.context.depth > memo.context.depth
        return not any(one.binder in ref.upwards() for _, ref in memo.sources)
    return True


def lasting_dictionary(served: Served) -> str:
    """The name of the memo, if it is a module's or a class's, and so outlives the request."""
    ref = _holder(served)
    found = served.root.index.resolve(ref.module, ref.node) if ref and not holder(served) else None
    is_memo = isinstance(found, Variable) and isinstance(found.value, facts.Dictionary)
    return last_name(ref.node) if ref and is_memo else ""


def is_emptied(index: Index, name: str) -> bool:
    """Whether any code clears, deletes from or replaces the memo or function of that name."""
    for path in index.sources.saying(name):
        body = index.module(path).body if path.endswith(".py") else ()
        for node in walk(body, bodies=True):
            if isinstance(node, facts.Attribute):
                named = [node.value] if node.name in _EMPTYING else []
            elif isinstance(node, facts.Call):
                named = list(node.args[:1]) if last_name(node) == "delete_memoized" else []
            elif isinstance(node, facts.Assign):  # under a `global`
                named = [t for t in node.targets if isinstance(t, facts.Name) and node not in body]
            else:  # `del`
                named = list(node.children) if isinstance(node, facts.Other) else []
            if name in map(last_name, named):
                return True
    return False
