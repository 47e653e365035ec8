"""Finds the changes of a figure that a concurrent one can undo."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change, Flush, Reload, Write
from pagelint.judge.blame import blame
from pagelint.judge.counters.inference import find, is_denied
from pagelint.judge.counters.ledger import Ledger, around, parting, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.orms import orm_named
from pagelint.project import hints
from pagelint.project.symbols import Variable
from pagelint.source.places import Span
from pagelint.syntax.outlines import body_at

_ROW_LOCKS = frozenset(("select_for_update", "with_for_update", "for_update"))
_BALANCES = frozenset(("balance", "credit", "stock", "point", "karma", "score"))


@dataclass(slots=True)
class Race:
    seen: Occurrence[Change]
    # What writes the stale value, if the code says.
    save: Event[Any] | None


def lost_updates(evidence: Evidence) -> dict[Span, list[Race]]:
    """Sums done in Python on a row that others can change meanwhile."""
    ledger = evidence.derived(Ledger)
    bumps = [seen for seen in ledger.in_context(Change) if _is_python_sum(evidence, seen.action)]
    locked = {seen: _is_locked(evidence, seen) for seen in bumps}
    stale = {seen: _is_stale(evidence, seen) for seen in bumps}
    races = {s: _race(evidence, s) if not locked[s] and stale[s] else None for s in bumps}
    # A far caller may reach the sum and have no depth left for the save; a nearer one sees both.
    settled = {s.event.site for s in bumps if races[s] or locked[s] or not stale[s]}
    unsettled = {seen.event.site for seen in bumps} - settled
    for seen in ledger.all(Change):
        if seen.event.site in unsettled and _is_python_sum(evidence, seen.action):
            bumps.append(seen)
            locked[seen], races[seen] = False, _race(evidence, seen)
    # Only a caller's lock speaks for the helper; one with a new row or no save says nothing.
    # Nor is it up to the callers if the helper loads the row itself.
    handed = [seen for seen in bumps if seen.action.locked or not seen.action.row.startswith("~")]
    telling = [seen for seen in bumps if races[seen]] + [seen for seen in handed if locked[seen]]
    blamed = blame(telling, lambda seen: races[seen] is not None)
    return {site: list(filter(None, map(races.get, group))) for site, group in blamed.items()}


def _is_python_sum(evidence: Evidence, change: Change) -> bool:
    if change.how != "add" or change.atomic:
        return False
    if any(one.op == "=" and one.column == change.field for one in change.filters):
        return False  # it is only written if nobody has changed it meanwhile
    field = evidence.schema[change.model].fields.get(change.field)
    if is_denied(evidence, change.model, change.field) or hints.is_ordinal(change.field):
        return False
    if field is None:
        return change.step == "one" or "count" in change.field
    return (
        field.kind == "integer"
        or not _BALANCES.isdisjoint(hints.words(change.field))
        or find(evidence, change.model, change.field) is not None
    )


def _is_stale(evidence: Evidence, seen: Occurrence[Change]) -> bool:
    """Whether the sum starts from what the database held a while ago."""
    change = seen.action
    for event in reversed(around(seen)[0]):
        if isinstance(event.action, Reload) and event.action.row == change.row:
            return True
        if _replaces(event, seen) or _creates(evidence, event, seen):
            return False
    return bool(change.row) and not change.new


def _creates(evidence: Evidence, event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event surely inserts the very row, which nobody else then knows of."""
    write = event.action
    if not isinstance(write, Write) or write.op != "insert" or write.skips or write.bulk:
        return False
    if write.model != seen.action.model or not set(event.guards) <= set(seen.event.guards):
        return False
    place = parting(event, seen.event)
    made, used = event.chain[place], seen.event.chain[place]
    body, name = body_at(evidence.index, made), seen.action.row.lstrip("~")
    return body.name_given(made) == name and not body.assigns(name, made.end, used.start)


def _is_locked(evidence: Evidence, seen: Occurrence[Change]) -> bool:
    change, chain = seen.action, seen.event.chain
    return (
        change.locked
        or _is_versioned(evidence, change.model)
        or any(_takes_lock(evidence, site, change, site == chain[-1]) for site in chain)
    )


def _is_versioned(evidence: Evidence, model: str) -> bool:
    """Whether the ORM rejects a save over somebody else's."""
    cls = evidence.index.find_class(model)
    options = cls and evidence.index.member(cls, "__mapper_args__")
    fields = evidence.schema[model].fields.values()
    text = evidence.text(options.site) if isinstance(options, Variable) else ""
    return "version_id_col" in text or any("VersionField" in f.declared_as for f in fields)


def _takes_lock(evidence: Evidence, site: Span, change: Change, own: bool) -> bool:
    """A lock that does not come with the row: a mutex, or a query run only to take it."""
    if not site.path.endswith(".py"):
        return False
    body = body_at(evidence.index, site)
    if any({"lock", "locked", "mutex"} & set(hints.words(n)) for n in body.managers(site)):
        return True
    names = body.names(0, site.start)
    if any("advisory" in name for name in names):
        return True
    locks = _ROW_LOCKS & names or any("FOR UPDATE" in name.upper() for name in names)
    model = evidence.schema[change.model].name
    return bool(locks) and ((own and change.guessed) or _locks_table(evidence, site, model))


def _locks_table(evidence: Evidence, site: Span, model: str) -> bool:
    body = body_at(evidence.index, site)
    for node in body.nodes:
        if getattr(node, "name", "") in _ROW_LOCKS and node.end <= site.start:
            query = evidence.text(Span(site.path, node.start, node.end))
            if any(word in query for word in (model, "__class__", "type(", "select_related")):
                return True
    return False


def _same_cell(action: object, change: Change) -> bool:
    return isinstance(action, Change) and (action.row, action.field) == (change.row, change.field)


def _replaces(event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event surely gives the attribute a value that does not rest on its old one."""
    action = event.action
    return (
        _same_cell(action, seen.action)
        and action.pending
        and (action.how != "add" or action.atomic)
        and set(event.guards) <= set(seen.event.guards)
    )


def _race(evidence: Evidence, seen: Occurrence[Change]) -> Race | None:
    change = seen.action
    if not change.pending:
        return Race(seen, None)
    later = around(seen)[1]
    for event in later:
        action = event.action
        if isinstance(action, Reload) and action.row == change.row:
            return None
        if _replaces(event, seen):
            return None
        if stores(evidence, event, seen):
            return Race(seen, event)
    return Race(seen, None) if orm_named(change.orm).unit_of_work and not change.guessed else None


def stores(evidence: Evidence, event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event writes the attribute that was changed."""
    action, change = event.action, seen.action
    if isinstance(action, Flush):
        return action.orm == change.orm
    if not isinstance(action, Write) or not action.sets(change.field):
        return False
    if action.bulk:
        listed = action.op == "update" and change.field in (action.columns or ())
        return (
            listed
            and "bulk" in action.api
            and same_table(evidence.schema, action.model, change.model)
        )
    return (
        action.op == "save" and action.row == change.row and not _is_rebound(evidence, seen, event)
    )


def _is_rebound(evidence: Evidence, seen: Occurrence[Change], later: Event[Any]) -> bool:
    place = parting(seen.event, later)
    first, second = seen.event.chain[place], later.chain[place]
    name = seen.action.row.lstrip("~").partition(".")[0]
    return body_at(evidence.index, first).assigns(name, first.end, second.start)


def erased_bumps(evidence: Evidence) -> dict[Span, Race]:
    """Saves of a whole object that put back the figure from before a bump in the database."""
    found: dict[Span, Race] = {}
    for seen in evidence.derived(Ledger).all(Change):
        change = seen.action
        if change.how != "add" or change.pending or not change.atomic or change.row[:1] in "~":
            continue
        before, after = around(seen)
        if is_denied(evidence, change.model, change.field) or any(
            _same_cell(event.action, change) and event.action.pending for event in before
        ):
            continue
        for event in after:
            action = event.action
            if isinstance(action, Reload) and f"{change.row}.".startswith(f"{action.row}."):
                break
            if _same_cell(action, change) and action.pending:
                break
            whole = isinstance(action, Write) and action.columns is None
            if whole and stores(evidence, event, seen):
                found.setdefault(event.chain[parting(seen.event, event)], Race(seen, event))
                break
    return found
