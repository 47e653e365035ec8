"""Has the database do a counter's sum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references, tracing
from pagelint.fixes.counters import locking, operands, rereading
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, attempt, require
from pagelint.fixes.pages.snippet import Snippet, offer, show
from pagelint.fixes.safety import Safety
from pagelint.flow.events.writes import Change
from pagelint.judge.counters.model import Race
from pagelint.judge.counters.saves import save_hooks
from pagelint.judge.counters.writes import WriteLog, parting
from pagelint.project.schema import Model
from pagelint.project.symbols import FunctionInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_ATOMIC = "Let the database do the sum"
_MAY_BE_NULL = "`{}` may be NULL"
_PLAIN_DECORATORS = {"property", "cached_property", "classmethod", "staticmethod", "declared_attr"}
_PLAIN_DECORATORS |= {"hybrid_property", "hybrid_method", "atomic", "display"}
_INTERCEPTORS = ("__setattr__", "__getattribute__", "model_config", "Config", "__versioned__")
_MAY_BE_NEW = ("save", "asave", "clean", "__init__")
_SESSION = ("add", "commit", "flush")
_FETCHING = {"get", "aget", "get_by_id", "get_or_none", "get_or_404", "get_object_or_404", "one"}
_FETCHING |= {"get_or_create", "aget_or_create", "first", "afirst", "first_or_404", "last", "all"}
_FETCHING |= {"one_or_none", "scalar", "scalars", "scalar_one", "scalar_one_or_none", "execute"}
_FETCHING |= {"query", "select", "filter", "filter_by", "where", "exclude", "order_by", "iterator"}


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
        if bump and amount and operands.rests_on_old_read(bump, amount, change.row, fields):
            return None
        if any(seen.action.guessed for seen in outermost[site]):
            objection = "the model is inferred from a name"
        objection = objection or (_objection(evidence, change) if change.pending else "")

    def build(draft: Draft) -> None:
        require(not objection and first.action.model in evidence.schema.models)
        for race in group:
            _as_expression(draft, race, outermost[race.seen.event.site])

    def update(snippet: Snippet) -> None:
        # The UPDATE goes around whatever watches the attribute or the save.
        require(objection in ("", _MAY_BE_NULL.format(first.action.field)))
        for race in group:
            _as_update(snippet, race, outermost)
        if not dialect_of(first.action.orm).counters.unit_of_work:
            fields = " and ".join(dict.fromkeys(f"`{one.seen.action.field}`" for one in group))
            snippet.notes.append(f"leave {fields} out of the save, or it writes the number back.")

    if applied := attempt(evidence, "unsafe", _ATOMIC, build):
        return replace(applied, reason="until it is saved, the attribute holds an expression")
    if not first.action.pending:
        safety, site = Safety("shown", objection or "the model is out of sight"), first.event.site
        return offer(evidence, _ATOMIC, lambda d: _in_statement(d, first.action, site), safety)
    reason = objection or "other code may meet the expression"

    def lock(snippet: Snippet) -> None:
        require(first.action.orm == "django")
        rows = set()
        for race in group:
            ref = snippet.at(race.seen.event.site)
            target = _sum(ref, race.seen.action, snippet).target
            _check_stored(snippet, ref, target, outermost[ref.site])
            rereading.check_nothing_waits(outermost[ref.site], list(outermost))
            rows.add(target.text.rpartition(".")[0])
        require(len(rows) == 1)
        locking.under_lock(snippet, group, rows.pop())

    locked = show(evidence, "Lock the row from its read to its save", lock, reason)
    return locked or show(evidence, _ATOMIC, update, reason)


def _as_expression(draft: Draft, race: Race, contexts: list[Occurrence[Change]]) -> None:
    change, site = race.seen.action, race.seen.event.site
    if not change.pending:
        _in_statement(draft, change, site)
        return
    ref = draft.at(site)
    found = _sum(ref, change, draft)
    # A comparison is a number to Python, but not to every database.
    amount = walk([draft.at(change.amount).node])
    require(not any(isinstance(node, facts.Compare | facts.Boolean) for node in amount))
    require(found.plain and not found.floor)
    _check_amount(draft, change)
    _check_unseen(draft, ref, found.target, race)
    _check_callers(draft, ref, found.target, contexts)
    stored = dialect_of(change.orm).counters.stored(_target(draft, change, ref, site))
    draft.edit(site, f"{found.target.text} = {stored}{found.rest}")


def _check_amount(draft: Draft, change: Change) -> None:
    """An integer field cuts a fraction off, where the database rounds it or keeps it."""
    column, amount = (
        draft.evidence.schema[change.model].fields.get(change.field),
        draft.at(change.amount),
    )
    if column is None or column.kind != "integer" or operands.is_whole(draft.evidence, amount):
        return
    # A session hands the number on as it is, so only a fraction in sight counts against it.
    require(dialect_of(change.orm).counters.unit_of_work)
    for node in walk([amount.node]):
        require(type(getattr(node, "value", 0)) is not float and getattr(node, "op", "") != "/")


def _objection(evidence: Evidence, change: Change) -> str:
    """Why the model may not bear an expression in a column. Only a plain model is known to."""
    index, model = evidence.index, evidence.schema[change.model]
    cls, column = index.find_class(model.key), model.fields.get(change.field)
    if cls is None or column is None or not model.complete:
        return f"`{model.name}` is not wholly in sight"
    general = [s for s in evidence.derived(WriteLog).general if "update" in s.action.on]
    if save_hooks(evidence, model.key) or general:
        return f"hooks run when a `{model.name}` is saved"
    if column.null and not column.has_default:
        return _MAY_BE_NULL.format(change.field)
    if not column.declared_as.startswith(f"{model.orm}."):
        return f"`{change.field}` has a field class of its own"
    for base in index.ancestors(cls):
        for name, member in base.names.items():
            if isinstance(member, FunctionInfo):
                special = name in _INTERCEPTORS or not member.decorators <= _PLAIN_DECORATORS
            else:
                value = member.value if isinstance(member, Variable) else None
                declared = name in model.fields or name in model.relations
                made_by = last_name(value) if isinstance(value, facts.Call) else "Manager"
                special = name in _INTERCEPTORS or not (
                    declared or made_by.lower().endswith("manager")
                )
            if special or base.node.decorators:
                return f"`{base.name}` has code that may watch its columns"
    return ""


def _in_statement(draft: Draft, change: Change, site: Span) -> None:
    """`update(n=row.n + 1)`."""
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
    dialect = dialect_of(change.orm).counters
    require(not dialect.is_raw)
    _check_amount(draft, change)
    draft.replace(whole.child(old), dialect.stored(_target(draft, change, ref, site)))


def _check_unseen(draft: Draft, start: NodeRef, target: NodeRef, race: Race) -> None:
    """Nothing but one save may meet the expression that takes the number's place."""
    evidence, change, save = draft.evidence, race.seen.action, race.save
    model = evidence.schema[change.model]
    if save is None or start.block is None:
        raise Unfixable
    saving = draft.at(save.chain[parting(race.seen.event, save)])
    require(saving.method_call and saving.method_call[1] in ("save", "asave", *_SESSION))
    row = target.text.rpartition(".")[0]
    body = list(variables.below(variables.function_of(start)))
    if dialect_of(change.orm).counters.unit_of_work:
        calls = [ref for ref in body if ref.method_call and ref.node.start > start.node.end]
        _check_fetched(start, row, model)
        ends = [call for call in calls if last_name(call.node) in ("commit", "flush")]
        require(ends and not (_may_not_reload(evidence, start) and _is_read_later(start, row)))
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
            # A session gives the same object under any name.
            is_pending = start.node.end <= node.start < saving.node.start
            is_other = ref.text.rpartition(".")[0] != row and not (
                is_pending
                and dialect_of(change.orm).counters.unit_of_work
                and not variables.binder(ref)
            )
            require(start.site.holds(ref.site) or over or is_other)
        elif start.node.end <= node.start < saving.statement.node.start:
            require(not isinstance(node, facts.Exit))
            if isinstance(node, facts.Call) and dialect_of(change.orm).counters.unit_of_work:
                require(last_name(node) in _SESSION)
            if isinstance(node, facts.Name) and node.id == row:
                # A property, or a `repr` in a string, may read the number.
                holder = ref.holder
                is_field = isinstance(holder, facts.Attribute) and model.find_field(holder.name)
                require(is_field or last_name(holder) in ("pk", *_SESSION))


def _check_callers(
    draft: Draft, start: NodeRef, target: NodeRef, contexts: list[Occurrence[Change]]
) -> None:
    evidence, change = draft.evidence, contexts[0].action
    callers = _callers(evidence, contexts)
    if dialect_of(change.orm).counters.unit_of_work and _may_not_reload(evidence, start):
        # A caller that has the same row gets it from the session, and can't load the number.
        inside = (ref.node for scope in callers for ref in variables.below(scope))
        require(not any(type(n) is facts.Attribute and n.name == change.field for n in inside))
    _check_stored(draft, start, target, contexts)


def _callers(evidence: Evidence, contexts: list[Occurrence[Change]]) -> list[NodeRef]:
    sites = {site for seen in contexts for site in seen.event.chain[:-1]}
    calls = [nodes.around(evidence.index, site) for site in sites if site.path.endswith(".py")]
    return [variables.function_of(call) for call in calls if call.functions]


def _check_stored(
    draft: Draft, start: NodeRef, target: NodeRef, contexts: list[Occurrence[Change]]
) -> None:
    """The row must be stored already: there is no old number to add to in an INSERT."""
    evidence, change = draft.evidence, contexts[0].action
    row = target.text.rpartition(".")[0]
    require(start.functions and not (row == "self" and start.functions[0].name in _MAY_BE_NEW))
    if "." in row:
        return  # a row that another points at
    callers, binders = _callers(evidence, contexts), variables.mentions(start, row)[1]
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


def _may_not_reload(evidence: Evidence, start: NodeRef) -> bool:
    """After a flush the attribute is loaded on first use, which fails in an async session.

    It also fails in a closed one, where other attributes outlive the commit.
    """
    kept = references.occurrences(evidence, "expire_on_commit")
    return start.functions[0].is_async or bool(kept)


def _is_read_later(start: NodeRef, row: str) -> bool:
    reads, binders = variables.mentions(start, row)
    local = binders and all(isinstance(binder.node, facts.Assign) for binder in binders)
    return not local or any(read.node.start > start.node.end for read in reads)


def _check_private(start: NodeRef, row: str, model: Model, field: str, saving: NodeRef) -> None:
    """The row is the function's own, and only its other fields are used."""
    _check_fetched(start, row, model)
    reads = variables.mentions(start, row)[0]
    for read in reads:
        use = read.parent.node if read.parent else None
        own = start.site.holds(read.site) or saving.site.holds(read.site)
        plain = isinstance(use, facts.Attribute) and use.name != field
        known = plain and (last_name(use) == "pk" or model.find_field(last_name(use)))
        tested = isinstance(use, facts.Compare | facts.Branch | facts.Unary)
        require(own or known or tested)
        # With another key it is saved as a new row, which has no number to add to.
        is_key = plain and last_name(use) in ("pk", *model.primary_key)
        require(not (is_key and read.parent and variables.binder(read.parent)))


def _check_fetched(start: NodeRef, row: str, model: Model) -> None:
    """The function reads the row by a query on its model, so it is stored and nobody's else."""
    binders = variables.mentions(start, row)[1]
    require(row.isidentifier() and binders and not variables.mentions(start, "locals")[0])
    for binder in binders:
        source = getattr(binder.node, "iterable", None) or getattr(binder.node, "value", None)
        if source is None:
            raise Unfixable
        links = [
            link.node
            for link in binder.child(
                getattr(source, "value", source) if isinstance(source, facts.Await) else source
            ).links()
        ]
        calls = [link for link in links if isinstance(link, facts.Call)]
        require(calls and calls[0] is links[0] and {last_name(call) for call in calls} <= _FETCHING)
        # `Topic.objects.get(...)`, `session.get(Topic, ...)` or `session.scalar(select(Topic))`.
        start_of_chain = walk([links[-1], *calls[-1].args[:1]])
        require(
            any(
                isinstance(n, facts.Name | facts.Attribute) and last_name(n) == model.name
                for n in start_of_chain
            )
        )


def _as_update(draft: Snippet, race: Race, run: dict[Span, list[Occurrence[Change]]]) -> None:
    change, site = race.seen.action, race.seen.event.site
    contexts = run[site]
    ref, dialect = draft.at(site), dialect_of(change.orm).counters
    found, target = _sum(ref, change, draft), _target(draft, change, None, site)
    _check_stored(draft, ref, found.target, contexts)
    # The UPDATE starts from the stored number, and so would drop what was assigned in memory.
    for other in variables.below(variables.function_of(ref)):
        targets = other.node.targets if isinstance(other.node, facts.Assign) else ()
        is_earlier = other.node.end <= ref.node.start
        require(not is_earlier or found.target.text not in map(ref.text_of, targets))
    rereading.check_nothing_waits(contexts, list(run))
    target.row = row = found.target.text.rpartition(".")[0]
    rereading.check_as_update(draft, ref, row, target.parent, change.field)
    if not dialect.unit_of_work:
        rereading.check_saved(ref, locking.save_of(draft, race, row))
    value, column = dialect.stored(target), target.parent.fields.get(change.field)
    if change.if_null is not None or (column and column.null):
        value = dialect.or_else(target, value, 0)
    value += found.rest
    if found.floor:
        value = dialect.at_least(target, value, found.floor)
        require(value)
    lines = [dialect.assign(target, f"{row}.{target.key}", value)]
    if not dialect.unit_of_work:
        lines.append(dialect.reload(target, row))
    draft.restate(ref, "\n".join(lines))


def spared(evidence: Evidence, site: Span, race: Race) -> Fix | None:
    """Keeps a full save from putting back the old number."""
    change, message = race.seen.action, "Keep the save from writing the old number"
    model = evidence.schema[change.model]

    def build(draft: Draft) -> None:
        saving = draft.at(site)
        if change.guessed or saving.method_call is None or "save" not in saving.method_call[1]:
            raise Unfixable
        row, bump = saving.method_call[0].text, draft.at(race.seen.event.chain[0])
        require(not _objection(evidence, change))
        require(bump.functions == saving.functions)
        _check_private(saving, row, model, change.field, saving)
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
