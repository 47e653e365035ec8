"""What must hold for a row's attribute to hold an SQL expression until it is saved."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pagelint.fixes import effects, references, tracing
from pagelint.fixes.counts import loading
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.safety import is_in_request
from pagelint.flow.events.writes import Change
from pagelint.judge.counters.model import Race
from pagelint.judge.counters.saves import save_hooks
from pagelint.judge.counters.writes import WriteLog, parting
from pagelint.project.schema import Model
from pagelint.project.symbols import FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

MAY_BE_NULL = "`{}` may be NULL"
_PLAIN_DECORATORS = {"property", "cached_property", "classmethod", "staticmethod", "declared_attr"}
_PLAIN_DECORATORS |= {"hybrid_property", "hybrid_method", "atomic", "display"}
_INTERCEPTORS = ("__setattr__", "__getattribute__", "model_config", "Config", "__versioned__")
# The ORM runs these as it loads or saves a row.
_INNER_STEPS = re.compile(r"save_base|_save_\w+|_do_\w+|_p\w+_save|(_init_)?from_db|__init__")
_MAY_BE_NEW = ("save", "asave", "clean", "__init__")
_SESSION = ("add", "commit", "flush")
_FETCHING = {"get", "aget", "get_by_id", "get_or_none", "get_or_404", "get_object_or_404", "one"}
_FETCHING |= {"get_or_create", "aget_or_create", "first", "afirst", "first_or_404", "last", "all"}
_FETCHING |= {"one_or_none", "scalar", "scalars", "scalar_one", "scalar_one_or_none", "execute"}
_FETCHING |= {"query", "select", "filter", "filter_by", "where", "exclude", "order_by", "iterator"}


def model_doubt(evidence: Evidence, change: Change) -> str:
    """Why the model may not bear an expression in a column. Only a plain model is known to."""
    index, model = evidence.index, evidence.schema[change.model]
    cls, column = index.find_class(model.key), model.fields.get(change.field)
    if cls is None or column is None or not model.complete:
        return f"`{model.name}` is not wholly in sight"
    general = [s for s in evidence.derived(WriteLog).general if "update" in s.action.on]
    if save_hooks(evidence, model.key) or general:
        return f"hooks run when a `{model.name}` is saved"
    if column.null and not column.has_default:
        return MAY_BE_NULL.format(change.field)
    if not column.declared_as.startswith(f"{model.orm}."):
        return f"`{change.field}` has a field class of its own"
    if "validators" in column.options and model.orm == "tortoise":
        return f"the validators of `{change.field}` pass over an expression"
    if hooks := loading.own_field_hooks(evidence, model.key, ("pre_save", "to_db_value")):
        return f"`{hooks[0]}` may read the number"
    for base in index.ancestors(cls):
        for name, member in base.names.items():
            if isinstance(member, FunctionInfo):
                special = name in _INTERCEPTORS or not member.decorators <= _PLAIN_DECORATORS
                inside = walk(member.node.body.get()) if _INNER_STEPS.fullmatch(name) else ()
                special |= any(last_name(one) in (change.field, "getattr") for one in inside)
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


def check_unseen(draft: Draft, start: NodeRef, target: NodeRef, race: Race) -> None:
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
        check_fetched(start, row, model)
        ends = [call for call in calls if last_name(call.node) in ("commit", "flush")]
        require(ends and not (_may_not_reload(evidence, start) and _is_read_later(start, row)))
        saving = ends[0]
        _check_session_quiet(evidence, start, row, saving, change)
    else:
        check_private(start, row, model, change.field, saving)
    check_current(evidence, start, row, change, saving)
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


def check_current(
    evidence: Evidence, bump: NodeRef, row: str, change: Change, saving: NodeRef
) -> None:
    """The function itself must leave the stored number as it was read.

    What it calls meanwhile is another writer, whose change the fix is meant to keep.
    """
    model = evidence.schema[change.model]
    column = model.fields.get(change.field)
    # Python raises for a NULL, and the database stores one.
    is_caught = any(getattr(one.node, "handlers", ()) for one in bump.upwards())
    require(not (is_caught and column and column.null))
    is_shared = dialect_of(change.orm).counters.unit_of_work
    watch = effects.Watch(frozenset((change.model,)), frozenset((change.field,)), {}, is_shared)
    for binder in variables.mentions(bump, row)[1]:
        is_loop = isinstance(binder.node, facts.For)
        if is_loop:
            require(is_shared or _gives_each_once(evidence, binder, model))
        stretch = list(variables.below(binder))[2:] if is_loop else []
        stretch = [one for one in stretch if one.statement != binder]
        # A session gives back the object that it has, with whatever was set on it.
        stretch += effects.between(None if is_shared else binder, saving) * (not is_loop)
        others = (
            one for one in stretch if not (bump.site.holds(one.site) or saving.site.holds(one.site))
        )
        own = (one for one in others if effects.is_writing(one.node) or variables.binder(one))
        require(not effects.disturbance(evidence, own, watch))


def _gives_each_once(evidence: Evidence, loop: NodeRef, model: Model) -> bool:
    """Whether no step of the loop's query joins in rows that repeat its own."""
    assert isinstance(loop.node, facts.For)
    for link in loop.child(loop.node.iterable).links():
        given = [*getattr(link.node, "args", ()), *getattr(link.node, "keywords", ())]
        is_lookup = model.orm != "peewee" and isinstance(link.node, facts.Call)
        if is_lookup and any(path_of(one) or getattr(one, "name", "") is None for one in given):
            return False
        for node in walk(given):
            said = getattr(node, "name", None) or getattr(node, "value", "")
            path = said.lstrip("-").replace("__", ".") if isinstance(said, str) else ""
            if any(step.many for step in evidence.schema.follow(model.key, path)):
                return False
    return True


def _check_session_quiet(
    evidence: Evidence, bump: NodeRef, row: str, saving: NodeRef, change: Change
) -> None:
    """No other code may set the number first, or let go of the row before it is loaded again."""
    model = evidence.schema[change.model]
    for read in variables.mentions(bump, row)[0]:
        name = getattr(read.holder, "name", "")
        is_tested = isinstance(read.holder, facts.Compare | facts.Branch | facts.Unary)
        is_field = type(read.holder) is facts.Attribute and name in (
            *model.fields,
            *model.relations,
        )
        require(read.node.start >= bump.node.start or is_tested or is_field)
    watch = effects.Watch(frozenset((change.model,)), frozenset((change.field,)), may_flush=True)
    # After a flush the number is loaded on first use.
    if last_name(saving.node) == "flush" and _is_read_later(bump, row):
        require(not effects.disturbance(evidence, effects.between(saving, None), watch))
        # Whoever is given the row may have closed the session by then.
        later = (r for r in variables.mentions(bump, row)[0] if r.node.start > saving.node.end)
        require(all(isinstance(read.holder, facts.Attribute) for read in later))


def check_callers(
    draft: Draft, start: NodeRef, target: NodeRef, contexts: list[Occurrence[Change]]
) -> None:
    evidence, change = draft.evidence, contexts[0].action
    callers = _callers(evidence, contexts)
    if dialect_of(change.orm).counters.unit_of_work and _may_not_reload(evidence, start):
        # A caller that has the same row gets it from the session, and can't load the number.
        inside = (ref.node for scope in callers for ref in variables.below(scope))
        require(not any(type(n) is facts.Attribute and n.name == change.field for n in inside))
    if dialect_of(change.orm).counters.unit_of_work and _skips_flush(evidence, start, target):
        # What a caller has set on the same object is not stored yet.
        name, watched = start.functions[0].name, frozenset((change.field,))
        require(
            is_in_request(contexts) or references.are_all_callers_seen(evidence, name, contexts)
        )
        watch = effects.Watch(frozenset((change.model,)), watched, may_flush=True)
        for site in {site for seen in contexts for site in seen.event.chain[:-1]}:
            call = nodes.around(evidence.index, site)
            require(not effects.disturbance(evidence, effects.between(None, call), watch))
    check_stored(draft, start, target, contexts)


def _skips_flush(evidence: Evidence, bump: NodeRef, target: NodeRef) -> bool:
    """Whether the row may come from the session's memory, with no flush before."""
    binders = variables.mentions(bump, target.text.rpartition(".")[0])[1]
    is_by_key = any(re.search(r"\bget\w*\(", binder.text) for binder in binders)
    return is_by_key or bool(references.occurrences(evidence, "autoflush"))


def _callers(evidence: Evidence, contexts: list[Occurrence[Change]]) -> list[NodeRef]:
    sites = {site for seen in contexts for site in seen.event.chain[:-1]}
    calls = [nodes.around(evidence.index, site) for site in sites if site.path.endswith(".py")]
    return [variables.function_of(call) for call in calls if call.functions]


def check_stored(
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
    makers = ("cls", "model", evidence.schema[change.model].name)
    while pending:
        for ref in variables.below(pending.pop()):
            if isinstance(ref.node, facts.Call):
                require(last_name(ref.node) not in makers)
                require(getattr(keyword(ref.node, "commit"), "value", True))  # a form's `save`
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


def check_private(start: NodeRef, row: str, model: Model, field: str, saving: NodeRef) -> None:
    """The row is the function's own, and only its other fields are used."""
    check_fetched(start, row, model)
    reads = variables.mentions(start, row)[0]
    for read in reads:
        use = read.parent.node if read.parent else None
        own = start.site.holds(read.site) or saving.site.holds(read.site)
        plain = isinstance(use, facts.Attribute) and use.name != field
        known = plain and (last_name(use) == "pk" or model.find_field(last_name(use)))
        # A row at the other end of a one-to-one relation leads back to this one.
        column = model.fields.get(last_name(use))
        require(not (column and column.target and column.unique and plain))
        tested = isinstance(use, facts.Compare | facts.Branch | facts.Unary)
        require(own or known or tested)
        # With another key it is saved as a new row, which has no number to add to.
        is_key = plain and last_name(use) in ("pk", *model.primary_key)
        require(not (is_key and read.parent and variables.binder(read.parent)))


def check_fetched(start: NodeRef, row: str, model: Model) -> None:
    """The function reads the row by a query on its model, so it is stored and nobody's else."""
    binders = variables.mentions(start, row)[1]
    require(row.isidentifier() and binders and not variables.mentions(start, "locals")[0])
    for binder in binders:
        source = getattr(binder.node, "iterable", None) or getattr(binder.node, "value", None)
        if source is None or len(getattr(binder.node, "targets", ())) > 1:
            raise Unfixable
        if isinstance(binder.node, facts.Walrus):
            require(isinstance(binder.holder, facts.Compare | facts.Branch | facts.Unary))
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
