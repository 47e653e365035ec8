"""What code does with a limited count, which says whether it can bear another number."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.fixes.counts import escapes, numbers
from pagelint.fixes.draft import require
from pagelint.project import hints
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import conditions, nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import MIRRORED

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_DEEPEST = 12
_ROUNDING = ("int", "float", "str", "ceil", "max")


def is_only_a_total(evidence: Evidence, count: NodeRef, start: set[str]) -> bool:
    """Whether each use is one that means the whole set. `start` names the page's place."""
    try:
        return _Total(evidence, start).bears(values.unwrapped(count), 0)
    except Unfixable:
        return False


def is_called_a_total(evidence: Evidence, count: NodeRef, start: set[str]) -> bool:
    """Whether some use, or a name on the way to one, can only mean the whole set."""
    total = _Total(evidence, start)
    with suppress(Unfixable):
        total.bears(values.unwrapped(count), 0)
    return total.is_certain


class _Total:
    """A total is handed on under such a name, divided into pages, or held against a position."""

    def __init__(self, evidence: Evidence, start: set[str]) -> None:
        self.evidence = evidence
        self.start = start
        self.is_certain = False
        self._keys: set[str] = set()

    def bears(self, use: NodeRef, depth: int) -> bool:
        outer, node = use.parent, use.holder
        if outer is None or depth > _DEEPEST:
            return False
        names = [values.label_of(use)]
        names += [one.name for one in use.functions[:1] if isinstance(node, facts.Exit)]
        self.is_certain |= isinstance(node, facts.Binary | facts.Compare) or any(
            _is_total(name) and (hints.TOTAL(name) or hints.PAGES(name)) for name in names
        )
        if values.variable_of(use):
            require(not variables.mentions(use, "locals")[0] or _is_total(values.variable_of(use)))
            return self._all(values.uses_of(use), depth)
        if isinstance(node, facts.Exit):
            return self._all(escapes.calls_of(self.evidence, use, ""), depth)
        if isinstance(node, facts.Display) and isinstance(outer.holder, facts.Exit):
            calls = escapes.calls_of(self.evidence, use, "")
            return self._all((one for call in calls for one in _item(call, use, node)), depth)
        if reads := escapes.parameters_given(self.evidence, use):
            return self._all(reads, depth)
        if label := values.label_of(use):
            return _is_total(label) and self._all(self._read_back(use, label), depth)
        if isinstance(node, facts.Binary | facts.Unary):
            pages = division_of(use)
            return pages is not None and self._all([_whole_sum(pages)], depth)
        if isinstance(node, facts.Compare) and len(node.ops) == 1:
            other = outer.child(node.operands[node.operands[0] is use.node])
            return node.ops[0] in ("<", "<=", ">", ">=") and self._is_position(other)
        is_rounded = isinstance(node, facts.Call) and last_name(node) in _ROUNDING
        return (is_rounded or values.wrapper(use) == outer) and self.bears(outer, depth + 1)

    def _all(self, uses: Iterator[NodeRef] | list[NodeRef], depth: int) -> bool:
        return all(self.bears(values.unwrapped(use), depth + 1) for use in uses)

    def _is_position(self, ref: NodeRef) -> bool:
        """`start + size < total` asks for more rows, where `total < size` asks about the page."""
        said = {last_name(one.node) for one in variables.below(variables.value_of(ref))}
        return not said.isdisjoint(self.start)

    def _read_back(self, use: NodeRef, label: str) -> Iterator[NodeRef]:
        """Where code that gets the dictionary or object takes the number out again."""
        if label in self._keys:
            return
        self._keys.add(label)
        callers = escapes.calls_of(self.evidence, use, "")
        scopes = {ref.functions[-1] for ref in (use, *callers) if ref.functions}
        cls = next((one.node for one in use.upwards() if isinstance(one.node, facts.Class)), None)
        made = use.parent.holder if use.parent and isinstance(use.holder, facts.Keyword) else None
        if isinstance(made, facts.Call):
            found = self.evidence.index.resolve(use.module, made.func)
            cls = found.node if isinstance(found, ClassInfo) else cls
        for ref in reads_of(self.evidence, label):
            is_own = ref.text.startswith("self.") and any(o.node is cls for o in ref.upwards())
            if is_own or not scopes.isdisjoint(ref.functions):
                yield ref


def _is_total(name: str) -> bool:
    if hints.PAGES(name) or name == "pages":
        return True
    return bool(hints.TOTAL(name) or hints.COUNT(name)) and not hints.OF_THE_PAGE(name)


def _item(call: NodeRef, use: NodeRef, returned: facts.Display) -> list[NodeRef]:
    """The reads of one item of the tuple that a call gives."""
    call = numbers.awaited(call)
    holder, at = call.holder, returned.items.index(use.node)
    if isinstance(holder, facts.Exit):
        return []
    target = holder.targets[0] if isinstance(holder, facts.Assign) else None
    if not isinstance(target, facts.Display) or len(target.items) != len(returned.items):
        raise Unfixable
    require(isinstance(target.items[at], facts.Name))
    return variables.mentions(call, last_name(target.items[at]))[0]


def reads_of(evidence: Evidence, key: str) -> Iterator[NodeRef]:
    """Each `x["key"]`, `x.get("key")` and `x.key` in the project's Python."""
    for site in references.occurrences(evidence, key):
        if not site.path.endswith(".py"):
            continue
        text = nodes.at(evidence.index, Span(site.path, site.start - 1, site.end + 1))
        if text and text.parent and isinstance(text.node, facts.Constant):
            is_item = getattr(text.holder, "index", None) is text.node
            is_got = type(text.holder) is facts.Call and last_name(text.holder) in ("get", "pop")
            if (is_item or is_got) and not variables.binder(text.parent):
                yield text.parent
        elif evidence.index.sources.text(site.path).text[site.start - 1 : site.start] == ".":
            try:
                ref = nodes.around(evidence.index, site)
            except Unfixable:
                continue
            is_called = getattr(ref.holder, "func", None) is ref.node
            if isinstance(ref.node, facts.Attribute) and not (is_called or variables.binder(ref)):
                yield ref


def division_of(total: NodeRef) -> NodeRef | None:
    """For the `total` of `(total + size - 1) // size`: that division."""
    while total.parent and getattr(total.holder, "op", "?") in ("+", "-"):
        total = total.parent
    node = total.holder
    is_divided = (
        isinstance(node, facts.Binary) and node.op in ("/", "//") and node.operands[0] is total.node
    )
    return total.parent if is_divided else None


def _whole_sum(ref: NodeRef) -> NodeRef:
    """For the quotient of `total // size + 1` or `-(-total // size)`: all of that."""
    while ref.parent and getattr(ref.holder, "op", "?") in ("+", "-"):
        ref = ref.parent
    return ref


def beside_the_test(count: NodeRef, cap: NodeRef, test: Span) -> list[NodeRef]:
    """The uses of a capped count that would show a spare row; `test` asks for that row.

    Raises `Unfixable` unless the test is in the count's own function.
    """
    number = values.unwrapped(count)
    uses = [use for use in values.uses_of(number) if not isinstance(use.node, facts.Walrus)]
    require(number.functions and not variables.mentions(number, "locals")[0])
    if isinstance(number.holder, facts.Walrus) and number.parent:
        uses.append(number.parent)
    tests = [use.parent for use in uses if use.parent and use.parent.site == test]
    require(len(tests) == 1)
    name = values.variable_of(number)
    require(not name or len(variables.mentions(number, name)[1]) == 1)
    past = {use.parent: _asks_for_more(use, cap, tests[0]) for use in uses if use.parent}

    def is_unseen(use: NodeRef) -> bool:
        if use.parent is None or past[use.parent] is not None:
            return True
        given = getattr(use.holder, "args", ())
        if last_name(use.holder) == "min" and cap.text in map(use.text_of, given):
            return True
        # Where the test has said that there is no more, the number is what it was.
        guards = conditions.guards(use) + [one for _, one in conditions.tests_around(use)]
        return any(past.get(guard) is (not outcome) for guard, outcome in guards)

    return [use for use in uses if not is_unseen(use)]


def _asks_for_more(use: NodeRef, cap: NodeRef, test: NodeRef) -> bool | None:
    """True in `n > cap` and False in `n <= cap`; None anywhere else."""
    node = use.holder
    if not isinstance(node, facts.Compare) or len(node.ops) != 1:
        return None
    is_first = node.operands[0] is use.node
    op = node.ops[0] if is_first else MIRRORED.get(node.ops[0], "")
    if node is test.node:
        return op in (">", ">=")
    is_cap = use.text_of(node.operands[is_first]) == cap.text
    return {">": True, "<=": False}.get(op) if is_cap else None
