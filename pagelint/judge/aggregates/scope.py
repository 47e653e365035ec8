"""Whether a stored aggregate's key, and the tests before its read, cover all that it depends on."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from pagelint.flow.events.caching import Memoised
from pagelint.flow.stored import dependencies
from pagelint.flow.stored.dependencies import Gate, Need
from pagelint.flow.stored.inputs import Input, Place, closure, inputs
from pagelint.flow.stored.served import Served
from pagelint.flow.values.query import Condition, Query
from pagelint.project import hints
from pagelint.project.schema import Schema
from pagelint.project.symbols import FunctionInfo, Variable

_ABOUT_THE_CLASS = {"model", "_meta", "__class__", "__name__", "__tablename__"}
# The attributes of a request that hold what the client sent.
_CLIENT = {"GET", "POST", "args", "form", "values", "query_params", "data", "json"}
_SQL = ("query", "statement")
_VIEW_STATE = ("request", "kwargs", "object")


@dataclass
class Coverage:
    # What the key lacks, each in the outermost function's words, with the filter that uses it.
    missing: dict[str, Need] = field(default_factory=dict)
    # Why all that may be no fault.
    doubt: str = ""
    # Every filter's value comes from outside: the key is not right merely by a constant.
    varies: bool = True


def coverage(served: Served, schema: Schema) -> Coverage:
    """Of the ways on which the entry is served, the worst."""
    needs = list(dependencies.needs(served))
    ways = dependencies.gates(served) if needs else [[]]
    found = max((_coverage(served, schema, needs, gates) for gates in ways), key=_rank)
    found.varies = all(any(one.free for one in closure([need.input])) for need in needs)
    return found


def _rank(found: Coverage) -> tuple[bool, bool]:
    return bool(found.missing), not found.doubt


def _coverage(served: Served, schema: Schema, needs: list[Need], gates: list[Gate]) -> Coverage:
    used = closure(need.input for need in needs)
    key, leaves = _told_apart(served, needs, gates)
    # A row's slug or name stands for the row.
    key += [one for one in used if any(part.within(one) for part in key)]
    if any(gate.asks_query for gate in gates) or any(map(_is_query_string, key)):
        needs = [need for need in needs if not need.implicit]
    sent = {one.path[-1] for one in key if _is_client(one)}
    needs = [need for need in needs if not (need.implicit and need.input.path[-1] in sent)]
    lacking = [(need, _lacking(served, need.input, key, set())) for need in needs]
    open_conditions = {need.condition for need, found in lacking if found}
    pinned = [
        need.condition
        for need in needs
        if need.condition and need.condition.op == "=" and need.condition not in open_conditions
        if need.condition in served.aggregate.query.filters and not need.decides
    ]
    # What the key has besides may well be made from what it seems to lack.
    others = [leaf for leaf in leaves if not any(leaf.touches(one) for one in used)]
    sure, doubted = Coverage(), Coverage()
    for need, found in lacking:
        if found and not _follows(schema, served.aggregate.query, need.condition, pinned):
            named, origin = found
            if _is_client(origin) and any(one.path[-1] == "QUERY_STRING" for one in key):
                continue
            rivals = [o for o in others if not (_is_client(origin) and _has_no_query_string(o))]
            doubt = _is_ambient(origin) or (
                f"`{rivals[0].text}` in the key may stand for `{named.text}`" if rivals else ""
            )
            (doubted if doubt else sure).missing.setdefault(named.text, need)
            doubted.doubt = doubted.doubt or doubt
    return sure if sure.missing else doubted


def _told_apart(
    served: Served, needs: list[Need], gates: list[Gate]
) -> tuple[list[Input], list[Input]]:
    """All that picks the entry or decides that it is served; and, of that, what is not derived."""
    if isinstance(served.source, Memoised):
        paths = [tuple(path.split(".")) for path in served.source.key]
        return [Input(served.root if len(p) == 1 else None, p) for p in paths], []
    key = [one for one in inputs(served.key) if _ABOUT_THE_CLASS.isdisjoint(one.path)]
    # A cache that belongs to an object keeps that object's entries apart.
    owners = [
        Input(one.context, one.path[:-1], ".".join(one.path[:-1]))
        for one in dependencies.holder(served)
        if len(one.path) > 1
    ]
    # One field of a row does not tell which row it is, but a query's SQL tells all that is in it.
    key = closure(key, lambda one: len(one.path) == 1 or one.path[1] in _SQL)
    leaves = [
        one for one in key if one.free or (one.path[1:] and any(i.free for i in closure([one])))
    ]
    values = [need.input for need in needs if not need.decides]
    for gate in gates:
        # That a filter's value is present says nothing about which it is.
        if not (gate.only_presence and all(one in values for one in gate.inputs)):
            tested = closure(gate.inputs, partial(_is_new, known=key))
            key += tested
            leaves += [one for one in tested if one.free]
    leaves += [owner for owner in owners if owner.path != ("self",)]
    return key + owners, [leaf for leaf in leaves if not _ambient(leaf.path[-1])]


def _is_new(one: Input, known: list[Input]) -> bool:
    """A test of what was read leads back to the key, and no further."""
    return one not in known


def _lacking(
    served: Served, one: Input, key: list[Input], seen: set[Place]
) -> tuple[Input, Input] | None:
    """The input to name and the one that it comes from, if the key does not settle it."""
    if any(one.touches(part) for part in key) or _is_fixed(one, key):
        return None
    if one.free:
        return (one, one) if dependencies.outlives(served, one) else None
    new = [source for source in one.sources if source not in seen]
    seen.update(new)
    found = [pair for inner in inputs(new) if (pair := _lacking(served, inner, key, seen))]
    worst = min(found, key=lambda pair: bool(_is_ambient(pair[1])), default=None)
    return (one, worst[1]) if worst and one.context is served.root else worst


def _is_fixed(one: Input, key: list[Input]) -> bool:
    """Whether it is, for all that can be seen, the same on every call."""
    context, (root, *steps) = one.context, one.path
    if context is None:
        return False
    is_constant = any(step.isupper() and step not in _CLIENT for step in steps)
    if root == "cls" or is_constant or not _ABOUT_THE_CLASS.isdisjoint(steps):
        return True
    siblings = any(part.context is context and part.path[0] == root for part in key)
    if steps and siblings and context.schema.with_member(steps[0]):
        return True  # a property, perhaps of the very field that the key has
    owner = context.info.owner
    if root != "self" or owner is None or context.schema.of_class(owner.key):
        return False
    if steps and steps[0] in _VIEW_STATE:
        return False
    member = context.index.member(owner, steps[0]) if steps else None
    constant = isinstance(member, FunctionInfo) or (isinstance(member, Variable) and member.value)
    return not siblings or bool(constant) or not steps


def _ambient(name: str) -> str:
    return hints.MEANS(name) or hints.STORE(name) or hints.TIME(name)


def _is_ambient(one: Input) -> str:
    """Why the input seems to be a means of running the query, or the time, and no scope."""
    named = one.path[1:2] if one.path[0] == "self" else one.path[:1]
    return _ambient(named[0]) if named and one.context else ""


def _follows(
    schema: Schema, query: Query, condition: Condition | None, pinned: list[Condition]
) -> bool:
    """Whether the filters that the key has settle this one too, as a town does its country."""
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


def _is_query_string(one: Input) -> bool:
    """Whether it is the request, or all that the client sent in it."""
    return "request" in one.path[:2] and one.path[-1] in ("request", "QUERY_STRING", *_CLIENT)


def _has_no_query_string(one: Input) -> bool:
    named = any(step in _CLIENT for step in one.path[:-1])
    return named or not {"user", "current_user", "path"}.isdisjoint(one.path)
