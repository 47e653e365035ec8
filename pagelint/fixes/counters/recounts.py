"""The statement that recounts a counter: added after a bulk write, or shown."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.flow.events.writes import Write
from pagelint.judge.counters.bypasses import Bypass
from pagelint.judge.counters.model import Counter
from pagelint.project.schema import snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.outlines import body_at

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_MESSAGE = "Recount the parents"


def after_write(evidence: Evidence, site: Span, group: list[Bypass]) -> Fix:
    each = list({bypass.counter: bypass for bypass in group}.values())

    def build(draft: Draft) -> None:
        ref = draft.at(site)
        outer = ref.parent if ref.parent and isinstance(ref.parent.node, facts.Await) else ref
        assigned = isinstance(outer.statement.node, facts.Assign)
        require(outer.block is not None or (assigned and outer.parent and outer.parent.block))
        require(ref.functions and all(bypass.seen.event.site == site for bypass in group))
        draft.insert_after(ref, "\n".join(_applied(draft, ref, bypass) for bypass in each))

    counters = [bypass.counter for bypass in each]
    return attempt(evidence, "unsafe", _MESSAGE, build) or shown(evidence, site, *counters)


def _applied(draft: Draft, ref: NodeRef, bypass: Bypass) -> str:
    counter, write, evidence = bypass.counter, bypass.seen.action, draft.evidence
    definition, parent = counter.definition, evidence.schema[counter.model]
    assert definition is not None
    require(counter.certain and not write.guessed and write.orm == counter.orm)
    require(bypass.transition != "move" and not bypass.cascades and write.op != "upsert")
    require(definition.key not in (write.columns or ()))
    declared = evidence.schema[counter.child].fields.get(definition.key)
    require(definition.link == "key" and declared and declared.site)
    assert declared and declared.site
    # The key may point at another column than the primary one.
    target, text = (
        CounterColumn(draft, ref, parent, counter.field, ref),
        evidence.text(declared.site),
    )
    require("to_field" not in text and " field=" not in text)
    require(not dialect_of(counter.orm).counters.unit_of_work or f".{target.key}" in text)
    finder = _inserted_for if write.op == "insert" else _filtered_by
    key, many = finder(target, ref, counter, write)
    statement: str = dialect_of(counter.orm).counters.recount(target, definition, key, many)
    return statement


def _own_id(target: CounterColumn, value: NodeRef, given_as: str) -> str:
    """The parent's key, from the parent or from the key itself."""
    require(is_path(value.node))
    name = value.text.partition(".")[0]
    # It must mean the same after the statement.
    bound = variables.mentions(value, name)[1]
    require(not any(value.statement.site.holds(binder.site) for binder in bound))
    last = last_name(value.node)
    if given_as.endswith(("_id", "__id", "__pk")) or last in ("id", "pk") or last.endswith("_id"):
        return value.text
    require(last == "self" or target.parent.name.lower().endswith(last.rpartition("_")[2].lower()))
    return f"{value.text}.{target.key}"


def _related_to(target: CounterColumn, ref: NodeRef, counter: Counter) -> str:
    """For `topic.posts.filter(...)`, the key of `topic`."""
    assert counter.definition is not None
    for link in ref.links():
        node = link.node
        if isinstance(node, facts.Attribute) and node.name == counter.definition.relation:
            require(is_path(node.value))
            return f"{link.text_of(node.value)}.{target.key}"
    raise Unfixable


def _filtered_by(
    target: CounterColumn, ref: NodeRef, counter: Counter, write: Write
) -> tuple[str, bool]:
    assert counter.definition is not None
    for condition in write.filters:
        if condition.column == counter.definition.key and condition.op == "=" and condition.operand:
            if condition.operand.site is None:
                return _related_to(target, ref, counter), False
            require(ref.site.holds(condition.operand.site))
            value = target.draft.at(condition.operand.site)
            keyword = value.parent.node if value.parent else None
            name = keyword.name if isinstance(keyword, facts.Keyword) else condition.column
            return _own_id(target, value, name or ""), False
    raise Unfixable


def _inserted_for(
    target: CounterColumn, ref: NodeRef, counter: Counter, write: Write
) -> tuple[str, bool]:
    assert counter.definition is not None
    given = target.draft.at(write.objects)
    require(ref.site.holds(given.site))
    stem = counter.definition.key.removesuffix("_id")
    if isinstance(given.node, facts.Name):
        return _listed(target, given, given.node.id, stem), True
    keys = set()
    for item in _items(given):
        pairs = [(name, v) for name, v in _values(item) if name in (stem, f"{stem}_id")]
        require(len(pairs) == 1)
        keys.add(_own_id(target, item.child(pairs[0][1]), pairs[0][0]))
    require(keys)
    return (keys.pop(), False) if len(keys) == 1 else (f"[{', '.join(sorted(keys))}]", True)


def _items(given: NodeRef) -> list[NodeRef]:
    node = given.node
    if isinstance(node, facts.Comprehension):
        return [given.child(node.element)]
    require(isinstance(node, facts.Display))
    return [given.child(item) for item in getattr(node, "items", ())]


def _values(item: NodeRef) -> list[tuple[str, facts.Node]]:
    """The fields that a model's call or a dictionary names."""
    node = item.node
    if isinstance(node, facts.Call):
        return [(keyword.name or "", keyword.value) for keyword in node.keywords]
    if isinstance(node, facts.Dictionary):
        keys = [str(getattr(key, "value", "")) for key in node.keys]
        return list(zip(keys, node.values, strict=True))
    raise Unfixable


def _listed(target: CounterColumn, given: NodeRef, name: str, stem: str) -> str:
    """The keys in a local list. Anything else could be an iterator, which is spent by now."""
    reads, binders = variables.mentions(given, name)
    require(len(binders) == 1)
    value = variables.assigned(binders[0])
    require(getattr(value.node, "kind", "") == "list")
    items = _items(value)
    for read in reads:
        call = read.parent and read.parent.parent
        if call and isinstance(call.node, facts.Call) and call.method_call and call.node.args:
            added = read.parent is not None and call.node.func is read.parent.node
            require(not added or call.method_call[1] == "append")
            items += [call.child(call.node.args[0])] if added else []
    names = {n for item in items for n, _ in _values(item) if n in (stem, f"{stem}_id")}
    mappings = {isinstance(i.node, facts.Dictionary) or last_name(i.node) == "dict" for i in items}
    require(len(mappings) == 1 and all({n for n, _ in _values(i)} & names for i in items))
    row = target.draft.fresh(given, "row")
    # Only Django's and Peewee's objects know their key as soon as they are given the parent.
    require(
        names == {f"{stem}_id"}
        or (mappings == {False} and not dialect_of(target.parent.orm).counters.unit_of_work)
    )
    read_key = f"[{target.literal(f'{stem}_id')}]" if True in mappings else f".{stem}_id"
    return f"{{{row}{read_key} for {row} in {name}}}"


def shown(evidence: Evidence, site: Span, *counters: Counter) -> Fix:
    draft = Draft(evidence)
    code = "\n".join(_shown(draft, site, counter) for counter in counters)
    return Fix("shown", _MESSAGE, code=draft.with_imports(code) + "\n")


def _shown(draft: Draft, site: Span, counter: Counter) -> str:
    evidence, definition = draft.evidence, counter.definition
    parent = evidence.schema[counter.model]
    row = snake_case(parent.name) or "parent"
    if not counter.certain and (method := _own_method(evidence, counter)):
        return f"for {row} in affected_{row}s:\n    {row}.{method}()"
    target = CounterColumn(draft, None, parent, counter.field, near(draft, site))
    if definition is not None:
        doubt = f"# Check which rows count: {definition.doubt}.\n" if definition.doubt else ""
        with suppress(Unfixable):
            return doubt + str(
                dialect_of(counter.orm).counters.recount(target, definition, f"{row}_ids", True)
            )
    child = evidence.schema[counter.child].name or "counted"
    note = f"# For each affected {parent.name}, with `actual` its number of {child} rows:\n"
    try:
        return note + str(dialect_of(counter.orm).counters.assign(target, f"{row}_id", "actual"))
    except Unfixable:
        return f"{note}{row}.{counter.field} = actual"


def _own_method(evidence: Evidence, counter: Counter) -> str:
    """The parent's method that recounts it."""
    members = evidence.schema[counter.model].members
    for seen in counter.recounts:
        if not seen.event.depth and seen.action.row == "self":
            name = body_at(evidence.index, seen.event.site).name
            if name in members and name not in ("save", "delete"):
                return name
    return ""
