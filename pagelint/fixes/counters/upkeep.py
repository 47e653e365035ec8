"""The code shown for a counter's declaration, its backfill and its hooks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import gate, references
from pagelint.fixes.counters import operands, recounts, rereading
from pagelint.fixes.counters.target import CounterColumn, is_path, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.dialects.sql.counters import SqlCounters
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change, Hook
from pagelint.judge.counters import definitions
from pagelint.judge.counters.model import Counter, FullSave, Upkeep
from pagelint.project.schema import Field
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import conditions, nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_NULLABLE = ("null", "nullable")
_CONSTRAINING = {"validators", "choices", "constraints", "gt", "ge"}
_NULL_TEST = re.compile(
    r"\s*(is|is not|==|!=|>>)\s+[Nn]one\b|\.(is_|is_not|isnot)\(None|\.is_null\(|\|default_if_none"
)
_OPTIONAL = re.compile(r"(?:typing\.|t\.)?Optional\[int\]|int \| None|None \| int")


def _target(draft: Draft, counter: Counter, site: Span) -> CounterColumn:
    parent = draft.evidence.schema[counter.model]
    return CounterColumn(draft, None, parent, counter.field, near(draft, site))


def non_null(evidence: Evidence, counter: Counter, field: Field, start: int) -> Fix | None:
    site, sql, message = field.site, SqlCounters(), f"Start the counter at {start}"
    assert site is not None
    plain = _target(Draft(evidence), counter, site)
    try:
        clearing = sql.cleared(plain, start) if field.null else ""
        if dialect_of(counter.orm).counters.is_raw or plain.near is None:
            altering = sql.tightened(plain, start)
            return gate.statement(message, f"{clearing};\n" * bool(clearing) + f"{altering}\n")
    except Unfixable:
        return None

    def build(snippet: Snippet) -> None:
        require(not _is_constrained(evidence, counter, field))
        if field.null:
            require(not _is_asked_for_null(evidence, counter.field))
            require(not field.options.get("blank"))  # a form gives None for an empty field
            given = _given_to(evidence, counter.field)
            require(all(_is_number(evidence, value) for value in given))
            snippet.notes.append(f"the migration must first run: {clearing}")
        snippet.edit(site, _declaration(_target(snippet, counter, site), field, start))

    return show(evidence, message, build)


def _is_constrained(evidence: Evidence, counter: Counter, field: Field) -> bool:
    """Whether a validator, a list of choices or a constraint may refuse the same start for all."""
    model = evidence.schema[counter.model]
    if field.unique or field.enumerated or not _CONSTRAINING.isdisjoint(field.options):
        return True
    if any(index.unique and field.name in index.fields for index in model.indexes):
        return True
    cls = evidence.index.find_class(model.key)
    body = variables.below(nodes.around(evidence.index, cls.site(cls.node))) if cls else ()
    checks = (one.text for one in body if last_name(one.node) in ("CheckConstraint", "Check"))
    return any(field.name in text for text in checks)


def _is_asked_for_null(evidence: Evidence, name: str) -> bool:
    """Code that tells NULL from a number would no longer find any."""
    sources = evidence.index.sources
    sites = references.occurrences(evidence, name)
    after = (sources.text(site.path).text[site.end : site.end + 30] for site in sites)
    is_looked_up = references.occurrences(evidence, f"{name}__isnull")
    return bool(is_looked_up) or any(map(_NULL_TEST.match, after))


def _given_to(evidence: Evidence, name: str) -> Iterator[NodeRef]:
    """The values that the project gives an attribute, a keyword or a key of that name."""
    for site in references.occurrences(evidence, name):
        try:
            ref = nodes.around(evidence.index, site)
        except Unfixable:
            continue
        node, holder = ref.node, ref.holder
        if isinstance(node, facts.Keyword) and node.name == name:
            yield ref.child(node.value)
        elif ref.parent and isinstance(holder, facts.Dictionary) and node in holder.keys:
            yield ref.parent.child(holder.values[holder.keys.index(node)])
        elif (
            ref.parent
            and isinstance(node, facts.Attribute)
            and node in getattr(holder, "targets", ())
        ):
            yield ref.parent.child(getattr(holder, "value", None) or node)


def _is_number(evidence: Evidence, value: NodeRef) -> bool:
    return isinstance(value.node, facts.Binary) or operands.is_whole(evidence, value)


def _declaration(target: CounterColumn, field: Field, start: int) -> str:
    ref = target.draft.at(field.site)
    node = ref.node
    call = node.value if isinstance(node, facts.Assign) else node
    if not isinstance(call, facts.Call):  # an annotation alone, or with a plain default
        head = _OPTIONAL.sub("int", ref.text.partition("=")[0].strip())
        if "Mapped" not in head:
            return f"{head} = {start}"
        return f"{head} = {target.library('mapped_column', 'sqlalchemy.orm')}(default={start})"
    given = {keyword.name: keyword for keyword in call.keywords}
    # A factory or a `**` may hold options that can't be taken out here.
    require(None not in given and all(name in given for name in field.options))
    require(field.declared_as.partition(".")[0] in (target.parent.orm, "django", "sqlalchemy"))
    require("sa_column" not in given)
    dropped = (*_NULLABLE, *(() if field.has_default else ("default",)))
    kept = [*call.args, *(one for name, one in given.items() if name not in dropped)]
    parts = [*map(ref.text_of, kept), *dialect_of(target.parent.orm).counters.non_null]
    parts += [] if field.has_default else [f"default={start}"]
    head = _OPTIONAL.sub("int", ref.source[node.start : call.func.end])
    return f"{head}({', '.join(parts)})"


def backfill(evidence: Evidence, counter: Counter, site: Span) -> Fix | None:
    target, sql = _target(Draft(evidence), counter, site), SqlCounters()
    if counter.definition is None or definitions.doubt(counter, counter.definition):
        return None
    try:
        update = sql.update(target, sql.subquery(target, counter.definition))
        operation = dialect_of(counter.orm).counters.migration(update)
    except Unfixable:
        return None
    return gate.statement("Fill the counter", f"# In a new migration:\n{operation}\n")


def alone(evidence: Evidence, counter: Counter, found: FullSave) -> Fix | None:
    """Writes what the save would have written to the counters, and nothing else."""
    dialect = dialect_of(counter.orm).counters

    def build(snippet: Snippet) -> None:
        target = _target(snippet, counter, found.site)
        # A session saves a changed object by itself, hooks and all.
        require(not dialect.unit_of_work and not found.is_handed_on(evidence.index))
        require(not found.mutable_field(evidence.index, evidence.schema[counter.model]))
        save = target.draft.at(found.site)
        if save.method_call is None or save.method_call[1] not in ("save", "asave"):
            raise Unfixable
        require(is_path(save.method_call[0].node))
        rereading.check_plainly_fetched(save)
        require(not any(_may_refuse(snippet, hook) for hook in found.hooks))
        bodies = (one for hook in found.hooks for one in _body(snippet, hook))
        assigned = {
            last_name(one.node) for one in bodies if "." in one.text and variables.binder(one)
        }
        fields = target.parent.fields.values()
        kept = [f"`{one.name}`" for one in fields if one.refreshed or one.name in assigned]
        stale = f", and {' and '.join(kept)} will not be set anew" if kept else ""
        snippet.notes.append(f"the hooks of the save no longer run here{stale}.")
        target.row = row = save.method_call[0].text
        lines = []
        for name in dict.fromkeys(event.action.field for event in found.changes):
            own = [event for event in found.changes if event.action.field == name]
            target.field = name
            step = _step(target, own[0], save) if len(own) == 1 else ""
            value = dialect.stored(target) + step if step else f"{row}.{name}"
            lines.append(dialect.assign(target, f"{row}.{target.key}", value))
        snippet.restate(save, "\n".join(lines))

    return show(evidence, "Write the counter alone", build)


def _body(draft: Draft, hook: Occurrence[Hook]) -> list[NodeRef]:
    ref = nodes.around(draft.evidence.index, hook.event.site)
    return list(variables.below(variables.function_of(ref) if ref.functions else ref))


def _may_refuse(draft: Draft, hook: Occurrence[Hook]) -> bool:
    """Whether a hook may keep the row from being written, which an UPDATE would go around."""
    if hook.action.kind != "override" and not hook.action.before:
        return False
    body = _body(draft, hook)
    saves = [one for one in body if one.method_call and one.method_call[1] in ("save", "asave")]
    if hook.action.kind == "override" and all(map(conditions.guards, saves)):
        return True
    exits = (one.node for one in body if isinstance(one.node, facts.Exit))
    is_checked = any(last_name(one.node) in ("full_clean", "clean") for one in body)
    return is_checked or any(node.kind == "raise" for node in exits)


def _step(target: CounterColumn, event: Event[Change], save: NodeRef) -> str:
    """ " + 1" for a plain `row.n += 1` that always runs just before the save; else ""."""
    ref, column = near(target.draft, event.site), target.parent.fields.get(target.field)
    if ref is None or not isinstance(ref.node, facts.AugAssign) or column is None or column.null:
        return ""
    constant = isinstance(ref.node.value, facts.Constant) and ref.node.op in ("+", "-")
    in_line = ref.node in (save.statement.block or ())
    return f" {ref.node.op} {ref.text_of(ref.node.value)}" if constant and in_line else ""


def only_new(evidence: Evidence, counter: Counter, kept: Upkeep, hook: Hook) -> Fix | None:
    dialect = dialect_of(counter.orm).counters

    def build(snippet: Snippet) -> None:
        # A helper, or a statement that sets more, also does what every save may need.
        seen, ref = kept.seen, near(snippet, kept.site)
        if seen is None or ref is None or seen.event.site != kept.site or not ref.functions:
            raise Unfixable
        require(recounts.writes_one_column(seen))
        function, statement = ref.functions[0], ref.statement
        names = {parameter.name: parameter.kind for parameter in function.parameters}
        if hook.kind == "override":
            require(function.name == "save" and dialect.is_new)
            key = "".join(evidence.schema[counter.child].primary_key[:1])
            test = snippet.fresh(ref, "is_new")
            is_new = dialect.is_new.format(row=next(iter(names)), key=key)
            first = variables.function_of(ref).child(function.body.get()[0])
            snippet.insert_before(first, f"{test} = {is_new}")
        elif hook.before:
            require(counter.orm == "django" and "instance" in names)
            test = dialect.is_new.format(row="instance")
        else:
            rest = [
                f'{name}["{dialect.is_created}"]' for name, kind in names.items() if kind == "**"
            ]
            test = dialect.is_created if dialect.is_created in names else "".join(rest)
            require(dialect.is_created and test)
        text = statement.text.replace("\n" + statement.indent, "\n")
        snippet.restate(statement, f"if {test}:\n{indent(text, '    ')}")

    return show(evidence, "Count new rows only", build)
