"""What must hold for a count or a relation to be fetched with the rows, ahead of its use.

Whatever is not on these lists leaves the fix as shown code, with the reason.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pagelint.fixes import databases, effects, references
from pagelint.fixes.counts import escapes, fates, guards, loading, numbers, readers, steadiness
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.safety import OLD_ROW, AllowList, Safety, is_in_request
from pagelint.fixes.steps import conditions_in
from pagelint.flow.events.reads import Count, LazyLoad
from pagelint.project.schema import Field, Relation
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of
from pagelint.syntax.values import following

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.flow.values.query import Query
    from pagelint.judge.evidence import Evidence

# What the rows' query may have, if it is to take one more column or eager load.
_FEEDING = AllowList(
    unsafe="filter order related_order eager columns annotate join distinct group limit variants"
    " foreign",
)
_LAZY = {"page", "get_page", "object_list", "filter_queryset"}
_CONSUMING = {"list", "tuple", "set", "dict", "sorted", "sum", "min", "max", "any", "all", "join"}
_KEEPING_COLUMNS = ("all", "fetchall", "list", "execute", "scalars", "exec")
_OLD_FIELD = "the session may hold the row with other values than the database"
_INTERCEPTORS = ("__setattr__", "__getattribute__", "__getattr__")
_OTHER_LOADERS = {f"options({name}load)" for name in ("lazy", "raise", "no", "immediate")}
_ROUTING = ("db_for_read", "__bind_key__", "get_bind")


def safety(case: Case[Any], feeds: Feeds, model: str, reader: Reader | None = None) -> Safety:
    """`model` is that of the rows which are counted by the `reader`, or else loaded."""
    evidence, found = case.evidence, Safety()
    # A joined collection is merged again by the loader that the option names.
    queries = [_without(query, "options(contains_eager)") for query in feeds.queries]
    allowed = _FEEDING.assess(evidence, queries)
    found = found.at_most(allowed.level, allowed.level == "shown" and allowed.reason)
    if reader:
        counted = [seen.action.query for seen in case.group]
        found = found.refuted(databases.apart(evidence, counted, feeds.queries))
    reasons = _count_doubts(case, feeds, reader) if reader else _load_doubts(case, feeds, model)
    found = found.at_most("shown", next(filter(None, reasons), ""))
    # SQLAlchemy's options and deferred columns leave any later step as it is.
    if case.orm != "sqlalchemy":
        found = found.at_most("shown", fates.loss(evidence, feeds.anchors, feeds.model))
    blocks = (one.node for anchor in feeds.anchors for one in anchor.upwards())
    managers = (last_name(one) for node in blocks for one in getattr(node, "managers", ()))
    found = found.at_most("shown", "no_autoflush" in managers and "the rows load without a flush")
    routed = next((word for word in _ROUTING if references.occurrences(evidence, word)), "")
    found = found.at_most("shown", routed and f"`{routed}` may put the tables in two databases")
    return found.at_most("shown", _disturbance(case, feeds, model, reader))


def of_counter(dialect: CountDialect, case: Case[Count], reader: Reader) -> Safety:
    """A stored counter is as old as the rows, which must be fetched in sight."""
    if elsewhere := databases.apart(case.evidence, [seen.action.query for seen in case.group], []):
        return Safety().refuted(elsewhere)
    try:
        feeds = Feeds(dialect, case)
        feeds.check_callers()
    except Unfixable:
        return Safety("shown", OLD_ROW)
    is_kept = case.orm == "sqlalchemy" and not is_in_request(case.group)
    found = Safety().at_most("shown", is_kept and OLD_ROW)
    return found.at_most("shown", _disturbance(case, feeds, case.query.model, reader))


def _without(query: Query, step: str) -> Query:
    return query.but(steps=tuple(one for one in query.steps if one != step))


def _count_doubts(case: Case[Count], feeds: Feeds, reader: Reader) -> Iterator[str]:
    evidence, schema = case.evidence, case.evidence.schema
    is_request = is_in_request(case.group)
    yield from _hooks(evidence, feeds.model)
    yield from steadiness.of_managers(evidence, case.query.model)
    yield from steadiness.of_arguments(evidence, reader, is_request)
    if len({_session(case, query) for query in (case.query, *feeds.queries)} - {""}) > 1:
        yield "the rows come from another session than the count"
    for one in conditions_in(case.query.filters):
        given = one.operand
        if given and given.kind == "row" and given.field:
            own = schema[given.model].find_field(given.field)
            if not _are_alike(
                evidence, schema[case.query.model].find_field(one.column), own, one.column
            ):
                yield f"Python converts `{given.field}` for the comparison, and SQL may not"
            if own is None or not (own.primary or own.target):
                yield loading.side_effect(evidence, feeds.queries[0])
                yield _OLD_FIELD * (case.orm == "sqlalchemy" and not is_request)
    if not is_request and reader.in_helper and _outlives(case, feeds):
        yield "a row that is kept would go on giving the old number"
    if not is_request and case.orm == "sqlalchemy" and not is_local(case, reader, feeds):
        yield "a session that is kept would go on giving the old number"


def _load_doubts(case: Case[Any], feeds: Feeds, model: str) -> Iterator[str]:
    if any(_OTHER_LOADERS.intersection(query.steps) for query in feeds.queries):
        yield "another option may name a loader for the same relation"
    evidence = case.evidence
    yield loading.side_effect(evidence, feeds.queries[0].but(model=model, steps=()))
    if _is_many(case, feeds, model):
        yield from steadiness.of_managers(evidence, model, is_prefetched=True)
    if not is_in_request(case.group) and _loads_more(case, feeds, model) and _outlives(case, feeds):
        yield "a row that is kept would go on giving the old rows"


def _is_many(case: Case[Any], feeds: Feeds, model: str) -> bool:
    """Whether it may be a list that asks the database each time, until it is prefetched."""
    if case.orm not in ("django", "tortoise") or isinstance(case.action, LazyLoad):
        return False
    return any(model == one.target and one.many for one in _relations(case, feeds))


def _relations(case: Case[Any], feeds: Feeds) -> Iterator[Relation]:
    parent = getattr(getattr(case.action, "query", None), "parent", None)
    yield from case.evidence.schema[parent.model if parent else feeds.model].relations.values()


def _loads_more(case: Case[Any], feeds: Feeds, model: str) -> bool:
    """Whether the rows will hold related rows after the loop that they did not hold before."""
    site = nodes.at(case.evidence.index, case.site)
    if site is None or any(loop.kind != "loop" for loop in feeds.loops):
        return False
    loop = readers.loop_around(case, site)
    whole = loop.parent if isinstance(loop.node, facts.Clause) and loop.parent else loop
    is_left = any(isinstance(one.node, facts.Exit) for one in variables.below(whole))
    return _is_many(case, feeds, model) or is_left or guards.is_guarded(site, loop)


def _hooks(evidence: Evidence, rows: str) -> Iterator[str]:
    """The rows must take a new attribute, and have it only where it is selected."""
    cls = evidence.index.find_class(rows)
    for name in _INTERCEPTORS:
        if cls and evidence.index.member(cls, name):
            yield f"`{cls.name}` has its own `{name}`"


def is_local(case: Case[Count], reader: Reader, feeds: Feeds) -> bool:
    """Whether the loop alone sees the rows, so that they can become pairs."""
    if not feeds.tracer.is_private or not reader.ref.site.path.endswith(".py"):
        return False
    loop = readers.loop_around(case, reader.ref).node
    if not isinstance(loop, facts.For | facts.Clause) or not reader.ref.functions:
        return False
    # Only whole rows are made unique again after a join.
    if any(query.joins or "joinedload" in feeds.anchors[0].source for query in feeds.queries):
        return False
    passed = [ref.node for ref in feeds.tracer.passed]
    return all(
        isinstance(node, facts.Await | facts.Subscript) or last_name(node) in _KEEPING_COLUMNS
        for node in passed
    )


def _session(case: Case[Any], query: Query) -> str:
    begun = re.match(r"([\w.]+)\.query\(", case.evidence.text(query.origin))
    return begun[1].rpartition(".")[2] if begun else ""


def _are_alike(evidence: Evidence, column: Field | None, given: Field | None, path: str) -> bool:
    """Whether the two hold the same kind of value, and both as the ORM itself stores it."""
    if given is None or given.primary or given.target:
        return column is None or bool(column.primary or column.target or column.kind == "integer")
    if column is None:
        return "." in path and given.kind in ("integer", "text", "boolean")
    said = ((one.type_name, evidence.text(one.site) if one.site else "") for one in (column, given))
    is_plain = all(re.search(rf"(?i)\b{name}\b|Mapped\[", text) for name, text in said)
    is_same = column.kind == given.kind and column.kind in ("integer", "text", "boolean")
    return is_plain and (is_same or column.type_name == given.type_name)


def _outlives(case: Case[Any], feeds: Feeds) -> bool:
    """Whether a plain loop's rows may still be around when it is over."""
    site = nodes.at(case.evidence.index, case.site)
    if site is None or any(loop.kind != "loop" for loop in feeds.loops):
        return False
    loop = readers.loop_around(case, site)
    target = getattr(loop.node, "target", None)
    if not feeds.tracer.is_private or target is None or not site.functions:
        return True
    names = [one.text for one in variables.below(loop.child(target))]
    reads = [read for name in names for read in variables.mentions(site, name)[0]]
    after = (one for one in reads if one.node.start >= loop.node.end)
    if type(loop.node) is facts.For and any(loop in variables.reaching(r, r.text) for r in after):
        return True
    return not all(
        isinstance(use.holder, facts.Attribute | facts.Interpolation)
        or last_name(use.holder) in ("hasattr", "isinstance")
        or escapes.parameters_given(case.evidence, use)
        for use in escapes.holders(case.evidence, reads, feeds.model)
    )


def _disturbance(case: Case[Any], feeds: Feeds, model: str, reader: Reader | None) -> str:
    """Why what is fetched with the rows may be out of date at some use; "" if it can't be."""
    try:
        stretches = list(_stretches(case, feeds, reader))
        afterwards = list(_afterwards(case, feeds, model, reader))
    except Unfixable:
        return "the rows are read at some later time"
    for ref in (one for stretch in stretches for one in stretch if one in feeds.tracer.reads):
        if not next(following(ref), None) and fates.fate_of(case.evidence, ref) == "lost":
            return f"{case.evidence.quote(ref.site)} goes to code that may add other rows"
    watch = _watch(case, model, reader)
    if reader is None and _is_many(case, feeds, model):
        rows = dict.fromkeys(_row_names(case), feeds.model)
        watch = replace(watch, is_sealed=True, rows=rows)
    stretches += afterwards
    return next(filter(None, (effects.disturbance(case.evidence, s, watch) for s in stretches)), "")


def _row_names(case: Case[Any]) -> Iterator[str]:
    with suppress(Unfixable):
        loop = readers.loop_around(case, nodes.find(case.evidence.index, case.site))
        yield last_name(getattr(loop.node, "target", None))


def _afterwards(
    case: Case[Any], feeds: Feeds, model: str, reader: Reader | None
) -> Iterator[list[NodeRef]]:
    """The code after a plain loop, if it may ask the same rows again."""
    if any(loop.kind != "loop" or not loop.site.path.endswith(".py") for loop in feeds.loops):
        return
    if reader is None:
        is_kept = _loads_more(case, feeds, model)
    else:
        is_kept = reader.in_helper or (
            case.orm == "sqlalchemy" and not is_local(case, reader, feeds)
        )
    # A session gives the same objects to any later query.
    if is_kept and (case.orm == "sqlalchemy" or _outlives(case, feeds)):
        chains = (seen.event.chain[: 1 - seen.event.in_loop or None] for seen in case.group)
        for site in sorted({site for chain in chains for site in chain}):
            step = nodes.around(case.evidence.index, site)
            yield effects.between(step, None) if step.functions else []


def _stretches(case: Case[Any], feeds: Feeds, reader: Reader | None) -> Iterator[list[NodeRef]]:
    """The code that runs from the first load of the rows to the loop's last turn."""
    index, loads = case.evidence.index, _loads(case, feeds)
    # The count's arguments are taken where the query is built.
    loads += feeds.anchors if reader and steadiness.has_variables(reader) else ()
    loads = [one for one in loads if one.functions]
    for chain in dict.fromkeys(seen.event.chain for seen in case.group):
        steps = [nodes.around(index, site) for site in chain if site.path.endswith(".py")]
        homes = [step.functions[-1:] for step in steps]
        away = [one for one in loads if one.functions[-1:] not in homes]
        yield from (effects.between(one, None) for one in away)
        is_loaded = bool(away)
        for step in steps:
            own = [one for one in loads if one.functions[-1:] == step.functions[-1:]]
            if not step.functions:
                yield list(variables.below(list(step.upwards())[-1])) * _is_in_loop(step)
                continue
            _check_consumed(step, feeds)
            first = min(own, key=lambda one: one.node.start, default=step)
            yield effects.between(None if is_loaded else first, step)
            is_loaded |= bool(own)


def _is_in_loop(step: NodeRef) -> bool:
    return any(isinstance(one.node, facts.For | facts.Comprehension) for one in step.upwards())


def _check_consumed(step: NodeRef, feeds: Feeds) -> None:
    """A generator expression or a closure runs when its value is used, which must be at once."""
    for one in step.upwards():
        is_own = any(one.node in anchor.functions for anchor in feeds.anchors)
        is_closure = one.node in step.functions[:-1] and not is_own
        if is_closure or getattr(one.node, "kind", "") == "generator":
            call = (
                one.parent.holder
                if type(one.holder) is facts.Keyword and one.parent
                else one.holder
            )
            if not isinstance(call, facts.Call) or last_name(call) not in _CONSUMING | {"sort"}:
                raise Unfixable


def _loads(case: Case[Any], feeds: Feeds) -> list[NodeRef]:
    """The expressions that may fetch the rows."""
    uses = fates.of_query(case.evidence, feeds.anchors, feeds.model)
    found = [use for use, fate in uses if fate != "kept"]
    for ref in feeds.tracer.passed:
        name = last_name(ref.node)
        is_lazy = type(ref.node) is facts.Subscript or name in _LAZY or name.endswith("Paginator")
        found += [ref] * (not is_lazy or case.orm != "django")
    return found


def _watch(case: Case[Any], model: str, reader: Reader | None) -> effects.Watch:
    schema, loop = case.evidence.schema, case.event.loop
    row = schema[loop.query.model if loop and loop.query else ""]
    joined = getattr(getattr(case.action, "query", None), "joined", ())
    links = (relation.through for relation in schema[model].relations.values())
    models = {model, *filter(None, links), *(join.model for join in joined)}
    words = {"pk", *row.primary_key, *row.relations}
    words.update(name for name, field in row.fields.items() if field.target)
    # A session stores a change before its next query, and an eager load keeps it in sight.
    if case.orm == "sqlalchemy" or reader is None:
        words.update(
            name for key in models for name in (*schema[key].fields, *schema[key].relations)
        )
    count = reader.count if reader else None
    for ref in (count, *numbers.builders(count)) if count and count.functions else ():
        for one in variables.below(ref):
            words.update(filter(None, path_of(one.node).split(".")))
    rows = {reader.row: row.key} if reader and not reader.depth else {}
    return effects.Watch(frozenset(models), frozenset(words - {"self"}), rows)
