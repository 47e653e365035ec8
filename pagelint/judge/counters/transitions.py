"""Finds what can happen to a counted row without the counter following."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.flow.events.writes import Change, Edited, Flush, Occasion, Write
from pagelint.judge.counters.bypasses import bypasses, has_unread_trigger, is_compensated
from pagelint.judge.counters.ledger import ByTable, Ledger, around
from pagelint.judge.counters.model import Counter, Transition
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import FOREIGN
from pagelint.source.places import Span
from pagelint.syntax.outlines import body_at

_JOB_FOLDERS = re.compile(
    r"(^|/|_)(commands|tasks?|jobs?|cron|crons|scheduler?|periodic)(/|\.py|_)"
)
_JOB_DECORATORS = re.compile(r"task|job|cron|schedul|periodic|actor|command")
_MOVING = frozenset(("move", "transfer", "reassign", "reparent", "merge", "relocate"))


@dataclass(slots=True)
class Gap:
    transition: Transition
    # The child's field that changes, and the place where the project does it, if it is seen to.
    field: str = ""
    site: Span | None = None


def reconciliations(evidence: Evidence, counter: Counter) -> list[Occurrence[Change]]:
    """The recounts that a job or a command runs over any number of rows."""
    found = []
    for seen in counter.recounts:
        sweeping = seen.event.loop is not None or not (seen.action.pending or seen.action.row)
        site = seen.root.site
        if sweeping and not seen.root.handler:
            decorators = " ".join(body_at(evidence.index, site).decorators)
            if _JOB_FOLDERS.search(site.path) or _JOB_DECORATORS.search(decorators):
                found.append(seen)
    return found


def gaps(evidence: Evidence, counter: Counter) -> list[Gap]:
    if not counter.kept_on("insert") or hints.is_tally(counter.field):
        return []
    found = [*_deletions(evidence, counter)][:1]
    edits = [*_edits(evidence, counter), *_statements(evidence, counter)]
    found += {gap.transition: gap for gap in reversed(edits)}.values()
    return [] if found and reconciliations(evidence, counter) else found


def _may_see_to(evidence: Evidence, counter: Counter, occasion: Occasion) -> bool:
    """Whether a hook for the occasion may keep the counter in a way that can't be followed."""
    ledger = evidence.derived(Ledger)
    known = {upkeep.hook for upkeep in counter.upkeep}
    return has_unread_trigger(evidence, counter, occasion) or any(
        name == counter.field or hints.recounts(name)
        for seen in (*ledger.hooks_of(counter.child), *ledger.general)
        if occasion in seen.action.on and seen.event.site not in known
        if not any(getattr(e.action, "field", "") == counter.field for e in seen.action.events)
        or any(getattr(e.action, "model", "") == FOREIGN for e in seen.action.events)
        for name in body_at(evidence.index, seen.event.site).names()
    )


def _deletions(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    ledger = evidence.derived(Ledger)
    falls = any(s.action.how == "add" and s.action.sign <= 0 for s in counter.changes)
    if counter.kept_on("delete") or falls or _may_see_to(evidence, counter, "delete"):
        return
    for seen in ledger.of_model(Write, counter.child):
        # A bulk deletion is reported where it stands, as going around the counter.
        own = seen.action.op == "delete" and seen not in evidence.derived(_bypassing)
        if own and not is_compensated(evidence, counter, seen, "delete"):
            yield Gap("delete", site=seen.event.chain[0])
    # Admin pages and cascades delete rows too, unless the model does not let them.
    overridden = any(
        seen.action.kind == "override"
        and "delete" in seen.action.on
        and not any(getattr(event.action, "op", "") == "delete" for event in seen.action.events)
        for seen in ledger.hooks_of(counter.child)
    )
    if any(upkeep.hook for upkeep in counter.kept_on("insert")) and not overridden:
        yield Gap("delete")


def _bypassing(evidence: Evidence) -> set[Occurrence[Write]]:
    return {bypass.seen for group in bypasses(evidence).values() for bypass in group}


def _edited(evidence: Evidence) -> ByTable[Occurrence[Edited]]:
    return ByTable(evidence.schema, ((seen.action.model, seen) for seen in evidence.all(Edited)))


def _edits(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    assert counter.definition is not None
    for seen in evidence.derived(_edited).get(counter.child):
        edit, site = seen.action, seen.event.site
        if edit.field not in counter.watched or "migration" in seen.root.roles:
            continue
        transition: Transition = "move" if edit.field == counter.definition.key else "condition"
        if any(upkeep.hook for upkeep in counter.kept_on(transition)):
            continue
        if _is_stored_edit(evidence, seen, transition) and not (
            _may_see_to(evidence, counter, "update")
            or _is_followed(evidence, counter, seen, transition)
        ):
            yield Gap(transition, edit.field, site)


def _statements(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    """Bulk updates that the counter's kind of hook would see, had it one for updates."""
    assert counter.definition is not None
    kinds = {upkeep.kind for upkeep in counter.upkeep}
    for seen in evidence.derived(Ledger).of_model(Write, counter.child):
        write = seen.action
        if not write.bulk or write.op != "update" or kinds.isdisjoint((*write.fires, "trigger")):
            continue
        for name in sorted(counter.watched.intersection(write.columns or ())):
            transition: Transition = "move" if name == counter.definition.key else "condition"
            kept = any(upkeep.hook for upkeep in counter.kept_on(transition))
            if not kept and not (
                _may_see_to(evidence, counter, "update")
                or is_compensated(evidence, counter, seen, transition)
            ):
                yield Gap(transition, name, seen.event.site)


def _is_stored_edit(evidence: Evidence, seen: Occurrence[Edited], transition: Transition) -> bool:
    """Whether the row was in the database before, and the new value gets there."""
    edit, body = seen.action, body_at(evidence.index, seen.event.site)
    saves = [
        event.action
        for event in around(seen)[1]
        if isinstance(event.action, Flush)
        or (isinstance(event.action, Write) and event.action.row == edit.row)
    ]
    if not any(
        isinstance(one, Flush) or (one.op == "save" and one.sets(edit.field)) for one in saves
    ):
        return False
    if edit.fetched:
        return "_state" not in body.names()
    if transition == "move":
        return not _MOVING.isdisjoint(hints.words(body.name))
    making = {"create", "new", "add", "save", "form", "init", "import"} & {*hints.words(body.name)}
    return not making and "commit" not in body.names(0, seen.event.site.start)


def _is_followed(
    evidence: Evidence, counter: Counter, seen: Occurrence[Edited], transition: Transition
) -> bool:
    """Whether the function, or any that calls it, changes the counter too."""
    body = body_at(evidence.index, seen.event.site)
    start, end = body.nodes[0].start, max(node.end for node in body.nodes)
    function = Span(seen.event.site.path, min(start, *(node.start for node in body.nodes)), end)
    hooked = {u.seen.event.site for u in counter.upkeep if u.hook and u.seen}
    traces = [
        other.trace
        for other in counter.changes
        if other.event.site not in hooked
        or (other.action.how == "recount" and transition != "move")
    ]
    return (
        any(function.holds(site) for trace in traces for e in trace.events for site in e.chain)
        or any(name == counter.field or hints.recounts(name) for name in body.names())
        or (transition != "move" and is_compensated(evidence, counter, seen, transition))
    )
