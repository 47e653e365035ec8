"""Holds what a figure depends on against what its key and the tests before its read tell apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from pagelint.flow.events.caching import CacheRead, Memoised
from pagelint.flow.inputs import Context, Input, Place, inputs, reach
from pagelint.flow.values.query import Condition, Query
from pagelint.judge.aggregates.served import Served
from pagelint.project.schema import Schema
from pagelint.project.symbols import FunctionInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.bodies import Test

# Names for the means of running a query or using a cache, and for the time, which expiry covers.
_AMBIENT = re.compile(
    r"cls|db|conn|connection|cursor|using|(db_)?session|now(_dt)?|today|ttl|timeout|max_age"
    r"|(force_)?refresh|force|.*cache|.*redis"
)
_ABOUT_THE_CLASS = {"model", "_meta", "__class__", "__name__", "__tablename__"}
_CLIENT = {"GET", "POST", "args", "form", "values", "query_params", "data", "json"}
_VIEW_STATE = ("request", "kwargs", "object")


@dataclass
class Need:
    """Something that a figure depends on."""

    input: Input
    site: Span
    condition: Condition | None = None
    # It decides whether a filter applies, and is not the filter's value.
    decides: bool = False


@dataclass
class Verdict:
    # What the key lacks, each in the outermost function's words, with the filter that uses it.
    missing: dict[str, Span] = field(default_factory=dict)
    # Every filter's value comes from outside: the key is not right merely by a constant.
    varies: bool = True


def judge(served: Served, schema: Schema) -> Verdict:
    needs = list(_needs(served))
    verdict = Verdict(varies=all(any(i.free for i in _closure([n.input])) for n in needs))
    if not needs:
        return verdict
    used = _closure(need.input for need in needs)
    key, leaves = _told_apart(served, needs)
    # A row's slug or name stands for the row.
    key += [one for one in used if any(part.within(one) for part in key)]

    lacking = [(need, _lacking(served, need.input, key, set())) for need in needs]
    open_conditions = {need.condition for need, found in lacking if found}
    pinned = [
        need.condition
        for need in needs
        if need.condition and need.condition.op == "=" and need.condition not in open_conditions
        if need.condition in served.figure.query.filters and not need.decides
    ]
    # What the key has besides may well be made from what it seems to lack.
    others = [leaf for leaf in leaves if not any(leaf.touches(one) for one in used)]
    for need, found in lacking:
        if found and not _follows(schema, served.figure.query, need.condition, pinned):
            shown, origin = found
            if all(_is_client(origin) and _has_no_query_string(leaf) for leaf in others):
                verdict.missing.setdefault(shown.text, need.site)
    return verdict


def conditions(query: Query) -> Iterator[Condition]:
    pending = [*query.filters, *query.optional][::-1]
    while pending:
        yield (condition := pending.pop())
        pending += condition.parts
    if query.inner is not None:
        yield from conditions(query.inner)


def _site(condition: Condition) -> Span | None:
    return (condition.operand.site if condition.operand else None) or condition.site


def _needs(served: Served) -> Iterator[Need]:
    query, parent = served.figure.query, served.figure.query.parent
    filtered = [one.site for one in query.annotations if one.filtered and one.site]
    sites = (parent.site if parent else None, *map(_site, conditions(query)), *filtered)
    wanted = {site for site in sites if site}
    reached = reach([served.live], wanted) if wanted else {}
    if parent and parent.site and parent.site in reached:
        context, node = reached[parent.site]
        if isinstance(node, facts.Attribute):
            own = (c for c in query.filters if c.operand and not c.operand.site and not c.site)
            link = next(own, None)
            yield from (Need(one, parent.site, link) for one in inputs([(context, node.value)]))
    for aggregate in filtered:  # as in `Count("id", filter=...)`
        yield from (Need(one, aggregate) for one in inputs(filter(None, [reached.get(aggregate)])))
    for condition in conditions(query):
        operand, site = condition.operand, _site(condition)
        if site is None or site not in reached:
            continue
        context, node = reached[site]
        values: list[facts.Node] = []
        if operand is None and isinstance(node, facts.Call):
            values = [keyword for keyword in node.keywords if keyword.name is None]
        elif operand is not None and not operand.column:
            values = [node]
        for one in inputs((context, value) for value in values):
            yield Need(one, site, condition)
        for one in inputs((context, test) for test in context.deciding(node)):
            yield Need(one, site, condition, decides=True)


def _closure(
    first: Iterable[Input], through: Callable[[Input], bool] = lambda _: True
) -> list[Input]:
    """The inputs, and those that they are computed from."""
    found, seen = list(first), set[Place]()
    for one in found:
        if through(one):
            new = [source for source in one.sources if source not in seen]
            seen.update(new)
            found += inputs(new)
    return found


def _told_apart(served: Served, needs: list[Need]) -> tuple[list[Input], list[Input]]:
    """All that picks the entry or decides that it is served; and, of that, what is not derived."""
    if isinstance(served.source, Memoised):
        paths = [tuple(path.split(".")) for path in served.source.key]
        return [Input(served.root if len(p) == 1 else None, p) for p in paths], []
    key = [one for one in inputs(served.key) if _ABOUT_THE_CLASS.isdisjoint(one.path)]
    # A cache that belongs to an object keeps that object's entries apart.
    owners = [Input(one.context, one.path[:-1]) for one in _holder(served) if len(one.path) > 1]
    # One field of a row does not tell which row it is.
    key = _closure(key, lambda one: len(one.path) == 1)
    leaves = [
        one for one in key if one.free or (one.path[1:] and any(i.free for i in _closure([one])))
    ]
    values = [need.input for need in needs if not need.decides]
    for context, (test, outcome) in _gates(served):
        tested = inputs([(context, test)])
        # That a filter's value is present says nothing about which it is.
        if not (_only_present(test, outcome) and all(one in values for one in tested)):
            tested = _closure(tested, partial(_is_new, known=key))
            key += tested
            leaves += [one for one in tested if one.free]
    leaves += [owner for owner in owners if owner.path != ("self",)]
    return key + owners, [leaf for leaf in leaves if not _AMBIENT.fullmatch(leaf.path[-1])]


def _is_new(one: Input, known: list[Input]) -> bool:
    """A test of what was read leads back to the key, and no further."""
    return one not in known


def _holder(served: Served) -> list[Input]:
    if not isinstance(served.source, CacheRead):
        return []
    context = served.steps[-1][0]
    node = context.body.node(served.source.holder)
    return inputs([(context, node)]) if node else []


def _gates(served: Served) -> Iterator[tuple[Context, Test]]:
    """The tests before the read, and those that its result has to pass."""
    for context, node in served.steps:
        body = context.body
        tests = body.guards(node)
        if own := body.test_with(node):
            tests.append((own, False))
        statement = next((n for n in body.enclosing(node) if type(n) is facts.Assign), node)
        for name in sorted(body.destinations(node)):
            end = body.next_definition(name, statement)
            for load in body.usage.loads.get(name, ()):
                if node.end <= load.start and (end is None or load.start < end):
                    test = body.test_with(load)
                    tests += [(test, False)] if test else body.guards(load)
        yield from ((context, test) for test in tests)


def _only_present(test: facts.Node, outcome: bool) -> bool:
    if isinstance(test, facts.Compare) and len(test.ops) == 1:
        right = test.operands[1]
        if isinstance(right, facts.Constant) and right.value is None:
            return (test.ops[0] in ("is not", "!=")) == outcome
        return test.ops[0] in ("in", "not in") and (test.ops[0] == "in") == outcome
    return outcome and isinstance(test, facts.Name | facts.Attribute)


def _lacking(
    served: Served, one: Input, key: list[Input], seen: set[Place]
) -> tuple[Input, Input] | None:
    """The input to name and the one that it comes from, if the key does not settle it."""
    if any(one.touches(part) for part in key) or _is_fixed(one, key):
        return None
    if one.free:
        return (one, one) if _outlived(served, one) else None
    new = [source for source in one.sources if source not in seen]
    seen.update(new)
    for inner in inputs(new):
        if found := _lacking(served, inner, key, seen):
            return (one, found[1]) if one.context is served.root else found
    return None


def _is_fixed(one: Input, key: list[Input]) -> bool:
    """Whether it is, for all that can be seen, the same on every call."""
    context, (root, *steps) = one.context, one.path
    if context is None:
        return False
    if _AMBIENT.fullmatch(root) or any(s.isupper() and s not in _CLIENT for s in steps):
        return True
    if not _ABOUT_THE_CLASS.isdisjoint(steps):
        return True
    siblings = any(part.context is context and part.path[0] == root for part in key)
    if steps and siblings and context.schema.with_member(steps[0]):
        return True  # a property, perhaps of the very field that the key has
    owner = context.body.info.owner
    if root != "self" or owner is None or context.schema.of_class(owner.key):
        return False
    if steps and steps[0] in _VIEW_STATE:
        return False
    member = context.bodies.index.member(owner, steps[0]) if steps else None
    constant = isinstance(member, FunctionInfo) or (isinstance(member, Variable) and member.value)
    return not siblings or bool(constant) or not steps or bool(_AMBIENT.fullmatch(steps[0]))


def _outlived(served: Served, one: Input) -> bool:
    """Whether the store lives long enough to see the input change."""
    source = served.source
    if not isinstance(source, CacheRead) or source.store != "dictionary":
        return True
    for memo in _holder(served):
        if len(memo.path) > 1:  # its owner may well last for one request only
            return one.context is not None and "request" not in one.path
        if not one.binder or not one.context or not memo.context:
            return False
        if one.context is not memo.context:
            return one.context.depth > memo.context.depth
        return not any(memo.context.body.holds(one.binder, node) for _, node in memo.sources)
    return True


def _follows(
    schema: Schema, query: Query, condition: Condition | None, pinned: list[Condition]
) -> bool:
    """Whether the filters that the key has settle this one too, as an event does its organiser."""
    model = schema[query.model]
    column = condition.column if condition else ""
    own = model.find_field(column)
    for other in pinned:
        fixed = model.find_field(other.column)
        if fixed is None:
            continue
        if fixed.unique or column.startswith(f"{fixed.name}."):
            return True
        passed = schema.follow(query.model, column)
        wanted = (own and own.target) or (passed and passed[-1].target)
        if fixed.target and wanted and wanted in _parents(schema, fixed.target, 3):
            return True
    return False


def _parents(schema: Schema, key: str, steps: int) -> set[str]:
    near = {f.target for f in schema[key].fields.values() if f.target} - {key}
    return near.union(*(_parents(schema, one, steps - 1) for one in near if steps > 1))


def _is_client(one: Input) -> bool:
    return "request" in one.path[:2] and not _CLIENT.isdisjoint(one.path)


def _has_no_query_string(one: Input) -> bool:
    named = any(step in _CLIENT for step in one.path[:-1])
    return named or not {"user", "current_user", "path"}.isdisjoint(one.path)
