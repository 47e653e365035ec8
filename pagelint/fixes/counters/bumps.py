"""Has the database do a counter's sum, and reads a counter in place of a count."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import tracing
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.counts import numbers
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.flow.events.reads import Count
from pagelint.flow.events.writes import Change
from pagelint.judge.counters.ledger import Ledger, parting
from pagelint.judge.counters.model import Counter
from pagelint.judge.counters.races import Race
from pagelint.judge.counters.saves import hooks_read, save_hooks
from pagelint.project.schema import Model, snake_case
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_ATOMIC = "Let the database do the sum"
_SESSION = ("add", "commit", "flush")
_PASSING_ON = ("reversed", "sorted", "enumerate", "zip", "iter", "next", "list", "min", "max")


def _target(draft: Draft, change: Change, ref: NodeRef | None, site: Span) -> CounterColumn:
    parent = draft.evidence.schema[change.model]
    return CounterColumn(draft, ref, parent, change.field, ref or near(draft, site))


def _sum(ref: NodeRef, change: Change, draft: Draft) -> tuple[NodeRef, str]:
    """For `row.n += x` and `row.n = row.n + x`: the target, and " + x"."""
    node, amount = ref.node, draft.at(change.amount)
    if isinstance(node, facts.AugAssign):
        target, op = node.target, node.op
    else:
        whole = amount.parent.node if amount.parent else None
        if not isinstance(node, facts.Assign) or not isinstance(whole, facts.Binary):
            raise Unfixable
        require(whole is node.value and len(node.targets) == 1 and len(whole.operands) == 2)
        target, op = node.targets[0], whole.op
        require(ref.text_of(target) in map(ref.text_of, whole.operands))
    text = draft.receiver(amount) if _is_compound(amount) else amount.text
    if op == "-" and not isinstance(amount.node, facts.Constant):
        op = dialect_of(change.orm).counters.minus
    return ref.child(target), f" {op}{text}" if len(op) > 1 else f" {op} {text}"


def _is_compound(ref: NodeRef) -> bool:
    return not (is_path(ref.node) or isinstance(ref.node, facts.Constant | facts.Call))


def atomic(evidence: Evidence, site: Span, group: list[Race]) -> Fix:
    race = group[0]
    contexts = [
        seen for seen in evidence.derived(Ledger).in_context(Change) if seen.event.site == site
    ]
    change = race.seen.action

    def build(draft: Draft) -> None:
        require(site == race.seen.event.site and change.model in evidence.schema.models)
        require(not any(seen.action.guessed or seen.action.new for seen in contexts))
        require(len({seen.action.model for seen in contexts}) == 1)
        ref = draft.at(site)
        stored = dialect_of(change.orm).counters.stored(_target(draft, change, ref, site))
        if not change.pending:
            _in_statement(draft, ref, change, stored)
            return
        target, rest = _sum(ref, change, draft)
        _check_unseen(draft, ref, target, race)
        _check_callers(draft, ref, target, contexts)
        draft.edit(site, f"{target.text} = {stored}{rest}")

    return attempt(evidence, "unsafe", _ATOMIC, build) or _shown_sum(evidence, race)


def _in_statement(draft: Draft, ref: NodeRef, change: Change, stored: str) -> None:
    """`update(n=row.n + 1)`."""
    amount = draft.at(change.amount)
    whole = amount.parent
    if whole is None or not isinstance(whole.node, facts.Binary) or not ref.site.holds(whole.site):
        raise Unfixable
    old = next(part for part in whole.node.operands if part is not amount.node)
    require(len(whole.node.operands) == 2 and last_name(old) == change.field)
    draft.replace(whole.child(old), stored)


def _check_unseen(draft: Draft, start: NodeRef, target: NodeRef, race: Race) -> None:
    """Nothing but one save may meet the expression that takes the number's place."""
    evidence, change, save = draft.evidence, race.seen.action, race.save
    model = evidence.schema[change.model]
    if save is None or start.block is None:
        raise Unfixable
    hooks = save_hooks(evidence, model.key)
    # A hook that is handed the whole row may do anything with it.
    require(not hooks_read(evidence, model.key, change.field, hooks, strict=True))
    saving = draft.at(save.chain[parting(race.seen.event, save)])
    require(saving.method_call and saving.method_call[1] in ("save", "asave", *_SESSION))
    row = target.text.rpartition(".")[0]
    body = list(variables.below(variables.function_of(start)))
    if dialect_of(change.orm).counters.unit_of_work:
        calls = [ref for ref in body if ref.method_call and ref.node.start > start.node.end]
        ends = [call for call in calls if last_name(call.node) in ("commit", "flush")]
        require(ends and not (start.functions[0].is_async and _is_read_later(start, row)))
        saving = ends[0]
    else:
        _check_private(start, row, model, change.field, saving)
    # The save may follow an `if` around the bump, but must not hang on a test of its own.
    require(any(saving.statement.node in (outer.block or ()) for outer in start.upwards()))
    loops = [s.node for s in start.upwards() if isinstance(s.node, facts.For | facts.While)]
    # In a loop, each turn must have its own row and its own save.
    bound = [binder.node.start for binder in variables.mentions(start, row)[1]]
    require(
        all(loop.end >= saving.node.end and loop.start <= min(bound, default=0) for loop in loops)
    )
    for ref in body:
        node = ref.node
        if isinstance(node, facts.Attribute) and node.name == change.field:
            over = (
                dialect_of(change.orm).counters.unit_of_work
                and node.start > saving.node.end
                and not loops
            )
            require(start.site.holds(ref.site) or over or ref.text.rpartition(".")[0] != row)
        elif start.node.end <= node.start < saving.statement.node.start:
            require(not isinstance(node, facts.Exit))
            if isinstance(node, facts.Call) and dialect_of(change.orm).counters.unit_of_work:
                require(last_name(node) in _SESSION)


def _check_callers(
    draft: Draft, start: NodeRef, target: NodeRef, contexts: list[Occurrence[Change]]
) -> None:
    """The row must be stored already: there is no old number to add to in an INSERT."""
    evidence, change = draft.evidence, contexts[0].action
    sites = {site for seen in contexts for site in seen.event.chain[:-1]}
    calls = [nodes.around(evidence.index, site) for site in sites if site.path.endswith(".py")]
    callers = [variables.function_of(call) for call in calls if call.functions]
    if dialect_of(change.orm).counters.unit_of_work and start.functions[0].is_async:
        # A caller that has the same row gets it from the session, and can't load the number.
        inside = (ref.node for scope in callers for ref in variables.below(scope))
        require(not any(type(n) is facts.Attribute and n.name == change.field for n in inside))
    binders = variables.mentions(start, target.text.partition(".")[0])[1]
    is_given = any(isinstance(binder.node, facts.Parameter) for binder in binders)
    pending, read = [*binders, *(callers if is_given else ())], set[Span]()
    makers = ("cls", evidence.schema[change.model].name)
    while pending:
        for ref in variables.below(pending.pop()):
            if isinstance(ref.node, facts.Call):
                require(last_name(ref.node) not in makers)
                function = tracing.callee(evidence, ref, change.model)
                if function is not None and function.site not in read:
                    read.add(function.site)
                    pending.append(draft.at(function.site))


def _is_read_later(start: NodeRef, row: str) -> bool:
    """After a flush the attribute is loaded on first use, which an async session can't do."""
    reads, binders = variables.mentions(start, row)
    local = binders and all(isinstance(binder.node, facts.Assign) for binder in binders)
    return not local or any(read.node.start > start.node.end for read in reads)


def _check_private(start: NodeRef, row: str, model: Model, field: str, saving: NodeRef) -> None:
    """The row is the function's own, and only its other fields are used."""
    reads, binders = variables.mentions(start, row)
    require(row.isidentifier() and binders)
    for binder in binders:
        source = getattr(binder.node, "iterable", None) or getattr(binder.node, "value", None)
        source = source.value if isinstance(source, facts.Await) else source
        require(isinstance(source, facts.Call) and not _takes_from_container(source))
    for read in reads:
        use = read.parent.node if read.parent else None
        own = start.site.holds(read.site) or saving.site.holds(read.site)
        plain = isinstance(use, facts.Attribute) and use.name != field
        known = plain and (last_name(use) == "pk" or model.find_field(last_name(use)))
        tested = isinstance(use, facts.Compare | facts.Branch | facts.Unary)
        require(own or known or tested)


def _takes_from_container(call: facts.Call) -> bool:
    """As `reversed(rows)` and `by_key.get(key)` do, which leave the row with other code too."""
    name, first = last_name(call), next(iter(call.args), None)
    if isinstance(call.func, facts.Name):
        is_inner = isinstance(first, facts.Call) and not _takes_from_container(first)
        return name in _PASSING_ON and not is_inner
    owner = getattr(call.func, "value", None)
    is_keyed = (
        name == "get" and bool(path_of(owner)) and not isinstance(first, facts.Compare | None)
    )
    return is_keyed or name in ("pop", "popleft", "setdefault", "values", "items", "choice")


def _floor(draft: Draft, change: Change) -> str:
    """The 0 of `max(0, row.n - 1)`, or ""."""
    amount = near(draft, change.amount) if change.amount else None
    whole = amount.parent if amount else None
    if whole is None or not isinstance(whole.node, facts.Binary):
        return ""
    call = whole.parent
    if call and isinstance(call.node, facts.Display):
        call = call.parent
    if call is None or not isinstance(call.node, facts.Call) or last_name(call.node) != "max":
        return ""
    parts = [part for given in call.node.args for part in getattr(given, "items", (given,))]
    others = [call.text_of(part) for part in parts if part is not whole.node]
    return others[0] if len(others) == 1 else f"max({', '.join(others)})"


def _shown_sum(evidence: Evidence, race: Race) -> Fix:
    draft, change, site = Draft(evidence), race.seen.action, race.seen.event.site
    target = _target(draft, change, None, site)
    row = evidence.text(site).partition(f".{change.field}")[0] if change.pending else "row"
    amount = evidence.text(change.amount) if change.amount else "amount"
    rest = f" {'-' if change.sign < 0 else '+'} {amount if amount.isalnum() else f'({amount})'}"
    with suppress(Unfixable):
        rest = _sum(draft.at(site), change, draft)[1]
    try:
        dialect = dialect_of(change.orm).counters
        value = dialect.stored(target) + rest
        note = ""
        if floor := _floor(draft, change):
            if floored := dialect.at_least(target, value, floor):
                value = floored
            else:
                note = f"# Only where the result is at least {floor}:\n"
        code = note + dialect.assign(target, f"{row}.{target.key}", value)
        if change.pending and not dialect_of(change.orm).counters.unit_of_work:
            code += f"\n{dialect.reload(target, row)}\n# Leave `{change.field}` out of later saves."
    except Unfixable:
        code = f"UPDATE ... SET {change.field} = {change.field}{rest}"
    return Fix("shown", _ATOMIC, code=draft.with_imports(code) + "\n")


def spared(evidence: Evidence, site: Span, race: Race) -> Fix:
    """Keeps a full save from putting back the old number."""
    change, message = race.seen.action, "Keep the save from writing the old number"
    model = evidence.schema[change.model]

    def build(draft: Draft) -> None:
        saving = draft.at(site)
        if change.guessed or saving.method_call is None or "save" not in saving.method_call[1]:
            raise Unfixable
        row, bump = saving.method_call[0].text, draft.at(race.seen.event.chain[0])
        hooks = save_hooks(evidence, model.key)
        require(not hooks_read(evidence, model.key, change.field, hooks, strict=True))
        require(bump.functions == saving.functions)
        _check_private(saving, row, model, change.field, saving)
        stored = dialect_of(change.orm).counters.stored(_target(draft, change, saving, site))
        draft.insert_before(saving, f"{row}.{change.field} = {stored}  # keep the stored number")

    if applied := attempt(evidence, "unsafe", message, build):
        return applied
    target = _target(Draft(evidence), change, None, site)
    reload = dialect_of(
        model.orm if dialect_of(change.orm).counters.is_raw else change.orm
    ).counters.reload
    return Fix("shown", message, code=f"{reload(target, change.row)}\n{evidence.text(site)}\n")


def stored_read(evidence: Evidence, site: Span, seen: Occurrence[Count], counter: Counter) -> Fix:
    query, message = seen.action.query, "Read the stored counter"
    parent = evidence.schema[counter.model]
    row = _parent_text(evidence, site, seen, counter)

    def build(draft: Draft) -> None:
        require(row and site == seen.event.site and not query.guessed and not query.locked)
        if not site.path.endswith(".py"):
            draft.edit(site, f"{row}.{counter.field}")
            return
        number = numbers.number_of(draft.at(site), query.orm)
        ref = number.ref
        require(not number.carriers)
        # An async session can't load an attribute that a commit has expired.
        require(not dialect_of(counter.orm).counters.unit_of_work or "await " not in ref.text)
        require(
            query.orm == counter.orm
            and not dialect_of(counter.orm).counters.is_raw
            and "aggregate" not in ref.text
        )
        draft.replace(ref, f"{row}.{counter.field}")

    code = f"{row or snake_case(parent.name)}.{counter.field}\n"
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


def _parent_text(evidence: Evidence, site: Span, seen: Occurrence[Count], counter: Counter) -> str:
    """The parent's row, if the count's own expression names it."""
    query, parent = seen.action.query, evidence.schema[counter.model]
    if query.parent and query.parent.site and site.holds(query.parent.site):
        return evidence.text(query.parent.site).rpartition(".")[0].strip()
    for condition in query.filters:
        place = condition.operand and condition.operand.site
        if counter.definition and condition.column == counter.definition.key and place:
            text = evidence.text(place) if site.holds(place) else ""
            owner, _, last = text.rpartition(".")
            text = owner if last in ("pk", *parent.primary_key) else text
            name = text.rpartition(".")[2]
            own = name == "self" and parent.name in seen.root.key
            return text if own or parent in evidence.schema.called(name) else ""
    return ""
