"""Has the database do a counter's sum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.counters import locking, operands, pending, rereading
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.pages.snippet import Snippet, offer, show
from pagelint.fixes.safety import Safety
from pagelint.flow.events.writes import Change
from pagelint.judge.counters.model import Race
from pagelint.judge.counters.writes import WriteLog
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_ATOMIC = "Let the database do the sum"


def _target(draft: Draft, change: Change, ref: NodeRef | None, site: Span) -> CounterColumn:
    parent = draft.evidence.schema[change.model]
    return CounterColumn(draft, ref, parent, change.field, ref or near(draft, site))


@dataclass(slots=True)
class _Sum:
    """The parts of `row.n = max(0, (row.n or 0) + x)`."""

    target: NodeRef
    # " + x", as the dialect writes it.
    rest: str
    floor: str = ""
    # The old value is read just as it is.
    plain: bool = True


def _sum(ref: NodeRef, change: Change, draft: Draft) -> _Sum:
    node, amount = ref.node, draft.at(change.amount)
    if isinstance(node, facts.AugAssign):
        found, op = _Sum(ref.child(node.target), ""), node.op
        require(amount.site == ref.child(node.value).site)
    else:
        whole = amount.parent
        if not isinstance(node, facts.Assign) or whole is None or len(node.targets) > 1:
            raise Unfixable
        if not isinstance(whole.node, facts.Binary) or len(whole.node.operands) != 2:
            raise Unfixable
        found, op = _Sum(ref.child(node.targets[0]), ""), whole.node.op
        if whole.node is not node.value:
            found.floor = _floor(ref, node.value, whole.node)
        old = next(part for part in whole.node.operands if part is not amount.node)
        found.plain = ref.text_of(old) == found.target.text
        if isinstance(old, facts.Call) and last_name(old) == "int" and len(old.args) == 1:
            old = old.args[0]
        if isinstance(old, facts.Boolean) and change.if_null == 0 and len(old.operands) == 2:
            old = old.operands[0]
        require(ref.text_of(old) == found.target.text)
    require(is_path(found.target.node))
    text = draft.receiver(amount) if _is_compound(amount) else amount.text
    if op == "-" and not isinstance(amount.node, facts.Constant):
        op = dialect_of(change.orm).counters.minus
    found.rest = f" {op}{text}" if len(op) > 1 else f" {op} {text}"
    return found


def _floor(ref: NodeRef, call: facts.Node | None, whole: facts.Node) -> str:
    """The 0 of `max(0, row.n - 1)`."""
    if not isinstance(call, facts.Call) or last_name(call) != "max" or call.keywords:
        raise Unfixable
    parts = [part for given in call.args for part in getattr(given, "items", (given,))]
    require(len(parts) == 2 and whole in parts)
    return next(ref.text_of(part) for part in parts if part is not whole)


def _is_compound(ref: NodeRef) -> bool:
    return not (is_path(ref.node) or isinstance(ref.node, facts.Constant | facts.Call))


def atomic(evidence: Evidence, group: list[Race]) -> Fix | None:
    """`group` has one race for each of a run of sums on one row."""
    log, first = evidence.derived(WriteLog), group[0].seen
    outermost: dict[Span, list[Occurrence[Change]]] = {}
    objection = ""
    for race in group:
        change, site = race.seen.action, race.seen.event.site
        every = [
            s for s in log.all(Change) if (s.event.site, s.action.field) == (site, change.field)
        ]
        outermost[site] = [seen for seen in log.in_context(Change) if seen in every] or every
        if any(s.action.new for s in every) or len({s.action.model for s in outermost[site]}) > 1:
            return None
        bump, amount = nodes.at(evidence.index, site), nodes.at(evidence.index, change.amount)
        fields = {one.seen.action.field for one in group}
        if bump and amount and operands.rests_on_old_read(bump, amount, change, fields):
            return None
        if any(seen.action.guessed for seen in outermost[site]):
            objection = "the model is inferred from a name"
        objection = objection or (pending.model_doubt(evidence, change) if change.pending else "")

    def build(draft: Draft) -> None:
        require(not objection and first.action.model in evidence.schema.models)
        for race in group:
            _as_expression(draft, race, outermost[race.seen.event.site])

    def update(snippet: Snippet) -> None:
        is_session = dialect_of(first.action.orm).counters.unit_of_work
        # The UPDATE goes around whatever watches the attribute or the save.
        require(objection in ("", pending.MAY_BE_NULL.format(first.action.field)))
        require(len({race.seen.action.field for race in group}) == len(group) or is_session)
        for race in group:
            _as_update(snippet, race, outermost)

    if applied := attempt(evidence, "unsafe", _ATOMIC, build):
        return replace(applied, reason="until it is saved, the attribute holds an expression")
    if not first.action.pending:
        safety, site = (
            Safety("shown", objection or "the row may hold another number in memory"),
            first.event.site,
        )
        return offer(evidence, _ATOMIC, lambda d: _in_statement(d, first.action, site), safety)
    reason = objection or "other code may meet the expression"

    def lock(snippet: Snippet) -> None:
        require(first.action.orm == "django")
        rows = set()
        for race in group:
            ref = snippet.at(race.seen.event.site)
            target = _sum(ref, race.seen.action, snippet).target
            pending.check_stored(snippet, ref, target, outermost[ref.site])
            rereading.check_nothing_waits(outermost[ref.site], list(outermost))
            rows.add(target.text.rpartition(".")[0])
        require(len(rows) == 1)
        locking.under_lock(snippet, group, rows.pop())

    locked = show(evidence, "Lock the row from its read to its save", lock, reason)
    return locked or show(evidence, _ATOMIC, update, reason)


def _as_expression(draft: Draft, race: Race, contexts: list[Occurrence[Change]]) -> None:
    change, site = race.seen.action, race.seen.event.site
    if not change.pending:
        # A row from elsewhere may have been given another number in memory.
        row = _in_statement(draft, change, site)
        pending.check_fetched(draft.at(site), row, draft.evidence.schema[change.model])
        pending.check_current(draft.evidence, draft.at(site), row, change, draft.at(site))
        return
    ref = draft.at(site)
    found = _sum(ref, change, draft)
    # A comparison is a number to Python, but not to every database.
    amount = walk([draft.at(change.amount).node])
    require(not any(isinstance(node, facts.Compare | facts.Boolean) for node in amount))
    require(found.plain and not found.floor)
    _check_amount(draft, change)
    pending.check_unseen(draft, ref, found.target, race)
    pending.check_callers(draft, ref, found.target, contexts)
    stored = dialect_of(change.orm).counters.stored(_target(draft, change, ref, site))
    draft.edit(site, f"{found.target.text} = {stored}{found.rest}")


def _check_amount(draft: Draft, change: Change) -> None:
    """Python and the database agree on whole numbers, and not on fractions or on None."""
    column = draft.evidence.schema[change.model].fields.get(change.field)
    require(column is None or column.kind == "integer")
    require(operands.is_whole(draft.evidence, draft.at(change.amount)))


def _in_statement(draft: Draft, change: Change, site: Span) -> str:
    """For `update(n=row.n + 1)`; gives that `row`."""
    amount, ref = draft.at(change.amount), draft.at(site)
    whole = amount.parent
    if whole is None or not isinstance(whole.node, facts.Binary) or not site.holds(whole.site):
        raise Unfixable
    old = next(part for part in whole.node.operands if part is not amount.node)
    require(len(whole.node.operands) == 2 and is_path(old) and last_name(old) == change.field)
    require(whole.parent and isinstance(whole.parent.node, facts.Keyword | facts.Dictionary))
    # The database starts from the stored number, and so would drop what was assigned in memory.
    body = variables.below(variables.function_of(ref)) if ref.functions else ()
    earlier = (one for one in body if one.node.end <= ref.node.start and variables.binder(one))
    require(not any(one.text == ref.text_of(old) for one in earlier))
    # Run twice for one read, it stored the same number and now would add twice.
    loops = [one.site for one in ref.upwards() if isinstance(one.node, facts.For | facts.While)]
    row = ref.text_of(old).partition(".")[0]
    fetches = variables.reaching(ref, row) if ref.functions else []
    require(all(loop.holds(fetch.site) for loop in loops for fetch in fetches))
    dialect = dialect_of(change.orm).counters
    require(not dialect.is_raw)
    _check_amount(draft, change)
    draft.replace(whole.child(old), dialect.stored(_target(draft, change, ref, site)))
    return ref.text_of(old).rpartition(".")[0]


def _as_update(draft: Snippet, race: Race, run: dict[Span, list[Occurrence[Change]]]) -> None:
    change, site = race.seen.action, race.seen.event.site
    contexts = run[site]
    ref, dialect = draft.at(site), dialect_of(change.orm).counters
    found, target = _sum(ref, change, draft), _target(draft, change, None, site)
    pending.check_stored(draft, ref, found.target, contexts)
    # The UPDATE starts from the stored number, and so would drop what was assigned in memory.
    for other in variables.below(variables.function_of(ref)):
        targets = other.node.targets if isinstance(other.node, facts.Assign) else ()
        is_earlier = other.node.end <= ref.node.start
        require(not is_earlier or found.target.text not in map(ref.text_of, targets))
    rereading.check_nothing_waits(contexts, list(run))
    target.row = row = found.target.text.rpartition(".")[0]
    rereading.check_as_update(draft, ref, row, target.parent, change.field)
    value, column = dialect.stored(target), target.parent.fields.get(change.field)
    if change.if_null is not None or (column and column.null):
        value = dialect.or_else(target, value, 0)
    value += found.rest
    if found.floor:
        value = dialect.at_least(target, value, found.floor)
        require(value)
    if dialect.unit_of_work:
        return draft.restate(ref, dialect.assign(target, f"{row}.{target.key}", value))
    # After an UPDATE the save would write a number back, so the save itself does the sum.
    saving = locking.save_of(draft, race, row)
    rereading.check_saved(ref, saving)
    rereading.check_unread(ref, saving, row, target.parent, change.field)
    draft.restate(ref, f"{found.target.text} = {value}")
    draft.insert_after(saving, dialect.reload(target, row))


def spared(evidence: Evidence, site: Span, race: Race) -> Fix | None:
    """Keeps a full save from putting back the old number."""
    change, message = race.seen.action, "Keep the save from writing the old number"
    model = evidence.schema[change.model]

    def build(draft: Draft) -> None:
        saving = draft.at(site)
        if change.guessed or saving.method_call is None or "save" not in saving.method_call[1]:
            raise Unfixable
        row, bump = saving.method_call[0].text, draft.at(race.seen.event.chain[0])
        require(not pending.model_doubt(evidence, change))
        require(bump.functions == saving.functions)
        pending.check_private(saving, row, model, change.field, saving)
        stored = dialect_of(change.orm).counters.stored(_target(draft, change, saving, site))
        draft.insert_before(saving, f"{row}.{change.field} = {stored}  # keep the stored number")

    if applied := attempt(evidence, "unsafe", message, build):
        return applied

    def reload(draft: Snippet) -> None:
        saving = draft.at(site)
        if saving.method_call is None or saving.method_call[0].text != change.row:
            raise Unfixable
        target = _target(draft, change, None, site)
        draft.insert_before(saving, dialect_of(model.orm).counters.reload(target, change.row))

    return show(
        evidence, message, reload, "other code may meet an expression in the number's place"
    )
