"""Whether a stored counter can be trusted to give the same number as a count."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pagelint.fixes import databases, provenance, references
from pagelint.fixes.counters import senders
from pagelint.fixes.dialects import dialect_of
from pagelint.flow.events.writes import Change, Edited, Reload, Write
from pagelint.judge.counters.model import Counter
from pagelint.judge.counters.writes import around, same_table
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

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
    for save in _untyped_saves(evidence, counter):
        yield f"{evidence.quote(save.site)} may store an old `{counter.field}`"
    yield from senders.unheard(evidence, counter)
    for call in databases.chosen_for(evidence, (counter.model, counter.child)):
        yield f"{evidence.quote(call.site)} may put a row and its counter in two databases"


def _by_hand(evidence: Evidence, counter: Counter) -> Iterator[str]:
    """What no event tells of: a parent that is made with a number, and hooks that are off."""
    parent = evidence.schema[counter.model]
    for given in references.nodes_saying(evidence, counter.field):
        if isinstance(given.node, facts.Keyword) and not given.text.endswith("=0"):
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
        return not _may_restore(evidence, counter, seen)
    # A deletion cascades past whatever the counted model's own `delete` does.
    keys = schema[counter.child].fields.values()
    cascades = any(one.target == write.model and one.on_delete.upper() == "CASCADE" for one in keys)
    kinds = ("trigger", *(write.cascade or ()))
    is_hooked = any(one.kind in kinds for one in counter.kept_on("delete"))
    return write.op != "delete" or not cascades or is_hooked


def _may_restore(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> bool:
    """A parent that was read before a counted row was written puts the old number back."""
    schema, write = evidence.schema, seen.action
    if write.op != "save" or write.bulk or not write.sets(counter.field):
        return False
    earlier = [event.action for event in around(seen)[0]]
    own = [one for one in earlier if getattr(one, "row", None) == write.row]
    if any(isinstance(one, Change) and one.pending and one.field == counter.field for one in own):
        return False
    written = (one.model for one in earlier if isinstance(one, Write))
    if any(same_table(schema, model, counter.child) for model in written):
        return True
    # A session writes only the columns that changed.
    if dialect_of(counter.orm).counters.unit_of_work or any(type(one) is Reload for one in own):
        return False
    save = nodes.at(evidence.index, seen.event.site)
    row = save.method_call[0] if save and save.method_call else None
    if row is None or last_name(row.node) == "super":  # an override: its callers are the saves
        return False
    return provenance.origin_of(evidence, row) == "unknown"


def _untyped_saves(evidence: Evidence, counter: Counter) -> Iterator[NodeRef]:
    """Whole saves of what may be a parent. Flow keeps no event for a row of unknown type."""
    if dialect_of(counter.orm).counters.unit_of_work:
        return
    typed = {seen.event.site for seen in evidence.all(Write) if seen.action.model}
    for name in references.in_routine_code(evidence, "save", "asave"):
        save = name.parent
        with suppress(Unfixable):
            if not save or not save.method_call or save.site in typed:
                continue
            row, is_whole = save.method_call[0], not re.search(r"update_fields|only=", save.text)
            is_parent = is_whole and _is_used_as(row, evidence.schema[counter.model])
            if is_parent and provenance.origin_of(evidence, row) == "unknown":
                yield save


def _is_used_as(row: NodeRef, model: Model) -> bool:
    """For an object of no known type: whether it is given fields, and all are the model's."""
    inside = variables.below(variables.function_of(row)) if row.functions else ()
    given = {
        one.node.name
        for one in inside
        if isinstance(one.node, facts.Attribute) and one.text_of(one.node.value) == row.text
        if variables.binder(one)
    }
    return bool(given) and all(map(model.find_field, given))
