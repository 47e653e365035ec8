"""The code shown for a counter's declaration, its backfill and its hooks."""

from __future__ import annotations

import re
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.counters import recounts
from pagelint.fixes.counters.target import CounterColumn, near
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.dialects.sql.counters import SqlCounters
from pagelint.fixes.draft import Draft
from pagelint.judge.counters.model import Counter, Upkeep
from pagelint.judge.counters.saves import Cascade
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_REPLACED = ("null", "nullable", "default")
_OPTIONAL = re.compile(r"(?:typing\.|t\.)?Optional\[int\]|int \| None|None \| int")


def _target(evidence: Evidence, counter: Counter, site: Span) -> CounterColumn:
    draft = Draft(evidence)
    return CounterColumn(
        draft, None, evidence.schema[counter.model], counter.field, near(draft, site)
    )


def zeroed(evidence: Evidence, counter: Counter, site: Span, null: bool) -> Fix:
    target, sql = _target(evidence, counter, site), SqlCounters()
    clearing = sql.cleared(target) if null and target.parent.table else ""
    if dialect_of(counter.orm).counters.is_raw or target.near is None:
        code = f"{clearing};\n" * bool(clearing) + sql.tightened(target)
    else:
        code = f"# First: {clearing}\n" * bool(clearing) + _declaration(target.near, counter)
    return Fix("shown", "Start the counter at zero", code=f"{code}\n")


def _declaration(ref: NodeRef, counter: Counter) -> str:
    node = ref.node
    call = node.value if isinstance(node, facts.Assign) else node
    if not isinstance(call, facts.Call):  # an annotation alone, or with a plain default
        head = _OPTIONAL.sub("int", ref.text.partition("=")[0].strip())
        return f"{head} = {'mapped_column(default=0)' if 'Mapped' in head else 0}"
    given = [*call.args, *(one for one in call.keywords if one.name not in _REPLACED)]
    parts = [*map(ref.text_of, given), *dialect_of(counter.orm).counters.zero]
    head = _OPTIONAL.sub("int", ref.source[node.start : call.func.end])
    return f"{head}({', '.join(parts)})"


def backfill(evidence: Evidence, counter: Counter, site: Span, child: str) -> Fix:
    target, sql = _target(evidence, counter, site), SqlCounters()
    name, note = evidence.schema[child].name, ""
    try:
        if counter.definition is None:
            raise Unfixable
        value = sql.subquery(target, counter.definition)
        if counter.definition.doubt:
            note = f"# Check which rows count: {counter.definition.doubt}.\n"
    except Unfixable:
        value = f"(SELECT COUNT(*) FROM {evidence.schema[child].table} WHERE ...)"
        note = f"# Say which {name} rows belong to each {target.parent.name}.\n"
    code = dialect_of(counter.orm).counters.migration(sql.update(target, value))
    return Fix("shown", "Fill the counter", code=f"{note}{code}\n")


def alone(evidence: Evidence, counter: Counter, found: Cascade) -> Fix:
    target, dialect = _target(evidence, counter, found.save), dialect_of(counter.orm).counters
    row = evidence.text(found.seen.event.site).partition(f".{counter.field}")[0]
    lines = ["# In place of the save:"]
    for change in found.changes:
        target.field, value = change.field, f"{row}.{change.field}"
        if change.how == "add":
            amount = evidence.text(change.amount) if change.amount else "1"
            amount = f"({amount})" if " " in amount else amount
            value = f"{dialect.stored(target)} {'-' if change.sign < 0 else '+'} {amount}"
        try:
            lines.append(dialect.assign(target, f"{row}.{target.key}", value))
        except Unfixable:
            return recounts.shown(evidence, found.save, counter)
    code = target.draft.with_imports("\n".join(lines))
    return Fix("shown", "Write the counter alone", code=f"{code}\n")


def only_new(evidence: Evidence, counter: Counter, upkeep: Upkeep) -> Fix:
    ref, dialect = _target(evidence, counter, upkeep.site).near, dialect_of(counter.orm).counters
    statement = ref.statement if ref else None
    code = statement.text.replace("\n" + statement.indent, "\n") if statement else "..."
    test = {"signal": dialect.is_created, "override": dialect.is_new and "is_new"}.get(upkeep.kind)
    if not test:
        code = f"# Run this for inserts only, not for updates:\n{code}"
    else:
        code = f"if {test}:\n{indent(code, '    ')}"
    if test == "is_new":
        code = f"is_new = {dialect.is_new}  # before the row is saved\n{code}"
    return Fix("shown", "Count new rows only", code=f"{code}\n")
