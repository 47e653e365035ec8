"""What the code around a count or a page shows, and flow does not record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from pagelint.flow.values.query import Operand
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef, Unfixable, around
from pagelint.syntax.usage import MIRRORED, path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_TOTAL = re.compile(r"total|pages$", re.I)
_COUNT = re.compile(r"(\w+_)?count|Count$")
_OF_THE_PAGE = re.compile(r"page_|on_page|shown|returned|current|batch|chunk|fetched|loaded", re.I)
_HANDFUL, _FEW_ROWS = 10, 10_000
_TOTAL_FLAG = re.compile("total|count", re.I)
_LATEST = ("last", "latest", "newest")
_NEXT_PAGE = ("next_num", "next_page_number")
_LOOPS = (facts.For, facts.While, facts.Comprehension)
_CACHING = re.compile(r"cache|memo", re.I)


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


def _unwrapped(ref: NodeRef) -> NodeRef:
    """The outermost expression that is still the same number."""
    while (outer := ref.parent) is not None:
        node = outer.node
        if isinstance(node, facts.Attribute) and outer.parent and outer.parent.method_call:
            outer = outer.parent  # `.scalar()`
        elif not (
            isinstance(node, facts.Await)
            or (isinstance(node, facts.Boolean) and node.operands[0] is ref.node)
            or (isinstance(node, facts.Call) and last_name(node) == "int")
            or (isinstance(node, facts.Subscript) and node.value is ref.node)
        ):
            break
        ref = outer
    return ref


def destinations(evidence: Evidence, seen: Occurrence[Any]) -> list[NodeRef]:
    """The expressions that hold the number: the count itself, then each read of its variable."""
    ref = ref_at(evidence, seen.event.use_site or seen.event.site)
    if ref is None:
        return []
    ref = _unwrapped(ref)
    holder = ref.parent.node if ref.parent else None
    if not isinstance(holder, facts.Assign) or not isinstance(holder.targets[0], facts.Name):
        return [ref]
    later = [n for n in reads_of(ref, holder.targets[0].id) if n.start > holder.end]
    mentions = filter(None, (ref_at(evidence, ref.module.site(node)) for node in later))
    # Once the name may have been given another number, it says nothing about this one.
    return [ref, *takewhile(lambda one: not _is_assigned(one, holder), mentions)]


def _is_assigned(name: NodeRef, first: facts.Node) -> bool:
    """Whether a statement gives the name a value, other than in place of `first`."""
    if name.parent is None or name.node not in getattr(name.parent.node, "targets", ()):
        return False
    branches = [one.node for one in name.upwards() if isinstance(one.node, facts.If | facts.Try)]
    return not any(node.start < first.start for node in branches[:1])


def _label(ref: NodeRef) -> str:
    """The variable, keyword or key that the value is put under."""
    holder = ref.parent.node if ref.parent else None
    if isinstance(holder, facts.Assign):
        target = holder.targets[0]
        key = target.index if isinstance(target, facts.Subscript) else None
        return str(key.value) if isinstance(key, facts.Constant) else last_name(target)
    if isinstance(holder, facts.Dictionary) and ref.node in holder.values:
        return str(getattr(holder.keys[holder.values.index(ref.node)], "value", ""))
    return (holder.name or "") if isinstance(holder, facts.Keyword) else ""


def is_called_total(evidence: Evidence, seen: Occurrence[Any], or_count: bool) -> bool:
    """Whether the code names the number as that of all rows, not as that of the page's."""
    labels = [_label(ref) for ref in destinations(evidence, seen)]
    if any(_OF_THE_PAGE.search(label) for label in labels):
        return False
    return any(_TOTAL.search(label) or (or_count and _COUNT.fullmatch(label)) for label in labels)


def _comparisons(
    evidence: Evidence, seen: Occurrence[Any]
) -> Iterator[tuple[NodeRef, str, facts.Node]]:
    """Each `number OP other`."""
    for ref in destinations(evidence, seen):
        test = ref.parent
        if test and isinstance(test.node, facts.Compare) and len(test.node.ops) == 1:
            (left, right), op = test.node.operands, test.node.ops[0]
            yield (test, op, right) if left is ref.node else (test, MIRRORED.get(op, ""), left)


def is_only_compared(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    found = destinations(evidence, seen)
    return 0 < len(list(_comparisons(evidence, seen))) >= max(1, len(found) - 1)


def test_for_exceeding(evidence: Evidence, seen: Occurrence[Any], limit: Operand) -> Span | None:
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


def _same_function(evidence: Evidence, ref: NodeRef, site: Span) -> bool:
    other = ref_at(evidence, site)
    return other is not None and other.functions[:1] == ref.functions[:1]


def is_cached(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether code on the way to the count keeps its result between requests."""
    for ref in filter(None, (ref_at(evidence, site) for site in seen.event.chain)):
        for function in ref.functions:
            decorators = [ref.text_of(getattr(d, "func", d)) for d in function.decorators]
            lasting = [d for d in decorators if not re.search("property|never_|control", d)]
            if any(map(_CACHING.search, lasting)) or any(
                isinstance(node, facts.Call)
                and last_name(node) in ("set", "aset", "add", "setex", "get_or_set", "aget_or_set")
                and re.search("cache|redis", path_of(node.func), re.I)
                for node in walk(function.body.get(), bodies=True)
            ):
                return True
    return False


def is_on_demand(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether the handler only counts for an index from the end, or a client that asks for it."""
    ref = ref_at(evidence, seen.event.chain[0])
    if ref is None or not ref.functions:
        return False
    defaults = {p.name: getattr(p.default, "value", None) for p in ref.functions[0].parameters}
    statement = ref.statement.node
    moved = path_of(statement.target) if isinstance(statement, facts.AugAssign) else ""
    for outer in ref.upwards():
        node = outer.node
        if not isinstance(node, facts.Branch | facts.Conditional):
            continue
        taken = node.body if isinstance(node, facts.Branch) else (node.then,)
        test = ref.text_of(node.test)
        asked = defaults.get(test) is False and _TOTAL_FLAG.search(test)
        if ref.node in walk(taken) and (asked or test in (f"{moved} < 0", f"{moved} >= 0")):
            return True
    return False


def is_in_short_loop(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether the nearest loop is over a `range` of constants with few turns or few rows."""
    size = getattr(seen.action.query.limit, "constant", None)
    turns = max(_HANDFUL, _FEW_ROWS // size) if isinstance(size, int) and size > 0 else _HANDFUL
    for ref in filter(None, (ref_at(evidence, site) for site in reversed(seen.event.chain))):
        for outer in ref.upwards():
            node = outer.node
            loop = node.clauses[-1] if isinstance(node, facts.Comprehension) else node
            if isinstance(loop, facts.For | facts.Clause | facts.While):
                over = getattr(loop, "iterable", None)
                if not isinstance(over, facts.Call) or last_name(over) != "range":
                    return False
                given = [evidence.index.constant(ref.module, part) for part in over.args]
                ends = [part for part in given if isinstance(part, int)]
                known = len(ends) == len(given) and 0 < len(ends) <= 3 and ends[2:] != [0]
                return known and not range(*ends)[turns:]
    return False


def step_in_loop(evidence: Evidence, seen: Occurrence[Any]) -> Span:
    """The last expression on the way to the event that stands in a loop."""
    for site in reversed(seen.event.chain):
        ref = ref_at(evidence, site)
        if ref and any(isinstance(outer.node, _LOOPS) for outer in ref.upwards()):
            return site
    return seen.event.site


def only_forwards(evidence: Evidence, site: Span) -> bool:
    """Whether the call is all that its function does, and fixes none of its own arguments."""
    ref = ref_at(evidence, site)
    if ref is None or not ref.functions or len(ref.functions[0].body.get()) > 1:
        return False
    return not any(isinstance(node, facts.Constant) for node in walk([ref.statement.node]))


def grows_in_loop(evidence: Evidence, site: Span | None) -> bool:
    """Whether the nearest loop adds to something that the expression is made of."""
    ref = ref_at(evidence, site)
    loops = (s.node for s in ref.upwards() if isinstance(s.node, _LOOPS)) if ref else ()
    nodes = list(walk(list(loops)[:1]))
    grown = {path_of(n.target) for n in nodes if isinstance(n, facts.AugAssign) and n.op == "+"}
    for node in nodes:
        if isinstance(node, facts.Assign) and node.value:
            made_of = {path_of(part) for part in getattr(node.value, "operands", [node.value])}
            target = path_of(node.targets[0])
            added_to = target in made_of and getattr(node.value, "op", "") == "+"
            added_to = added_to or last_name(node.value) in _NEXT_PAGE
            grown |= {target} if added_to or (made_of & grown) - {""} else set()
    return ref is not None and any(path_of(part) in grown - {""} for part in walk([ref.node]))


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
