"""Has the database do a counter's sum, and reads a counter in place of a count."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.counters.ledger import Ledger, parting
from pagelint.counters.model import Counter
from pagelint.counters.races import Race
from pagelint.counters.saves import hooks_read, save_hooks
from pagelint.findings import Fix
from pagelint.fixes import numbers, spots, tracing, variables
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.figures import Figure, is_path, near, spelling
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.flow.reads import Count
from pagelint.flow.syntax import path_of
from pagelint.flow.writes import Change
from pagelint.project.schema import Model, snake_case
from pagelint.project.symbols import Site, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen

_ATOMIC = "Let the database do the sum"
_SESSION = ("add", "commit", "flush")
_PASSING_ON = ("reversed", "sorted", "enumerate", "zip", "iter", "next", "list", "min", "max")


def _figure(draft: Draft, change: Change, spot: Spot | None, site: Site) -> Figure:
    parent = draft.evidence.schema[change.model]
    return Figure(draft, spot, parent, change.field, spot or near(draft, site))


def _sum(spot: Spot, change: Change, draft: Draft) -> tuple[Spot, str]:
    """For `row.n += x` and `row.n = row.n + x`: the target, and " + x"."""
    node, amount = spot.node, draft.at(change.amount)
    if isinstance(node, facts.AugAssign):
        target, op = node.target, node.op
    else:
        whole = amount.parent.node if amount.parent else None
        if not isinstance(node, facts.Assign) or not isinstance(whole, facts.Binary):
            raise Unfixable
        require(whole is node.value and len(node.targets) == 1 and len(whole.operands) == 2)
        target, op = node.targets[0], whole.op
        require(spot.text_of(target) in map(spot.text_of, whole.operands))
    text = draft.receiver(amount) if _is_compound(amount) else amount.text
    if op == "-" and not isinstance(amount.node, facts.Constant):
        op = getattr(spelling(change.orm), "MINUS", "- ")
    return spot.child(target), f" {op}{text}" if len(op) > 1 else f" {op} {text}"


def _is_compound(spot: Spot) -> bool:
    return not (is_path(spot.node) or isinstance(spot.node, facts.Constant | facts.Call))


def atomic(evidence: Evidence, site: Site, group: list[Race]) -> Fix:
    race = group[0]
    contexts = [
        seen for seen in evidence.derived(Ledger).in_context(Change) if seen.event.site == site
    ]
    change = race.seen.action

    def build(draft: Draft) -> None:
        require(site == race.seen.event.site and change.model in evidence.schema.models)
        require(not any(seen.action.guessed or seen.action.new for seen in contexts))
        require(len({seen.action.model for seen in contexts}) == 1)
        spot = draft.at(site)
        stored = spelling(change.orm).stored(_figure(draft, change, spot, site))
        if not change.pending:
            _in_statement(draft, spot, change, stored)
            return
        target, rest = _sum(spot, change, draft)
        _check_unseen(draft, spot, target, race)
        _check_callers(draft, spot, target, contexts)
        draft.edit(site, f"{target.text} = {stored}{rest}")

    return attempt(evidence, "unsafe", _ATOMIC, build) or _shown_sum(evidence, race)


def _in_statement(draft: Draft, spot: Spot, change: Change, stored: str) -> None:
    """`update(n=row.n + 1)`."""
    amount = draft.at(change.amount)
    whole = amount.parent
    if whole is None or not isinstance(whole.node, facts.Binary) or not spot.site.holds(whole.site):
        raise Unfixable
    old = next(part for part in whole.node.operands if part is not amount.node)
    require(len(whole.node.operands) == 2 and last_name(old) == change.field)
    draft.replace(whole.child(old), stored)


def _check_unseen(draft: Draft, start: Spot, target: Spot, race: Race) -> None:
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
    if change.orm == "sqlalchemy":
        calls = [spot for spot in body if spot.method_call and spot.node.start > start.node.end]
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
    for spot in body:
        node = spot.node
        if isinstance(node, facts.Attribute) and node.name == change.field:
            over = change.orm == "sqlalchemy" and node.start > saving.node.end and not loops
            require(start.site.holds(spot.site) or over or spot.text.rpartition(".")[0] != row)
        elif start.node.end <= node.start < saving.statement.node.start:
            require(not isinstance(node, facts.Exit))
            if isinstance(node, facts.Call) and change.orm == "sqlalchemy":
                require(last_name(node) in _SESSION)


def _check_callers(draft: Draft, start: Spot, target: Spot, contexts: list[Seen[Change]]) -> None:
    """The row must be stored already: there is no old number to add to in an INSERT."""
    evidence, change = draft.evidence, contexts[0].action
    sites = {site for seen in contexts for site in seen.event.chain[:-1]}
    calls = [spots.around(evidence.index, site) for site in sites if site.path.endswith(".py")]
    callers = [variables.function_of(call) for call in calls if call.functions]
    if change.orm == "sqlalchemy" and start.functions[0].is_async:
        # A caller that has the same row gets it from the session, and can't load the number.
        inside = (spot.node for scope in callers for spot in variables.below(scope))
        require(not any(type(n) is facts.Attribute and n.name == change.field for n in inside))
    binders = variables.mentions(start, target.text.partition(".")[0])[1]
    is_given = any(isinstance(binder.node, facts.Parameter) for binder in binders)
    pending, read = [*binders, *(callers if is_given else ())], set[Site]()
    makers = ("cls", evidence.schema[change.model].name)
    while pending:
        for spot in variables.below(pending.pop()):
            if isinstance(spot.node, facts.Call):
                require(last_name(spot.node) not in makers)
                function = tracing.callee(evidence, spot, change.model)
                if function is not None and function.site not in read:
                    read.add(function.site)
                    pending.append(draft.at(function.site))


def _is_read_later(start: Spot, row: str) -> bool:
    """After a flush the attribute is loaded on first use, which an async session can't do."""
    reads, binders = variables.mentions(start, row)
    local = binders and all(isinstance(binder.node, facts.Assign) for binder in binders)
    return not local or any(read.node.start > start.node.end for read in reads)


def _check_private(start: Spot, row: str, model: Model, field: str, saving: Spot) -> None:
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
    figure = _figure(draft, change, None, site)
    row = evidence.text(site).partition(f".{change.field}")[0] if change.pending else "row"
    amount = evidence.text(change.amount) if change.amount else "amount"
    rest = f" {'-' if change.sign < 0 else '+'} {amount if amount.isalnum() else f'({amount})'}"
    with suppress(Unfixable):
        rest = _sum(draft.at(site), change, draft)[1]
    try:
        words = spelling(change.orm)
        value = words.stored(figure) + rest
        note = ""
        if floor := _floor(draft, change):
            if hasattr(words, "at_least"):
                value = words.at_least(figure, value, floor)
            else:
                note = f"# Only where the result is at least {floor}:\n"
        code = note + words.assign(figure, f"{row}.{figure.key}", value)
        if change.pending and change.orm != "sqlalchemy":
            code += f"\n{words.reload(figure, row)}\n# Leave `{change.field}` out of later saves."
    except Unfixable:
        code = f"UPDATE ... SET {change.field} = {change.field}{rest}"
    return Fix("shown", _ATOMIC, code=draft.with_imports(code) + "\n")


def spared(evidence: Evidence, site: Site, race: Race) -> Fix:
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
        stored = spelling(change.orm).stored(_figure(draft, change, saving, site))
        draft.insert_before(saving, f"{row}.{change.field} = {stored}  # keep the stored number")

    if applied := attempt(evidence, "unsafe", message, build):
        return applied
    figure = _figure(Draft(evidence), change, None, site)
    reload = spelling(change.orm if change.orm != "sql" else model.orm).reload
    return Fix("shown", message, code=f"{reload(figure, change.row)}\n{evidence.text(site)}\n")


def stored_read(evidence: Evidence, site: Site, seen: Seen[Count], counter: Counter) -> Fix:
    query, message = seen.action.query, "Read the stored counter"
    parent = evidence.schema[counter.model]
    row = _parent_text(evidence, site, seen, counter)

    def build(draft: Draft) -> None:
        require(row and site == seen.event.site and not query.guessed and not query.locked)
        if not site.path.endswith(".py"):
            draft.edit(site, f"{row}.{counter.field}")
            return
        number = numbers.number_of(draft.at(site), query.orm)
        spot = number.spot
        require(not number.carriers)
        # An async session can't load an attribute that a commit has expired.
        require(counter.orm != "sqlalchemy" or "await " not in spot.text)
        require(query.orm == counter.orm != "sql" and "aggregate" not in spot.text)
        draft.replace(spot, f"{row}.{counter.field}")

    code = f"{row or snake_case(parent.name)}.{counter.field}\n"
    return attempt(evidence, "unsafe", message, build) or Fix("shown", message, code=code)


def _parent_text(evidence: Evidence, site: Site, seen: Seen[Count], counter: Counter) -> str:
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
