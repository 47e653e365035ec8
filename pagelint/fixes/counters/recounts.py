"""The statement that recounts a counter: added after a bulk write, or shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import effects, references
from pagelint.fixes.counters import operands
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.flow.events.writes import Change, Write
from pagelint.judge.counters import definitions
from pagelint.judge.counters.model import Bypass, Counter
from pagelint.judge.counters.saves import stores
from pagelint.judge.counters.writes import around
from pagelint.project.mentions import mentions_at
from pagelint.project.schema import snake_case
from pagelint.project.symbols import FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_MESSAGE = "Recount the parents"
_LOOPS = (facts.For, facts.While, facts.Comprehension)
_MOST_CALLERS = 3
_PLAIN_STEPS = ("all", "filter", "filter_by", "exclude", "where", "query", "execute", "exec")


def after_write(evidence: Evidence, site: Span, group: list[Bypass]) -> Fix | None:
    """`group` has each counter that each of the function's writes skips."""
    by_write: dict[Span, dict[Counter, Bypass]] = {}
    for bypass in group:
        by_write.setdefault(bypass.seen.event.site, {}).setdefault(bypass.counter, bypass)

    def build(draft: Draft) -> None:
        require(all(bypass.grade.level != "advice" for bypass in group))
        for place, each in by_write.items():
            ref = draft.at(place)
            outer = ref.parent if ref.parent and isinstance(ref.parent.node, facts.Await) else ref
            assigned = isinstance(outer.statement.node, facts.Assign)
            require(outer.block is not None or (assigned and outer.parent and outer.parent.block))
            require(ref.functions)
            # Later code may make up for the write by itself, and would add to the recount.
            later = effects.between(ref.statement, None)
            later += _in_callers(evidence, group, place)
            others = (one for one in later if not any(w.holds(one.site) for w in by_write))
            watch = effects.Watch(
                frozenset(c.model for c in each), frozenset(c.field for c in each), may_flush=True
            )
            require(not effects.disturbance(evidence, others, watch))
            draft.insert_after(ref, "\n".join(_applied(draft, ref, one) for one in each.values()))

    def recount_all(snippet: Snippet) -> None:
        for bypass in group:
            write, counter = bypass.seen.action, bypass.counter
            require(write.orm == counter.orm and not write.guessed)
            # Code that goes on to add to the counter may be making up for this write.
            require(not any(e.site in by_write for s in counter.bumps for e in around(s)[0]))
        writes = [snippet.at(place) for place in sorted(by_write)]
        require(not any(last_name(link.node) == "using" for one in writes for link in one.links()))
        # A recount of the whole table is no code for each request, or each turn of a caller.
        require(not any(bypass.seen.root.handler for bypass in group))
        require(not _is_repeated(evidence, writes[-1], _MOST_CALLERS))
        counters = dict.fromkeys(bypass.counter for bypass in group)
        lines = dict.fromkeys(_of_all(snippet, writes[-1], counter) for counter in counters)
        snippet.insert_after(_past_all(writes), "\n".join(lines))
        snippet.notes.append("on a large table, narrow it to the affected rows.")

    reason = "the code does not name the affected parents for certain"
    applied = attempt(evidence, "unsafe", _MESSAGE, build)
    return applied or show(evidence, _MESSAGE, recount_all, reason)


def _is_repeated(evidence: Evidence, ref: NodeRef, depth: int) -> bool:
    """Whether a loop calls the function around the node, itself or by way of others."""
    if not ref.functions or not depth:
        return False
    name = ref.functions[0].name
    if len(list(references.definitions(evidence, name))) > 1:
        return False
    return any(
        any(isinstance(one.node, _LOOPS) for one in use.upwards())
        or _is_repeated(evidence, use, depth - 1)
        for use in references.uses(evidence, name)
        if getattr(use.holder, "func", None) is use.node
    )


def _in_callers(evidence: Evidence, group: list[Bypass], write: Span) -> list[NodeRef]:
    """The code that the callers run after the write."""
    chains = (one.seen.event.chain for one in group if one.seen.event.site == write)
    sites = sorted({site for chain in chains for site in chain[:-1]})
    calls = [nodes.around(evidence.index, site) for site in sites]
    return [one for call in calls if call.functions for one in effects.between(call, None)]


def _past_all(writes: list[NodeRef]) -> NodeRef:
    """The statement, in no loop, that each way from the writes ends in the same transaction."""
    first, last = writes[0], writes[-1]
    require(first.functions and first.functions == last.functions)
    inside = [one for one in last.upwards() if one.block and one.functions == last.functions]
    loops = [one for one in inside if isinstance(one.node, facts.For | facts.While)]
    blocks = {node for one in first.upwards() for node in one.block or ()}
    outside = inside[inside.index(loops[-1]) :] if loops else inside
    place = next(one for one in outside if one.node in blocks)
    start = min(first.statement.node.start, *(loop.node.start for loop in loops[-1:] or [first]))
    for ref in variables.below(variables.function_of(last)):
        node = ref.node
        if start <= node.start < place.node.end:
            require(not isinstance(node, facts.Exit) or node.kind in ("break", "continue", "raise"))
            require(not isinstance(node, facts.Yield) and last_name(node) != "commit")
            # A session that is opened there is closed by then.
            require(not isinstance(node, facts.With) or not any(node.targets))
    return place


def _is_settled(evidence: Evidence, counter: Counter) -> bool:
    """Whether its definition is certain, and its key leads to the parent's primary key."""
    definition = counter.definition
    if definition is None or definitions.doubt(counter, definition):
        return False
    if counter.child == counter.model and evidence.knowledge.dialect == "mysql":
        return False  # it refuses a subquery on the table that is updated
    key = evidence.schema[counter.child].fields.get(definition.key)
    if key is None or key.site is None or definition.link != "key":
        return True
    primary = "".join(evidence.schema[counter.model].primary_key)
    named = not dialect_of(counter.orm).counters.unit_of_work or f".{primary}" in evidence.text(
        key.site
    )
    return named and {"to_field", "field"}.isdisjoint(key.options)


def _applied(draft: Draft, ref: NodeRef, bypass: Bypass) -> str:
    counter, write, evidence = bypass.counter, bypass.seen.action, draft.evidence
    definition, parent = counter.definition, evidence.schema[counter.model]
    assert definition is not None
    require(_is_settled(evidence, counter) and not write.guessed and write.orm == counter.orm)
    # One that nothing ever lowers may be meant to keep what was deleted.
    is_lowered = any(one.action.sign <= 0 for one in counter.bumps) or counter.kept_on("delete")
    require(is_lowered or counter.recounts or definition.settled)
    require(bypass.transition != "move" and not bypass.cascades and write.op != "upsert")
    require(definition.link == "key" and definition.key not in (write.columns or ()))
    # Any other step, such as `using`, may send the write where the recount does not go.
    steps = {call[1] for link in ref.links() if (call := link.method_call)}
    require(steps <= {write.api, f"a{write.api}", *_PLAIN_STEPS})
    target = CounterColumn(draft, ref, parent, counter.field, ref)
    finder = _inserted_for if write.op == "insert" else _filtered_by
    key, many = finder(target, ref, counter, write)
    return dialect_of(counter.orm).counters.recount(target, definition, key, many)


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
    if operands.is_row(value, target.parent):
        return f"{value.text}.{target.key}"
    # The write takes a key or None as well, which a caller out of sight may pass.
    require(not target.draft.is_bound(value, "getattr"))
    return f"getattr({value.text}, {target.literal(target.key)}, {value.text})"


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
            # A lookup takes the parent or its key alike, so flow must have seen which it is.
            given = condition.operand
            is_key = (name or "").endswith(("_id", "__id", "__pk")) or given.field
            require(is_key or (given.kind == "row" and given.model == counter.model))
            return _own_id(target, value, "_id" if is_key else ""), False
    raise Unfixable


def _inserted_for(
    target: CounterColumn, ref: NodeRef, counter: Counter, write: Write
) -> tuple[str, bool]:
    assert counter.definition is not None
    given = target.draft.at(write.objects)
    require(ref.site.holds(given.site))
    stem = counter.definition.key.removesuffix("_id")
    may_be_none = target.child(counter.definition).fields[counter.definition.key].null
    if isinstance(given.node, facts.Name):
        return _listed(target, given, given.node.id, stem), True
    keys = set()
    for item in _items(given):
        pairs = [(name, v) for name, v in _values(item) if name in (stem, f"{stem}_id")]
        require(len(pairs) == 1 and not (may_be_none and pairs[0][0] == stem))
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


def _of_all(draft: Draft, place: NodeRef | None, counter: Counter) -> str:
    """A recount of every parent, which needs nothing from the code around it."""
    evidence, parent = draft.evidence, draft.evidence.schema[counter.model]
    target = CounterColumn(draft, None, parent, counter.field, place)
    if counter.definition and _is_settled(evidence, counter):
        return dialect_of(counter.orm).counters.recount(target, counter.definition, "", False)
    require(counter.orm == "django" and not target.is_async)
    row = draft.fresh(place, snake_case(parent.name))
    rows = f"{target.model(parent)}._base_manager.iterator()"
    return f"for {row} in {rows}:\n    {row}.{_own_method(evidence, counter)}()"


def _own_method(evidence: Evidence, counter: Counter) -> str:
    """The parent's method that, with no arguments, recounts it and stores the result."""
    cls = evidence.index.find_class(counter.model)
    for seen in counter.recounts:
        name = mentions_at(evidence.index, seen.event.site).name
        method = evidence.index.member(cls, name) if cls else None
        if seen.event.depth or seen.event.tests or not isinstance(method, FunctionInfo):
            continue
        saves = (e for e in around(seen)[1] if not e.tests and stores(evidence, e, seen))
        alone = len(method.node.parameters) == 1 and not method.decorators & {"property"}
        if seen.action.row == "self" and alone and (not seen.action.pending or any(saves)):
            return name
    raise Unfixable


def on_delete(evidence: Evidence, site: Span, counter: Counter) -> Fix | None:
    def build(snippet: Snippet) -> None:
        assert counter.definition is not None
        # A recount would add to what lowers the counter already.
        require(_is_settled(evidence, counter) and all(s.action.sign > 0 for s in counter.bumps))
        parent = evidence.schema[counter.model]
        target = CounterColumn(snippet, None, parent, counter.field, near(snippet, site))
        hook = dialect_of(counter.orm).counters.on_delete(target, counter.definition)
        snippet.add_at_end(nodes.around(evidence.index, site), hook)

    return show(evidence, "Recount after a deletion", build)


def in_place_of(
    evidence: Evidence, seen: Occurrence[Change], counter: Counter, write: Span
) -> Fix | None:
    """A recount for a statement that adds to the counter of one parent."""
    change, parent = seen.action, evidence.schema[counter.model]

    def build(draft: Snippet) -> None:
        ref = draft.at(seen.event.site)
        picks = [
            c.operand for c in change.filters if c.op == "=" and c.column in parent.primary_key
        ]
        if not picks or picks[0] is None or counter.definition is None or change.pending:
            raise Unfixable
        key = draft.at(picks[0].site)
        require(_is_settled(evidence, counter) and is_path(key.node) and ref.site.holds(key.site))
        require(write.path == ref.site.path and writes_one_column(seen))
        target = CounterColumn(draft, None, parent, counter.field, ref)
        recount = dialect_of(counter.orm).counters.recount(
            target, counter.definition, key.text, False
        )
        if write.end <= ref.node.start:
            return draft.restate(ref, recount)
        later = nodes.around(evidence.index, write).statement
        require(
            later.node in (ref.statement.block or ()) and not isinstance(later.node, facts.Exit)
        )
        require(not isinstance(ref.statement.node, facts.Assign))
        draft.remove_statement(ref)
        draft.insert_after(later, recount)

    return show(evidence, "Recount the parent", build)


def writes_one_column(seen: Occurrence[Change]) -> bool:
    same = (event.action for event in seen.trace.events if event.site == seen.event.site)
    return all(len(one.columns or ()) == 1 for one in same if isinstance(one, Write))
