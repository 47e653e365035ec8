"""Whether a stored counter can be trusted to give the same number as a count."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pagelint.fixes import references
from pagelint.flow.events.writes import Change, Edited, Write
from pagelint.judge.counters.model import Counter
from pagelint.judge.counters.writes import around, same_table
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import nodes
from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_UNHOOKING = ("post_save.disconnect", "post_delete.disconnect", "event.remove")


def counter_doubt(evidence: Evidence, counter: Counter) -> str:
    """What in the project may leave the counter with another number than a count gives."""
    return next(_doubts(evidence, counter), "")


def _doubts(evidence: Evidence, counter: Counter) -> Iterator[str]:
    schema, parent = evidence.schema, evidence.schema[counter.model]
    column = parent.fields.get(counter.field)
    if column is not None and column.null and not column.has_default:
        yield f"`{counter.field}` may be NULL"
    if column is not None and column.default not in (None, 0, "0"):
        yield f"`{counter.field}` does not start at 0"
    kept = {one.seen.event.site for one in counter.upkeep if one.seen}
    for change in filter(_is_routine, counter.changes):
        if (
            change.action.how != "recount"
            and not change.action.new
            and change.event.site not in kept
        ):
            yield f"{evidence.quote(change.event.site)} changes the counter by itself"
    for seen in filter(_is_routine, evidence.in_context(Write)):
        if not _is_borne(evidence, counter, seen) and not _is_adjusted(counter, seen):
            yield f"`{seen.action.api}` elsewhere may go around the counter"
    for edit in filter(_is_routine, evidence.in_context(Edited)):
        name, key = edit.action.field, counter.definition and counter.definition.key
        if same_table(schema, edit.action.model, counter.child) and name in counter.watched:
            keepers = counter.kept_on("move" if name == key else "condition")
            if not any(one.kind != "inline" for one in keepers) and not _is_adjusted(counter, edit):
                yield f"{evidence.quote(edit.event.site)} may go around the counter"
    yield from _by_hand(evidence, counter)


def _by_hand(evidence: Evidence, counter: Counter) -> Iterator[str]:
    """What no event tells of: a parent that is made with a number, and hooks that are off."""
    parent = evidence.schema[counter.model]
    for site in references.occurrences(evidence, counter.field):
        with suppress(Unfixable):
            given = nodes.around(evidence.index, site) if site.path.endswith(".py") else None
            if given and isinstance(given.node, facts.Keyword) and not given.text.endswith("=0"):
                made = last_name(given.holder)
                if made == parent.name or made.endswith("create"):
                    yield f"a `{parent.name}` is made with {evidence.quote(given.site)}"
    for words in _UNHOOKING:
        if references.occurrences(evidence, words):
            yield f"`{words}` may switch the counter's hook off"
    for key in ("pk", *parent.primary_key):
        for site in references.occurrences(evidence, f"{key} = None"):
            if parent.name in evidence.index.sources.text(site.path).text:
                yield f"a copy of a `{parent.name}` has its counter, and none of its rows"


def _is_routine(seen: Occurrence[Any]) -> bool:
    return {"test", "migration"}.isdisjoint(seen.root.roles)


def _is_adjusted(counter: Counter, seen: Occurrence[Any]) -> bool:
    others = (event.action for part in around(seen) for event in part)
    is_own = seen.action.model == counter.model
    return not is_own and any(
        isinstance(one, Change) and one.field == counter.field for one in others
    )


def _is_borne(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> bool:
    """Whether the write leaves the counted rows alone, or runs a hook that keeps the counter."""
    schema, write = evidence.schema, seen.action
    if same_table(schema, write.model, counter.child):
        is_moved = write.op != "update" or any(map(write.sets, counter.watched))
        keepers = counter.kept_on("delete") if write.op == "delete" else counter.upkeep
        is_hooked = any(one.kind in (*write.fires, "trigger") for one in keepers)
        return is_hooked or not is_moved or not (write.bulk or write.op == "delete")
    if same_table(schema, write.model, counter.model):
        # A row that was read before a counted row was written puts the old number back.
        earlier = [event.action for event in around(seen)[0]]
        counted = [
            at
            for at, one in enumerate(earlier)
            if isinstance(one, Write) and one.model == counter.child
        ]
        changed = any(
            isinstance(one, Change) and one.row == write.row and one.pending for one in earlier
        )
        is_whole = write.op == "save" and not write.bulk and write.sets(counter.field)
        return not (is_whole and counted and not changed)
    # A deletion cascades past whatever the counted model's own `delete` does.
    keys = schema[counter.child].fields.values()
    cascades = any(one.target == write.model and one.on_delete.upper() == "CASCADE" for one in keys)
    kinds = ("trigger", *(write.cascade or ()))
    is_hooked = any(one.kind in kinds for one in counter.kept_on("delete"))
    return write.op != "delete" or not cascades or is_hooked
