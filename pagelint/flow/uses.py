"""What the code around an event does with it, as records.

Few events are ever asked about, so this is worked out on demand and not kept in the traces.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from pagelint.project import decorators
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import conditions, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable, find_in_template, holding
from pagelint.syntax.usage import MIRRORED, path_of

if TYPE_CHECKING:
    from pagelint.project.index import Index

_LOOPS = (facts.For, facts.While, facts.Comprehension)
_NEXT_PAGE = ("next_num", "next_page_number")
_CACHE_WRITES = ("set", "aset", "add", "setex", "get_or_set", "aget_or_set")


# Names


def _names(nodes: Iterable[facts.Node]) -> list[str]:
    found = []
    for node in walk(list(nodes)):
        if isinstance(node, facts.Name | facts.Attribute):
            found.append(last_name(node))
        elif isinstance(node, facts.Constant) and str(node.value).isidentifier():
            found += [node.value] if isinstance(node.value, str) else []
    return found


def names_in(index: Index, site: Span | None) -> list[str]:
    """The variables, attributes and keys that an expression names."""
    ref = holding(index, site)
    return _names([ref.node]) if ref else []


def _sources(ref: NodeRef) -> list[facts.Node]:
    """The expression, and what its variables are given, and so on."""
    found = [ref]
    for source in found:
        names = (one for one in variables.below(source) if isinstance(one.node, facts.Name))
        given = (s for one in names if one.functions for s in variables.sources(one, one.text))
        found += dict.fromkeys(v for one in given for v in one.values if v not in found)
    return [one.node for one in found]


def names_behind(index: Index, site: Span | None) -> list[str]:
    """As `names_in`, with those of what its local variables are computed from."""
    ref = holding(index, site)
    return _names(_sources(ref)) if ref else []


def is_from_last_item(index: Index, site: Span | None) -> bool:
    """Whether the expression is computed from `something[-1]`."""
    ref = holding(index, site)
    return ref is not None and any(
        isinstance(node, facts.Subscript) and index.constant(ref.module, node.index) == -1
        for node in walk(_sources(ref))
    )


def path_at(index: Index, site: Span) -> list[str]:
    """For `request.user.tokens.filter(...)`: the names before the first call."""
    ref = holding(index, site)
    links = [link.node for link in ref.links()][::-1] if ref else []
    plain = list(takewhile(lambda node: isinstance(node, facts.Name | facts.Attribute), links))
    return [last_name(node) for node in (plain if len(plain) == len(links) else plain[:-1])]


def paths_in_template(index: Index, site: Span) -> list[list[str]]:
    """Each `a.b.c` in the template that holds the site."""
    try:
        nodes = walk(find_in_template(index, site).module.body, bodies=True)
    except Unfixable:
        return []
    return [path.split(".") for path in map(path_of, nodes) if path]


def is_printed(index: Index, site: Span) -> bool:
    """Whether a template's expression is written out, and not tested or passed on."""
    try:
        ref = find_in_template(index, site)
    except Unfixable:
        return False
    while ref.parent is not None and isinstance(ref.parent.node, facts.Filter):
        ref = ref.parent
    return ref.block is not None


def branching_at(index: Index, site: Span) -> Span | None:
    """The outermost `if` statement of its function that the site stands in."""
    ref = holding(index, site)
    inside = takewhile(
        lambda one: not isinstance(one.node, facts.Function), ref.upwards() if ref else ()
    )
    found = [one.site for one in inside if isinstance(one.node, facts.If)]
    return found[-1] if found else None


def are_alike(index: Index, one: Span, other: Span | None) -> bool:
    """Whether two expressions of one function are written the same."""
    a, b = holding(index, one), holding(index, other)
    if a is None or b is None or a.functions[:1] != b.functions[:1]:
        return False
    return a.text.split() == b.text.split()


# Numbers


@dataclass(frozen=True, slots=True)
class Comparison:
    """`number OP other`."""

    site: Span
    op: str
    other: Span
    constant: object


@dataclass(frozen=True, slots=True)
class NumberUse:
    # The variables, keywords and keys that it is put under.
    labels: tuple[str, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    only_compared: bool = False
    # It is returned, or handed on under a key or a keyword.
    passed_on: bool = False


def number_use(index: Index, site: Span) -> NumberUse:
    """What becomes of the number that an expression gives."""
    ref = holding(index, site)
    held = [one for one in values.holders(ref) if not values.wrapper(one)] if ref else []
    held = [one for one in held if ref and not _is_replaced(one, ref)]
    tests = tuple(_comparisons(index, held))
    labels = tuple(filter(None, map(_label, held)))
    return NumberUse(labels, tests, len(tests) >= max(1, len(held) - 1), any(map(_is_passed, held)))


def _is_passed(ref: NodeRef) -> bool:
    holder = ref.parent.node if ref.parent else None
    stored = isinstance(holder, facts.Assign) and not isinstance(holder.targets[0], facts.Name)
    given = isinstance(holder, facts.Keyword | facts.Dictionary)
    in_result = isinstance(ref.statement.node, facts.Exit) and not isinstance(holder, facts.Exit)
    return stored or given or (in_result and isinstance(holder, facts.Display | facts.Call))


def _is_replaced(read: NodeRef, first: NodeRef) -> bool:
    """Whether the variable may have been given another number since, other than in its place."""
    binders = variables.reaching(read, read.text) if read.functions else []
    for bound in binders if len(binders) > 1 else ():
        branches = [one for one in bound.upwards() if isinstance(one.node, facts.If | facts.Try)]
        is_instead = any(one.site.holds(first.site) for one in branches[:1])
        if bound.node.start > first.node.end and not is_instead:
            return True
    return False


def _label(ref: NodeRef) -> str:
    holder = ref.parent.node if ref.parent else None
    if isinstance(holder, facts.Assign):
        target = holder.targets[0]
        key = target.index if isinstance(target, facts.Subscript) else None
        return str(key.value) if isinstance(key, facts.Constant) else last_name(target)
    if isinstance(holder, facts.Dictionary) and ref.node in holder.values:
        return str(getattr(holder.keys[holder.values.index(ref.node)], "value", ""))
    return (holder.name or "") if isinstance(holder, facts.Keyword) else ""


def _comparisons(index: Index, held: list[NodeRef]) -> Iterator[Comparison]:
    for ref in held:
        test = ref.parent
        if test and isinstance(test.node, facts.Compare) and len(test.node.ops) == 1:
            (left, right), op = test.node.operands, test.node.ops[0]
            op, other = (op, right) if left is ref.node else (MIRRORED.get(op, ""), left)
            yield Comparison(
                test.site, op, test.module.site(other), index.constant(test.module, other)
            )


# Functions and branches


def is_memoised(index: Index, site: Span) -> bool:
    """Whether the site stands in a function whose result a decorator keeps between requests."""
    ref = holding(index, site)
    for node in ref.functions if ref else ():
        assert ref is not None
        info = FunctionInfo(ref.module, node, node.name)
        if not info.is_property and decorators.is_cached(index, info):
            return True
    return False


def stores_at(index: Index, site: Span) -> list[str]:
    """The names in each `store` on which the site's function calls `store.set(...)`."""
    ref = holding(index, site)
    return _names(
        node.func.value
        for node in walk(ref.functions[-1].body.get() if ref and ref.functions else (), bodies=True)
        if isinstance(node, facts.Call)
        and isinstance(node.func, facts.Attribute)
        and node.func.name in _CACHE_WRITES
    )


def access_names(index: Index, key: str, site: Span) -> list[str]:
    """What may say who can call an entry point: decorators, annotations, defaults and bases."""
    ref, found = holding(index, site), []
    for outer in ref.upwards() if ref else ():
        if isinstance(node := outer.node, facts.Function):
            declared = (part for p in node.parameters for part in (p.annotation, p.default))
            found += _names([*node.decorators, *filter(None, declared)])
    cls = index.find_class(key) or index.find_class(key.rpartition(".")[0])
    for base in index.ancestors(cls) if cls else ():
        checks = (base.names.get(name) for name in ("permission_classes", "decorators"))
        values = filter(None, (getattr(check, "value", None) for check in checks))
        found += [base.name, *_names([*base.node.decorators, *base.node.bases, *values])]
    if cls and "django.PermissionRequiredMixin" in index.library_bases(cls):
        found.append("permission_required")
    return found


def switches_at(index: Index, site: Span) -> list[str]:
    """The parameters, false by default, under whose `if` the site stands."""
    ref = holding(index, site)
    if ref is None or not ref.functions:
        return []
    parameters = ref.functions[0].parameters
    off = {p.name for p in parameters if getattr(p.default, "value", None) is False}
    return [name for name in map(path_of, _tests_around(ref)) if name in off]


def repeats_test(index: Index, site: Span, other: Span) -> bool:
    """Whether the site stands under a comparison that another function, at `other`, makes too."""
    ref, far = holding(index, site), holding(index, other)
    if ref is None or far is None or not far.functions or far.functions[:1] == ref.functions[:1]:
        return False
    asked = [_spelling(test) for test in _tests_around(ref) if isinstance(test, facts.Compare)]
    branches = (n for n in walk(far.functions[0].body.get()) if isinstance(n, facts.Branch))
    return any(_spelling(branch.test) in asked for branch in branches)


def _spelling(test: facts.Node) -> object:
    """The same for the same comparison of names and constants, whatever its layout."""
    parts = list(walk([test]))
    constants = [node.value for node in parts if isinstance(node, facts.Constant)]
    return getattr(test, "ops", ()), _names([test]), constants


def adjusts_negative_index(index: Index, site: Span) -> bool:
    """Whether the site stands in `if n < 0: n += ...`."""
    ref = holding(index, site)
    statement = ref.statement.node if ref else None
    if ref is None or not isinstance(statement, facts.AugAssign):
        return False
    return any(
        isinstance(test, facts.Compare)
        and test.ops in (("<",), (">=",))
        and path_of(test.operands[0]) == path_of(statement.target)
        and getattr(test.operands[1], "value", None) == 0
        for test in _tests_around(ref)
    )


def _tests_around(ref: NodeRef) -> list[facts.Node]:
    return [test.node for _, (test, holds) in conditions.tests_around(ref) if holds]


# Loops


@dataclass(frozen=True, slots=True)
class LoopAround:
    # The step of the chain that stands in the loop.
    site: Span
    # How often it runs, if it is over a `range` of constants.
    turns: int | None
    # It stops once a list that it fills is long enough.
    fills_quota: bool
    # The attributes that it assigns.
    assigned: frozenset[str]


def loop_around(index: Index, chain: tuple[Span, ...]) -> LoopAround | None:
    """The innermost loop on the way to an event."""
    for site in reversed(chain):
        ref = holding(index, site)
        loop = _nearest_loop(ref)
        if ref and loop:
            nodes = list(walk([loop]))
            targets = (t for node in nodes if isinstance(node, facts.Assign) for t in node.targets)
            assigned = frozenset(t.name for t in targets if isinstance(t, facts.Attribute))
            return LoopAround(site, _turns(index, ref, loop), _fills_quota(nodes), assigned)
    return None


def _nearest_loop(ref: NodeRef | None) -> facts.Node | None:
    outer = (one.node for one in ref.upwards()) if ref else ()
    return next((node for node in outer if isinstance(node, _LOOPS)), None)


def _turns(index: Index, ref: NodeRef, loop: facts.Node) -> int | None:
    clause = loop.clauses[-1] if isinstance(loop, facts.Comprehension) else loop
    over = getattr(clause, "iterable", None)
    if not isinstance(over, facts.Call) or last_name(over) != "range":
        return None
    given = [index.constant(ref.module, part) for part in over.args]
    ends = [part for part in given if isinstance(part, int) and abs(part) < 1 << 62]
    known = len(ends) == len(given) and 0 < len(ends) <= 3 and ends[2:] != [0]
    return len(range(*ends)) if known else None


def _fills_quota(nodes: list[facts.Node]) -> bool:
    filled = {
        path_of(node.value)
        for node in nodes
        if isinstance(node, facts.Attribute) and node.name in ("append", "extend", "add")
    } | {path_of(node.target) for node in nodes if isinstance(node, facts.AugAssign)}
    tests = [node.test for node in nodes[:1] if isinstance(node, facts.While)]
    for node in nodes:
        last = node.body[-1] if isinstance(node, facts.Branch) and node.body else None
        if isinstance(node, facts.Branch) and getattr(last, "kind", "") in ("return", "break"):
            tests.append(node.test)
    return any(
        isinstance(side, facts.Call)
        and last_name(side) == "len"
        and not filled.isdisjoint(filter(None, map(path_of, side.args)))
        for test in walk(tests)
        if isinstance(test, facts.Compare)
        for side in test.operands
    )


def grows_in_loop(index: Index, site: Span | None) -> bool:
    """Whether the nearest loop adds to something that the expression is made of."""
    ref = holding(index, site)
    loop = _nearest_loop(ref)
    if ref is None or loop is None:
        return False
    nodes = list(walk([loop]))
    grown = {path_of(n.target) for n in nodes if isinstance(n, facts.AugAssign) and n.op == "+"}
    for node in nodes:
        if isinstance(node, facts.Assign) and node.value:
            value = node.value
            if isinstance(value, facts.Call) and last_name(value) == "min":
                value = next((arg for arg in value.args if isinstance(arg, facts.Binary)), value)
            made_of = {path_of(part) for part in getattr(value, "operands", [value])}
            target = path_of(node.targets[0])
            added_to = target in made_of and getattr(value, "op", "") == "+"
            added_to = added_to or last_name(node.value) in _NEXT_PAGE
            grown |= {target} if added_to or (made_of & grown) - {""} else set()
    return any(path_of(part) in grown - {""} for part in walk([ref.node]))


# Models


def assigned_to(index: Index, cls: ClassInfo, attribute: str) -> list[tuple[str, ...]]:
    """What the class's methods assign to `self.attribute`: ("timezone", "now", "()") for a call."""
    found = []
    for node in walk([base.node for base in index.ancestors(cls)], bodies=True):
        if isinstance(node, facts.Assign) and path_of(node.targets[0]) == f"self.{attribute}":
            value = node.value.then if isinstance(node.value, facts.Conditional) else node.value
            if isinstance(value, facts.Call):
                found.append((*path_of(value.func).split("."), "()"))
            elif value is not None:
                found.append(tuple(path_of(value).split(".")))
    return found


def is_sorted_by_its_class(index: Index, origin: Span) -> bool:
    """Whether the query is kept as `self.x`, and a method has `self.x = ....order_by(...)`."""
    ref = holding(index, origin)
    kept = getattr(ref.statement.node, "targets", ()) if ref else ()
    if ref is None or not kept or not path_of(kept[0]).startswith("self."):
        return False
    classes = [outer.node for outer in ref.upwards() if isinstance(outer.node, facts.Class)]
    return any(
        isinstance(node, facts.Assign)
        and path_of(node.targets[0]) == path_of(kept[0])
        and last_name(node.value) == "order_by"
        for node in walk(classes[:1], bodies=True)
    )
