"""What the code around a count or a page shows, and flow does not record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from pagelint.flow.query import Operand
from pagelint.flow.syntax import MIRRORED, path_of
from pagelint.project import spots
from pagelint.project.spots import Spot, Unfixable
from pagelint.project.symbols import Site, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen

_TOTAL = re.compile(r"total|pages$", re.I)
_COUNT = re.compile(r"(\w+_)?count|Count$")
_OF_THE_PAGE = re.compile(r"page_|on_page|shown|returned|current|batch|chunk|fetched|loaded", re.I)
_HANDFUL, _FEW_ROWS = 10, 10_000
_TOTAL_FLAG = re.compile("total|count", re.I)
_LATEST = ("last", "latest", "newest")
_NEXT_PAGE = ("next_num", "next_page_number")
_LOOPS = (facts.For, facts.While, facts.Comprehension)
_CACHING = re.compile(r"cache|memo", re.I)


def spot_at(evidence: Evidence, site: Site | None) -> Spot | None:
    try:
        return spots.around(evidence.index, site)
    except Unfixable:
        return None


def reads_of(spot: Spot, name: str) -> list[facts.Name]:
    """Each mention of a local name in the spot's function, but for the spot's own target."""
    body = spot.functions[0].body.get() if spot.functions else spot.module.body
    own = getattr(spot.statement.node, "targets", ())
    nodes = (node for node in walk(body, bodies=True) if isinstance(node, facts.Name))
    return [node for node in nodes if node.id == name and node not in own]


def _unwrapped(spot: Spot) -> Spot:
    """The outermost expression that is still the same number."""
    while (outer := spot.parent) is not None:
        node = outer.node
        if isinstance(node, facts.Attribute) and outer.parent and outer.parent.method_call:
            outer = outer.parent  # `.scalar()`
        elif not (
            isinstance(node, facts.Await)
            or (isinstance(node, facts.Boolean) and node.operands[0] is spot.node)
            or (isinstance(node, facts.Call) and last_name(node) == "int")
            or (isinstance(node, facts.Subscript) and node.value is spot.node)
        ):
            break
        spot = outer
    return spot


def destinations(evidence: Evidence, seen: Seen[Any]) -> list[Spot]:
    """The expressions that hold the number: the count itself, then each read of its variable."""
    spot = spot_at(evidence, seen.event.use_site or seen.event.site)
    if spot is None:
        return []
    spot = _unwrapped(spot)
    holder = spot.parent.node if spot.parent else None
    if not isinstance(holder, facts.Assign) or not isinstance(holder.targets[0], facts.Name):
        return [spot]
    later = [n for n in reads_of(spot, holder.targets[0].id) if n.start > holder.end]
    mentions = filter(None, (spot_at(evidence, spot.module.site(node)) for node in later))
    # Once the name may have been given another number, it says nothing about this one.
    return [spot, *takewhile(lambda one: not _is_assigned(one, holder), mentions)]


def _is_assigned(name: Spot, first: facts.Node) -> bool:
    """Whether a statement gives the name a value, other than in place of `first`."""
    if name.parent is None or name.node not in getattr(name.parent.node, "targets", ()):
        return False
    branches = [one.node for one in name.upwards() if isinstance(one.node, facts.If | facts.Try)]
    return not any(node.start < first.start for node in branches[:1])


def _label(spot: Spot) -> str:
    """The variable, keyword or key that the value is put under."""
    holder = spot.parent.node if spot.parent else None
    if isinstance(holder, facts.Assign):
        target = holder.targets[0]
        key = target.index if isinstance(target, facts.Subscript) else None
        return str(key.value) if isinstance(key, facts.Constant) else last_name(target)
    if isinstance(holder, facts.Dictionary) and spot.node in holder.values:
        return str(getattr(holder.keys[holder.values.index(spot.node)], "value", ""))
    return (holder.name or "") if isinstance(holder, facts.Keyword) else ""


def is_called_total(evidence: Evidence, seen: Seen[Any], or_count: bool) -> bool:
    """Whether the code names the number as that of all rows, not as that of the page's."""
    labels = [_label(spot) for spot in destinations(evidence, seen)]
    if any(_OF_THE_PAGE.search(label) for label in labels):
        return False
    return any(_TOTAL.search(label) or (or_count and _COUNT.fullmatch(label)) for label in labels)


def _comparisons(evidence: Evidence, seen: Seen[Any]) -> Iterator[tuple[Spot, str, facts.Node]]:
    """Each `number OP other`."""
    for spot in destinations(evidence, seen):
        test = spot.parent
        if test and isinstance(test.node, facts.Compare) and len(test.node.ops) == 1:
            (left, right), op = test.node.operands, test.node.ops[0]
            yield (test, op, right) if left is spot.node else (test, MIRRORED.get(op, ""), left)


def is_only_compared(evidence: Evidence, seen: Seen[Any]) -> bool:
    found = destinations(evidence, seen)
    return 0 < len(list(_comparisons(evidence, seen))) >= max(1, len(found) - 1)


def test_for_exceeding(evidence: Evidence, seen: Seen[Any], limit: Operand) -> Site | None:
    """A comparison that asks whether the number is above its own limit."""
    written = evidence.text(limit.site) if limit.site else None
    for test, op, other in _comparisons(evidence, seen):
        value = evidence.index.constant(test.module, other)
        if isinstance(value, int) and isinstance(limit.constant, int):
            exceeds = value + (op in (">", "<=")) == limit.constant + 1
        else:
            nearby = limit.site is not None and _same_function(evidence, test, limit.site)
            exceeds = nearby and op in (">", "<=") and test.text_of(other) == written
        if exceeds and op in (">", ">=", "<", "<="):
            return test.site
    return None


def _same_function(evidence: Evidence, spot: Spot, site: Site) -> bool:
    other = spot_at(evidence, site)
    return other is not None and other.functions[:1] == spot.functions[:1]


def is_cached(evidence: Evidence, seen: Seen[Any]) -> bool:
    """Whether code on the way to the count keeps its result between requests."""
    for spot in filter(None, (spot_at(evidence, site) for site in seen.event.chain)):
        for function in spot.functions:
            decorators = [spot.text_of(getattr(d, "func", d)) for d in function.decorators]
            lasting = [d for d in decorators if not re.search("property|never_|control", d)]
            if any(map(_CACHING.search, lasting)) or any(
                isinstance(node, facts.Call)
                and last_name(node) in ("set", "aset", "add", "setex", "get_or_set", "aget_or_set")
                and re.search("cache|redis", path_of(node.func), re.I)
                for node in walk(function.body.get(), bodies=True)
            ):
                return True
    return False


def is_on_demand(evidence: Evidence, seen: Seen[Any]) -> bool:
    """Whether the handler only counts for an index from the end, or a client that asks for it."""
    spot = spot_at(evidence, seen.event.chain[0])
    if spot is None or not spot.functions:
        return False
    defaults = {p.name: getattr(p.default, "value", None) for p in spot.functions[0].parameters}
    statement = spot.statement.node
    moved = path_of(statement.target) if isinstance(statement, facts.AugAssign) else ""
    for outer in spot.upwards():
        node = outer.node
        if not isinstance(node, facts.Branch | facts.Conditional):
            continue
        taken = node.body if isinstance(node, facts.Branch) else (node.then,)
        test = spot.text_of(node.test)
        asked = defaults.get(test) is False and _TOTAL_FLAG.search(test)
        if spot.node in walk(taken) and (asked or test in (f"{moved} < 0", f"{moved} >= 0")):
            return True
    return False


def is_in_short_loop(evidence: Evidence, seen: Seen[Any]) -> bool:
    """Whether the nearest loop is over a `range` of constants with few turns or few rows."""
    size = getattr(seen.action.query.limit, "constant", None)
    turns = max(_HANDFUL, _FEW_ROWS // size) if isinstance(size, int) and size > 0 else _HANDFUL
    for spot in filter(None, (spot_at(evidence, site) for site in reversed(seen.event.chain))):
        for outer in spot.upwards():
            node = outer.node
            loop = node.clauses[-1] if isinstance(node, facts.Comprehension) else node
            if isinstance(loop, facts.For | facts.Clause | facts.While):
                over = getattr(loop, "iterable", None)
                if not isinstance(over, facts.Call) or last_name(over) != "range":
                    return False
                given = [evidence.index.constant(spot.module, part) for part in over.args]
                ends = [part for part in given if isinstance(part, int)]
                known = len(ends) == len(given) and 0 < len(ends) <= 3 and ends[2:] != [0]
                return known and not range(*ends)[turns:]
    return False


def step_in_loop(evidence: Evidence, seen: Seen[Any]) -> Site:
    """The last expression on the way to the event that stands in a loop."""
    for site in reversed(seen.event.chain):
        spot = spot_at(evidence, site)
        if spot and any(isinstance(outer.node, _LOOPS) for outer in spot.upwards()):
            return site
    return seen.event.site


def only_forwards(evidence: Evidence, site: Site) -> bool:
    """Whether the call is all that its function does, and fixes none of its own arguments."""
    spot = spot_at(evidence, site)
    if spot is None or not spot.functions or len(spot.functions[0].body.get()) > 1:
        return False
    return not any(isinstance(node, facts.Constant) for node in walk([spot.statement.node]))


def grows_in_loop(evidence: Evidence, site: Site | None) -> bool:
    """Whether the nearest loop adds to something that the expression is made of."""
    spot = spot_at(evidence, site)
    loops = (s.node for s in spot.upwards() if isinstance(s.node, _LOOPS)) if spot else ()
    nodes = list(walk(list(loops)[:1]))
    grown = {path_of(n.target) for n in nodes if isinstance(n, facts.AugAssign) and n.op == "+"}
    for node in nodes:
        if isinstance(node, facts.Assign) and node.value:
            made_of = {path_of(part) for part in getattr(node.value, "operands", [node.value])}
            target = path_of(node.targets[0])
            added_to = target in made_of and getattr(node.value, "op", "") == "+"
            added_to = added_to or last_name(node.value) in _NEXT_PAGE
            grown |= {target} if added_to or (made_of & grown) - {""} else set()
    return spot is not None and any(path_of(part) in grown - {""} for part in walk([spot.node]))


def stamps(evidence: Evidence, key: str, column: str, clocked: set[str]) -> bool:
    """Whether a method of the model sets the column to `now()`, or to a last child's stamp."""

    def is_stamp(node: facts.Node | None) -> bool:
        if isinstance(node, facts.Conditional):
            return is_stamp(node.then)
        if isinstance(node, facts.Call):
            return last_name(node).endswith("now") and "func" not in path_of(node.func)
        # Siblings would share a parent's stamp.
        latest = isinstance(node, facts.Attribute) and last_name(node.value).startswith(_LATEST)
        return latest and last_name(node) in clocked

    cls = evidence.index.find_class(key)
    bases = evidence.index.ancestors(cls) if cls else ()
    return any(
        isinstance(node, facts.Assign)
        and path_of(node.targets[0]) == f"self.{column}"
        and is_stamp(node.value)
        for node in walk([base.node for base in bases], bodies=True)
    )
