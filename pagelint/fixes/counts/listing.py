"""Gets with the rows what was fetched for each of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes import references, steps
from pagelint.fixes.counters.drift import counter_doubt
from pagelint.fixes.counts import ahead, batching, escapes, matching, numbers, readers
from pagelint.fixes.counts.cases import Advice, Case, is_untouchable
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.counts.staleness import check_helpers, check_single_rows, check_unwritten
from pagelint.fixes.draft import Draft, require, unused
from pagelint.fixes.pages.snippet import Snippet, offer
from pagelint.fixes.safety import AllowList, Safety
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import ROW, Eager
from pagelint.judge.counters.live import counter_for
from pagelint.project.schema import Relation, snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence

AHEAD = "the number is taken when the rows are loaded, which is earlier than before"
_MOVING = AllowList(
    unsafe="filter order related_order eager columns annotate join distinct condition"
    " operand unseen variants foreign prefetched",
    touches="count values annotate",
)
_EXTENDING = AllowList(touches="annotate add_columns select_extend")
_EARLIER = "the related rows are loaded earlier than before"
_UNTRACED = "the query that yields the rows can't be changed here"
_OTHERS = "it is in a migration, or lists from other queries reach the same code"
COUNTER_CACHE = "if reads far outnumber writes, keep a counter cache"


def count_with_rows(dialect: CountDialect, case: Case[Count]) -> Advice:
    evidence, message = case.evidence, "Select the count with the rows"

    def drafted(reader: Reader, others: bool) -> tuple[Snippet, Safety]:
        known = [seen for seen in case.group if seen.event.loop and seen.event.loop.query]
        fed = replace(case, group=known) if others and known else case
        draft, feeds = Snippet(evidence), Feeds(dialect, fed, others)
        _check_countable(case, feeds)
        check_unwritten(case, case.query.model)
        check_helpers(case, reader)
        escapes.check_not_inspected(evidence, [*reader.way, *feeds.anchors], feeds.model)
        dialect.select_count(draft, case, reader, feeds)
        return draft, ahead.safety(case, feeds, case.query.model, reader)

    if any(seen.event.loop_site != case.site for seen in case.group):  # a helper of many loops
        return Advice(_help(dialect, case), None)
    if (stored := _read_counter(dialect, case)) is not None:
        return stored
    found: list[Reader] = []
    with suppress(Unfixable):
        found += readers.readers_of(case)
    fix, reason, is_refuted = None, "", False
    for reader in found:
        with suppress(Unfixable):
            draft, safety = drafted(reader, False)
            if safety.level != "shown":
                fix = replace(draft.fix("unsafe", message), reason=AHEAD)
                break
            reason, is_refuted = reason or safety.reason, is_refuted or safety.is_refuted
    if fix is None and (code := before_loop(case, lambda: dialect.counts_with_rows(case))):
        fix = Fix(
            "shown", "Count for all rows before the loop", code=code, reason=reason or _UNTRACED
        )
    if fix is None and is_refuted:
        fix = Fix("shown", message, reason=reason)
    for reader in found:
        with suppress(Unfixable):
            fix = fix or drafted(reader, not reason)[0].shown(message, reason or _OTHERS)
    return Advice(_help(dialect, case), fix)


def before_loop(case: Case[Any], for_all_rows: Callable[[], str]) -> str:
    """Shown code that sends the query once, before the loop; "" if that would not be right."""
    try:
        require(all(seen.event.in_loop == 1 for seen in case.group))
        require(not any(is_untouchable(seen.action.query) for seen in case.group))
        check_unwritten(case, case.query.model)
        if parent := case.query.parent:  # each row looks its key up in a dictionary
            relation = case.evidence.schema[parent.model].relations.get(parent.relation)
            require(not relation or not matching.doubt(case.evidence, parent.model, [relation]))
        if isinstance(case.action, Count):
            count = nodes.find(case.evidence.index, case.event.site)
            require(numbers.number_of(count, case.orm).ref.site == numbers.awaited(count).site)
            require(not any(seen.action.mixed for seen in case.group))
    except Unfixable:
        return ""
    return for_all_rows() if case.query.flags & ROW else _hoisted(case)


def _help(dialect: CountDialect, case: Case[Count]) -> str:
    parent, loop = case.query.parent, case.event.loop
    if loop is not None and not loop.rows and parent is None:
        return "Count for all values in one grouped query before the loop, and look each up here"
    help = f"Select the number with the rows, as {dialect.subquery_name}, and read that here"
    if case.event.in_loop > 1 and not case.event.chain[1 - case.event.in_loop].path.endswith(".py"):
        help = (
            f"Select the number with the rows, as {dialect.subquery_name}, in every view that "
            "leads to the partial, and read it there"
        )
    elif case.event.loop_site != case.site:
        help = (
            f"Select the number with the rows of each list, as {dialect.subquery_name}, and have "
            "this helper return it where a row has it"
        )
    if parent and case.query.bare and dialect.counts_prefetched:
        help += (
            f"; if a row has few `{parent.relation}`, prefetching them serves the count as it is"
        )
    return f"{help}; {COUNTER_CACHE}"


def _read_counter(dialect: CountDialect, case: Case[Count]) -> Advice | None:
    evidence = case.evidence
    found = {counter_for(evidence, seen, seen.action.query) for seen in case.group}
    counter = found.pop()
    if counter is None or found:
        return None
    message = f"Read the stored counter `{counter.name}`"

    def build(draft: Draft) -> Safety:
        require(not any(is_untouchable(seen.action.query) for seen in case.group))
        check_unwritten(case, case.query.model)
        reader = readers.reader_of(case)
        require(not reader.ready)
        reader.read(draft, ".".join([*_way_to_parent(case, reader, counter.model), counter.field]))
        return ahead.of_counter(dialect, case, reader).refuted(counter_doubt(evidence, counter))

    safety = Safety("unsafe", "the counter is only as right as the code that keeps it")
    fix = offer(evidence, message, build, safety)
    return Advice(f"{message} in place of {evidence.quote(case.site)}", fix)


def _way_to_parent(case: Case[Count], reader: Reader, model: str) -> tuple[str, ...]:
    """The attributes that lead from the loop's row to the one whose related rows are counted."""
    query, loop = case.query, case.event.loop
    inside = variables.below(reader.count) if reader.count else ()
    paths = [readers.row_path(ref.node, reader.bound) or () for ref in inside] or [reader.path]
    if query.parent is not None:
        relation = query.parent.relation
        ways = [path[: path.index(relation)] for path in paths if relation in path]
        require(ways and query.parent.model == model)
        return ways[0]
    keys = {(), ("pk",), case.evidence.schema[model].primary_key}
    require(loop and loop.query and loop.query.model == model and loop.query.shape == "rows")
    keyed = [c.operand.site for c in query.filters if c.operand and c.operand.flags & ROW]
    require(len(keyed) == 1)
    require(readers.row_path(nodes.find(case.evidence.index, keyed[0]).node, reader.bound) in keys)
    return ()


def _check_countable(case: Case[Count], feeds: Feeds) -> None:
    first, evidence = case.query, case.evidence
    counted = [seen.action.query for seen in case.group]
    require(_MOVING.assess(evidence, counted).level != "shown")
    require(not any(_EXTENDING.override(evidence, query) for query in feeds.queries))
    for seen in case.group:
        query = seen.action.query
        require(not (seen.action.mixed or query.optional))
        require(not (query.sliced or query.group or query.combined or query.joins))
        require(query.model == first.model and query.model in case.evidence.schema.models)
    for query in feeds.queries:
        require(not any(":" in one.column for one in first.filters))
        # A distinct query would run the subquery for every row of the table.
        require(not query.distinct and not query.opaque)
        # An option such as `with_loader_criteria` reaches into the subquery.
        options = (words for kind, words in steps.of_query(evidence, query) if not kind)
        require(all("option" not in words or "contains_eager" in words for words in options))


def count_name(case: Case[Any]) -> str:
    """A name for the number, such as "closed_topic_count"."""
    query = case.query
    rows = snake_case(case.evidence.schema[query.model].name) or "row"
    if query.parent is not None and query.parent.relation:
        rows = re.sub(r"_set$|(?<!s)s$", "", re.sub(r"ies$", "y", query.parent.relation))
    for condition in steps.conditions_in(query.filters):
        place, operand = condition.site, condition.operand
        is_own = place and place.path == case.event.site.path and case.event.site.holds(place)
        if is_own and condition in query.filters and condition.op == "=" and operand:
            word = operand.constant if isinstance(operand.constant, str) else ""
            if isinstance(operand.constant, bool):
                word = ("" if operand.constant else "not_") + condition.column.removeprefix("is_")
            if re.fullmatch(r"[a-z][a-z_]{2,20}", word):
                return f"{word}_{rows}_count"
    return f"{rows}_count"


def attribute_name(case: Case[Any], reader: Reader, feeds: Feeds, tested: bool = False) -> str:
    """A name for the number that no row of these queries has yet; no row at all if `tested`."""
    evidence = case.evidence
    cls, model = evidence.index.find_class(feeds.model), evidence.schema[feeds.model]
    taken = {annotation.name for query in feeds.queries for annotation in query.annotations}
    places = [reader.ref, *feeds.anchors]

    def is_taken(name: str) -> bool:
        if name in taken or model.find_field(name) or model.find_relation(name):
            return True
        if cls and evidence.index.member(cls, name):
            return True
        if name == reader.ready:
            return False
        if any(_is_looked_up(evidence, at) for at in references.occurrences(evidence, name)):
            return True
        if tested and any(_may_set(evidence, at) for at in references.occurrences(evidence, name)):
            return True
        used = re.compile(rf"\.{name}\b|[(,]\s*{name}=")
        return any(f".{name}" in p.source or f"{name}=" in p.source for p in places) and any(
            used.search(place.source) for place in places
        )

    if reader.ready:
        require(not is_taken(reader.ready))
    if reader.ready:
        return reader.ready
    described, own = count_name(case), _replaced_name(reader)
    # With conditions that its name leaves out, "topic_count" would mislead.
    is_narrowed = len(case.query.filters) > 1 or case.query.distinct
    wanted = own if own and (is_narrowed or is_taken(described)) else described
    # A name that is tested for must be one that no other fix of this round gives another number.
    if tested or is_taken(wanted):
        return unused(f"annotated_{wanted}", is_taken)
    return wanted


def _replaced_name(reader: Reader) -> str:
    """What the code calls the number: a property, a variable, a key or a serializer's field."""
    holder = reader.ref.parent.node if reader.ref.parent else None
    last = reader.way[-1].functions if len(reader.way) > 1 or reader.owner else []
    name = last[0].name.removeprefix("get_") if last else ""
    if isinstance(holder, facts.Assign):
        name = last_name(holder.targets[0])
    elif isinstance(holder, facts.Keyword):
        name = holder.name or name
    elif isinstance(holder, facts.Dictionary) and reader.ref.node in holder.values:
        name = str(getattr(holder.keys[holder.values.index(reader.ref.node)], "value", ""))
    name = name.strip("_")
    if not re.fullmatch(r"[a-z][a-z0-9]+(_[a-z0-9]+)*", name) or name in ("count", "total"):
        return ""
    return name if re.search(r"count|num|total|size", name) else f"{name}_count"


def _is_looked_up(evidence: Evidence, name: Span) -> bool:
    """Whether code asks some object for the attribute, and has a way on if it is not there."""
    text = evidence.index.sources.text(name.path).text
    return bool(re.search(r"getattr\([^()]*,\s*.$", text[max(0, name.start - 60) : name.start]))


def _may_set(evidence: Evidence, name: Span) -> bool:
    """Whether it is a keyword, a target or an alias, and so may become some row's attribute."""
    text = evidence.index.sources.text(name.path).text
    before, after = text[max(0, name.start - 7) : name.start], text[name.end : name.end + 3]
    is_alias = re.search(r"(?i)\bas $|alias\(.$", before)
    return bool(re.match(r" ?=[^=]|['\"]:", after) or is_alias)


def check_reach(reader: Reader, feeds: Feeds) -> bool:
    """Whether single rows from elsewhere reach the site. Raises `Unfixable` if lists may."""
    if reader.in_helper:
        # Whoever calls the helper after a write must not be holding one of these rows.
        for ref in reader.way[1 : reader.depth + 1] if feeds.serves_writers else ():
            names = [function.name for function in ref.functions]
            group = feeds.case.group
            require(all(references.are_all_callers_seen(feeds.evidence, n, group) for n in names))
        if feeds.traced:
            check_single_rows(feeds.case, feeds.traced)
        return True
    if feeds.others:
        require(reader.ref.site.path.endswith(".py"))
        if reader.owner is not None:
            feeds.has_single_rows(reader.owner)
        check_single_rows(feeds.case, [*feeds.traced, *filter(None, [reader.owner])])
        return True
    feeds.check_callers()
    if not reader.ref.site.path.endswith(".py"):
        feeds.check_template()
        feeds.check_partials([ref.site.path for ref in reader.way[1 : reader.depth + 1]])
    if reader.owner is None:
        # Code that is not checked may call a public function with rows of its own.
        is_public = any(not name.startswith("_") for name in feeds.tracer.entered)
        return is_public and reader.ref.site.path.endswith(".py")
    # The framework is not the only one to call a method that the project's code calls too.
    uses = (
        use for one in reader.ref.functions for use in references.uses(feeds.evidence, one.name)
    )
    is_called = any(
        getattr(use.parent and use.parent.node, "func", None) is use.node for use in uses
    )
    if not feeds.has_single_rows(reader.owner) and not is_called:
        return False
    check_single_rows(feeds.case, [*feeds.traced, reader.owner])
    return True


def load_with_rows(dialect: CountDialect, case: Case[Any], model: str, relation: str) -> Advice:
    evidence, message = case.evidence, f"Load `{relation}` with the rows"
    loop, known = case.event.loop, evidence.schema[model].relations.get(relation)
    path = _path_to(case, model, relation)

    def traced() -> Feeds:
        feeds = Feeds(dialect, case)
        require(path and all(query.shape == "rows" for query in feeds.queries))
        require(not getattr(case.action, "query", case.action).guessed)
        require(not any(step.generic or step.loading != "lazy" for step in path[-1:]))
        require(not any(_has(query.eager, path) for query in feeds.queries))
        check_unwritten(case, path[-1].target)
        for anchor in feeds.anchors:
            later = escapes.later_calls(evidence, anchor, feeds.model)
            require(not any(_clashes(case, call, path) for call in later))
        # A load that is there already, and did not help, would not help a second time.
        there = re.compile(rf"(?:load|related)\([^()]*\b{_rendered(path)}['\")]")
        require(not any(there.search(anchor.statement.text) for anchor in feeds.anchors))
        return feeds

    def mismatch(feeds: Feeds) -> str:
        # These ORMs join a single row in, and so leave the comparison to the database.
        is_joined = case.orm in ("django", "peewee") and not any(step.many for step in path)
        is_joined &= not any(one.kind == "admin" for one in feeds.loops)
        return "" if is_joined else matching.doubt(evidence, feeds.model, path)

    def build(draft: Draft) -> Safety:
        feeds = traced()
        dialect.load_eagerly(draft, case, feeds, path)
        return ahead.safety(case, feeds, path[-1].target).refuted(mismatch(feeds))

    start = loop.query.model if path and loop and loop.query else model
    call = dialect.eager_call(case, start, path or [known or Relation(relation, "?", many=True)])
    fix = offer(evidence, message, build, Safety("unsafe", _EARLIER))
    with suppress(Unfixable):
        if fix is None and not mismatch(feeds := traced()):
            fix = dialect.shown_load(case, feeds, path, message)
    advice = f"Add `{call}` to the query that yields the {evidence.rows_of(start)}"
    return Advice(advice if call else message, fix)


def _clashes(case: Case[Any], call: NodeRef, path: list[Relation]) -> bool:
    """Whether a later step on the query may not bear the new load."""
    name = last_name(call.node)
    if name in (("iterator", "aiterator") if path[-1].many else ("only", "defer")):
        return True
    given = call.text[len(call.text_of(getattr(call.node, "func", call.node))) :]
    is_named = any(word in given for word in (path[0].name, "*"))
    kind = steps.KINDS.get(name)
    if case.orm == "peewee":  # the load is a join, and a table can be joined once
        return kind in ("join", "columns") or name == "select" or (name == "filter" and is_named)
    is_open = any(path_of(one) for one in getattr(call.node, "args", ()))
    is_loader = name == "options" or (
        name == "prefetch_related" and ("Prefetch" in given or is_open)
    )
    return is_loader and (is_named or is_open)


def _path_to(case: Case[Any], model: str, relation: str) -> list[Relation]:
    """The relations that lead from the loop's row to this one; none if that is not clear."""
    loop, schema = case.event.loop, case.evidence.schema
    if loop is None or loop.query is None:
        return []

    def ways(key: str, loads: tuple[Eager, ...], path: list[Relation]) -> Iterator[list[Relation]]:
        relations = schema[key].relations
        if key == model and relation in relations and relation not in [e.relation for e in loads]:
            yield [*path, relations[relation]]
        loaded = {load.relation: load.nested for load in loads if not load.attribute}
        for name, step in relations.items():
            is_said = said.count(name) > [*(one.name for one in path), relation].count(name)
            # Code that climbs a tree would otherwise get one more step in every round.
            is_new = name != relation and step not in path
            if not step.many and ((name in loaded and is_new) or is_said):
                yield from ways(step.target, loaded.get(name, ()), [*path, step])

    said = re.findall(r"\w+", case.evidence.text(case.site))
    found = list(ways(loop.query.model, loop.query.eager, []))
    if len(found) > 1:
        found = [way for way in found if all(step.name in said for step in way)]
        found = sorted(found, key=len)[-1:]
    with suppress(Unfixable):
        # In the loop's own code, the row may as well have been fetched there.
        ref = nodes.find(case.evidence.index, case.site)
        if loop.kind == "loop" and case.event.in_loop == 1 and found:
            target = getattr(readers.loop_around(case, ref).node, "target", ref.node)
            asked = ref.child(ref.node.value) if isinstance(ref.node, facts.Await) else ref
            if is_builtin(asked, "len", "list") and isinstance(asked.node, facts.Call):
                asked = asked.child(asked.node.args[0])
            first = list(asked.links())[-1]
            if isinstance(target, facts.Name) and path_of(first.node) != target.id:
                return found[0] if len(found[0]) > 1 else []
    return found[0] if found else []


def _rendered(path: list[Relation]) -> str:
    """A pattern for the path in any ORM's words."""
    return r"(?:__|\)\.\w+\(\w+\.)".join(step.query_name or step.name for step in path)


def _has(loads: tuple[Eager, ...], path: list[Relation]) -> bool:
    inner = [load for load in loads if load.relation == path[0].name]
    return any(len(path) == 1 or _has(load.nested, path[1:]) for load in inner)


def _hoisted(case: Case[Any]) -> str:
    """Shown code for a query that does not depend on the row; "" if the loop has a hand in it."""
    snippet = Snippet(case.evidence)
    try:
        ref = snippet.at(case.event.site)
        # A query that is only named here may run at some later use, and `get` may raise.
        require(isinstance(case.action, Count) or case.action.how not in ("load", "get"))
        loop, whole = readers.loop_around(case, ref), numbers.awaited(ref)
        batching.check_steady(case.evidence, loop, [ref])
        batching.check_room_before(loop)
        name = snippet.fresh(ref, "number" if isinstance(case.action, Count) else "found")
        snippet.insert_before(loop, f"{name} = {snippet.apart().preview(whole.site)}")
        snippet.replace(whole, name)
        return snippet.shown("").code
    except Unfixable:
        return ""
