"""When a sum may start from the stored number, in place of the one that was read with the row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.writes import Change, Write
from pagelint.judge.counters.writes import around
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import calls, conditions, variables
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence


def earlier_reads(bump: NodeRef, row: str, model: Model, fields: list[str]) -> Iterator[NodeRef]:
    """Where the code on the way to a sum acts on the old number, or tests what may compute it."""
    since = max((one.node.start for one in _binders(bump, row)), default=0)
    tests = [test for test, _ in conditions.guards(bump)]
    for ref in _attributes(row, tests):
        name = ref.text.rpartition(".")[2]
        is_stored = name in ("pk", *model.relations) or model.find_field(name)
        if ref.node.start > since and not is_stored:
            yield ref
    before = (
        outer.parent.child(node)
        for outer in bump.upwards()
        if outer.parent and outer.functions == bump.functions
        for node in outer.block or ()
        if node.end <= outer.node.start
    )
    for ref in _attributes(row, [*tests, *before]):
        own = ref.statement.text.startswith(ref.text) and not ref.statement.method_call
        if ref.node.start > since and ref.text.rpartition(".")[2] in fields and not own:
            yield ref


def check_repeatable(bump: NodeRef, row: str, fields: list[str]) -> None:
    """The sum must not hang on a field that the function sets so that it happens only once.

    Two calls at once then store the same number, where a fresh read would add for each of them.
    """
    check_plainly_fetched(bump)
    _check_same_row(bump, row)
    assigned = filter(variables.binder, _attributes(row, [variables.function_of(bump)]))
    stored = {ref.text.rpartition(".")[2] for ref in assigned}
    tested = _attributes(row, [test for test, _ in conditions.guards(bump)])
    require(all(ref.text.rpartition(".")[2] not in stored - {*fields} for ref in tested))
    for bound in _binders(bump, row):
        source = getattr(bound.node, "iterable", None) or getattr(bound.node, "value", None)
        chosen = variables.below(variables.value_of(bound.child(source))) if source else ()
        lookups = (one.node.name or "" for one in chosen if isinstance(one.node, facts.Keyword))
        require(stored.isdisjoint(name.partition("__")[0] for name in lookups))


def _check_same_row(bump: NodeRef, row: str) -> None:
    """With another key it is saved as a copy, and `setattr` may have given it any number."""
    earlier = variables.below(variables.function_of(bump))
    for ref in (one for one in earlier if one.node.end <= bump.node.start):
        is_key = ref.text in (f"{row}.pk", f"{row}.id", f"{row}._state.adding")
        require(not (is_key and variables.binder(ref)))
        require(not ref.text.startswith(f"setattr({row},"))


def check_plainly_fetched(ref: NodeRef) -> None:
    """A new statement would go to another database than the save, or the row is locked already."""
    said = {last_name(one.node) for one in variables.below(variables.function_of(ref))}
    require(said.isdisjoint(("using", "using_db", "db_manager", "select_for_update")))


def check_nothing_waits(contexts: list[Occurrence[Change]], own: list[Span]) -> None:
    """A number that other code has changed in memory, and not yet saved, would be lost."""
    for seen in contexts:
        is_waiting = False
        for event in around(seen)[0]:
            action = event.action
            if isinstance(action, Change) and action.pending and event.site not in own:
                is_waiting |= (action.model, action.field) == (seen.action.model, seen.action.field)
            elif isinstance(action, Write) and action.model == seen.action.model:
                is_waiting = False
        require(not is_waiting)


def check_as_update(draft: Draft, bump: NodeRef, row: str, model: Model, field: str) -> None:
    """With no lock, nothing may have been decided on the old number."""
    require(not any(earlier_reads(bump, row, model, [field])))
    check_repeatable(bump, row, [field])
    if row == "self":  # a mixin's method serves other tables too
        owner = next((one for one in bump.upwards() if isinstance(one.node, facts.Class)), None)
        cls = owner and calls.class_of(draft.evidence.index, owner)
        require(cls and cls.key == model.key)


def check_saved(bump: NodeRef, saving: NodeRef) -> None:
    """Every way from the sum must lead to the save."""
    require(any(saving.statement.node in (outer.block or ()) for outer in bump.upwards()))
    body = variables.below(variables.function_of(bump))
    exits = (ref.node for ref in body if isinstance(ref.node, facts.Exit))
    require(not any(bump.node.end <= node.start < saving.node.start for node in exits))


def check_unread(bump: NodeRef, saving: NodeRef, row: str, model: Model, field: str) -> None:
    """Until the one save, which is a statement of its own, only the row's other fields are used."""
    is_alone = saving.statement.text.removeprefix("await ") == saving.text
    loops = (one for one in bump.upwards() if isinstance(one.node, facts.For | facts.While))
    require(is_alone and all(loop.site.holds(saving.site) for loop in loops))
    for ref in variables.below(variables.function_of(bump)):
        if bump.node.end <= ref.node.start < saving.node.start and ref.text == row:
            name = ref.holder.name if isinstance(ref.holder, facts.Attribute) else field
            require(name != field and (name == "pk" or model.find_field(name)))


def _binders(bump: NodeRef, row: str) -> list[NodeRef]:
    return variables.reaching(bump, row.partition(".")[0])


def _attributes(row: str, starts: list[NodeRef]) -> Iterator[NodeRef]:
    for ref in (one for start in starts for one in variables.below(start)):
        if isinstance(ref.node, facts.Attribute) and ref.text_of(ref.node.value) == row:
            yield ref
