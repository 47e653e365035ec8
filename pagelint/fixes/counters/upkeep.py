"""The code shown for a counter's declaration, its backfill and its hooks."""

from __future__ import annotations

import re
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.counters import recounts
from pagelint.fixes.counters.target import CounterColumn, is_path, near, shown
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.dialects.sql.counters import SqlCounters
from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change, Hook
from pagelint.judge.counters import definitions
from pagelint.judge.counters.model import Counter, FullSave, Upkeep
from pagelint.project.schema import Field
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_NULLABLE = ("null", "nullable")
_OPTIONAL = re.compile(r"(?:typing\.|t\.)?Optional\[int\]|int \| None|None \| int")


def _target(evidence: Evidence, counter: Counter, site: Span) -> CounterColumn:
    draft = Draft(evidence)
    return CounterColumn(
        draft, None, evidence.schema[counter.model], counter.field, near(draft, site)
    )


def non_null(evidence: Evidence, counter: Counter, field: Field, start: int) -> Fix | None:
    assert field.site is not None
    target, sql = _target(evidence, counter, field.site), SqlCounters()

    def code() -> str:
        clearing = sql.cleared(target, start) if field.null and target.parent.table else ""
        if dialect_of(counter.orm).counters.is_raw or target.near is None:
            return f"{clearing};\n" * bool(clearing) + sql.tightened(target, start)
        return f"# First: {clearing}\n" * bool(clearing) + _declaration(target, field, start)

    return shown(target.draft, f"Start the counter at {start}", code)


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
    target, sql = _target(evidence, counter, site), SqlCounters()

    def code() -> str:
        if counter.definition is None or definitions.doubt(counter, counter.definition):
            raise Unfixable
        update = sql.update(target, sql.subquery(target, counter.definition))
        return "# In a new migration:\n" + dialect_of(counter.orm).counters.migration(update)

    return shown(target.draft, "Fill the counter", code)


def alone(evidence: Evidence, counter: Counter, found: FullSave) -> Fix | None:
    """Writes what the save would have written to the counters, and nothing else."""
    target, dialect = _target(evidence, counter, found.site), dialect_of(counter.orm).counters

    def code() -> str:
        # A session saves a changed object by itself, hooks and all.
        require(not dialect.unit_of_work and not found.is_handed_on(evidence.index))
        save = target.draft.at(found.site)
        if save.method_call is None or save.method_call[1] not in ("save", "asave"):
            raise Unfixable
        require(is_path(save.method_call[0].node))
        target.row = row = save.method_call[0].text
        lines = ["# In place of the save:"]
        for name in dict.fromkeys(event.action.field for event in found.changes):
            own = [event for event in found.changes if event.action.field == name]
            target.field = name
            step = _step(target, own[0], save) if len(own) == 1 else ""
            value = dialect.stored(target) + step if step else f"{row}.{name}"
            lines.append(dialect.assign(target, f"{row}.{target.key}", value))
        return "\n".join(lines)

    return shown(target.draft, "Write the counter alone", code)


def _step(target: CounterColumn, event: Event[Change], save: NodeRef) -> str:
    """ " + 1" for a plain `row.n += 1` that always runs just before the save; else ""."""
    ref, column = near(target.draft, event.site), target.parent.fields.get(target.field)
    if ref is None or not isinstance(ref.node, facts.AugAssign) or column is None or column.null:
        return ""
    constant = isinstance(ref.node.value, facts.Constant) and ref.node.op in ("+", "-")
    in_line = ref.node in (save.statement.block or ())
    return f" {ref.node.op} {ref.text_of(ref.node.value)}" if constant and in_line else ""


def only_new(evidence: Evidence, counter: Counter, kept: Upkeep, hook: Hook) -> Fix | None:
    target, dialect = _target(evidence, counter, kept.site), dialect_of(counter.orm).counters

    def code() -> str:
        # A helper, or a statement that sets more, also does what every save may need.
        seen, ref = kept.seen, target.near
        if seen is None or ref is None or seen.event.site != kept.site or not ref.functions:
            raise Unfixable
        require(recounts.writes_one_column(seen))
        function, statement = ref.functions[0], ref.statement
        names = {parameter.name: parameter.kind for parameter in function.parameters}
        first = ""
        if hook.kind == "override":
            require(function.name == "save" and dialect.is_new)
            key = "".join(evidence.schema[counter.child].primary_key[:1])
            test = target.draft.fresh(ref, "is_new")
            is_new = dialect.is_new.format(row=next(iter(names)), key=key)
            first = f"{test} = {is_new}  # as the first line of `save`\n"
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
        return f"{first}if {test}:\n{indent(text, '    ')}"

    return shown(target.draft, "Count new rows only", code)
