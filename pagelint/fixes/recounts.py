"""The statement that recounts a counter: added after a bulk write, or shown."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.counters.bypasses import Bypass
from pagelint.counters.model import Counter
from pagelint.findings import Fix
from pagelint.fixes import variables
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.figures import Figure, is_path, near, spelling
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.flow.writes import Write
from pagelint.project.bodies import body_at
from pagelint.project.schema import snake_case
from pagelint.project.symbols import Site, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence

_MESSAGE = "Recount the parents"


def after_write(evidence: Evidence, site: Site, group: list[Bypass]) -> Fix:
    each = list({bypass.counter: bypass for bypass in group}.values())

    def build(draft: Draft) -> None:
        spot = draft.at(site)
        outer = spot.parent if spot.parent and isinstance(spot.parent.node, facts.Await) else spot
        assigned = isinstance(outer.statement.node, facts.Assign)
        require(outer.block is not None or (assigned and outer.parent and outer.parent.block))
        require(spot.functions and all(bypass.seen.event.site == site for bypass in group))
        draft.insert_after(spot, "\n".join(_applied(draft, spot, bypass) for bypass in each))

    counters = [bypass.counter for bypass in each]
    return attempt(evidence, "unsafe", _MESSAGE, build) or shown(evidence, site, *counters)


def _applied(draft: Draft, spot: Spot, bypass: Bypass) -> str:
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
    figure, text = Figure(draft, spot, parent, counter.field, spot), evidence.text(declared.site)
    require("to_field" not in text and " field=" not in text)
    require(counter.orm != "sqlalchemy" or f".{figure.key}" in text)
    finder = _inserted_for if write.op == "insert" else _filtered_by
    key, many = finder(figure, spot, counter, write)
    statement: str = spelling(counter.orm).recount(figure, definition, key, many)
    return statement


def _own_id(figure: Figure, value: Spot, given_as: str) -> str:
    """The parent's key, from the parent or from the key itself."""
    require(is_path(value.node))
    name = value.text.partition(".")[0]
    # It must mean the same after the statement.
    bound = variables.mentions(value, name)[1]
    require(not any(value.statement.site.holds(binder.site) for binder in bound))
    last = last_name(value.node)
    if given_as.endswith(("_id", "__id", "__pk")) or last in ("id", "pk") or last.endswith("_id"):
        return value.text
    require(last == "self" or figure.parent.name.lower().endswith(last.rpartition("_")[2].lower()))
    return f"{value.text}.{figure.key}"


def _related_to(figure: Figure, spot: Spot, counter: Counter) -> str:
    """For `topic.posts.filter(...)`, the key of `topic`."""
    assert counter.definition is not None
    for link in spot.links():
        node = link.node
        if isinstance(node, facts.Attribute) and node.name == counter.definition.relation:
            require(is_path(node.value))
            return f"{link.text_of(node.value)}.{figure.key}"
    raise Unfixable


def _filtered_by(figure: Figure, spot: Spot, counter: Counter, write: Write) -> tuple[str, bool]:
    assert counter.definition is not None
    for condition in write.filters:
        if condition.column == counter.definition.key and condition.op == "=" and condition.operand:
            if condition.operand.site is None:
                return _related_to(figure, spot, counter), False
            require(spot.site.holds(condition.operand.site))
            value = figure.draft.at(condition.operand.site)
            keyword = value.parent.node if value.parent else None
            name = keyword.name if isinstance(keyword, facts.Keyword) else condition.column
            return _own_id(figure, value, name or ""), False
    raise Unfixable


def _inserted_for(figure: Figure, spot: Spot, counter: Counter, write: Write) -> tuple[str, bool]:
    assert counter.definition is not None
    given = figure.draft.at(write.objects)
    require(spot.site.holds(given.site))
    stem = counter.definition.key.removesuffix("_id")
    if isinstance(given.node, facts.Name):
        return _listed(figure, given, given.node.id, stem), True
    keys = set()
    for item in _items(given):
        pairs = [(name, v) for name, v in _values(item) if name in (stem, f"{stem}_id")]
        require(len(pairs) == 1)
        keys.add(_own_id(figure, item.child(pairs[0][1]), pairs[0][0]))
    require(keys)
    return (keys.pop(), False) if len(keys) == 1 else (f"[{', '.join(sorted(keys))}]", True)


def _items(given: Spot) -> list[Spot]:
    node = given.node
    if isinstance(node, facts.Comprehension):
        return [given.child(node.element)]
    require(isinstance(node, facts.Display))
    return [given.child(item) for item in getattr(node, "items", ())]


def _values(item: Spot) -> list[tuple[str, facts.Node]]:
    """The fields that a model's call or a dictionary names."""
    node = item.node
    if isinstance(node, facts.Call):
        return [(keyword.name or "", keyword.value) for keyword in node.keywords]
    if isinstance(node, facts.Dictionary):
        keys = [str(getattr(key, "value", "")) for key in node.keys]
        return list(zip(keys, node.values, strict=True))
    raise Unfixable


def _listed(figure: Figure, given: Spot, name: str, stem: str) -> str:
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
    row = figure.draft.fresh(given, "row")
    # Only Django's and Peewee's objects know their key as soon as they are given the parent.
    require(names == {f"{stem}_id"} or (mappings == {False} and figure.parent.orm != "sqlalchemy"))
    read_key = f"[{figure.literal(f'{stem}_id')}]" if True in mappings else f".{stem}_id"
    return f"{{{row}{read_key} for {row} in {name}}}"


def shown(evidence: Evidence, site: Site, *counters: Counter) -> Fix:
    draft = Draft(evidence)
    code = "\n".join(_shown(draft, site, counter) for counter in counters)
    return Fix("shown", _MESSAGE, code=draft.with_imports(code) + "\n")


def _shown(draft: Draft, site: Site, counter: Counter) -> str:
    evidence, definition = draft.evidence, counter.definition
    parent = evidence.schema[counter.model]
    row = snake_case(parent.name) or "parent"
    if not counter.certain and (method := _own_method(evidence, counter)):
        return f"for {row} in affected_{row}s:\n    {row}.{method}()"
    figure = Figure(draft, None, parent, counter.field, near(draft, site))
    if definition is not None:
        doubt = f"# Check which rows count: {definition.doubt}.\n" if definition.doubt else ""
        with suppress(Unfixable):
            return doubt + str(
                spelling(counter.orm).recount(figure, definition, f"{row}_ids", True)
            )
    child = evidence.schema[counter.child].name or "counted"
    note = f"# For each affected {parent.name}, with `actual` its number of {child} rows:\n"
    try:
        return note + str(spelling(counter.orm).assign(figure, f"{row}_id", "actual"))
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
