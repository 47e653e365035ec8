"""The code shown for a counter's declaration, its backfill and its hooks."""

from __future__ import annotations

import re
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.counters.model import Counter, Upkeep
from pagelint.counters.saves import Cascade
from pagelint.findings import Fix
from pagelint.fixes import recounts
from pagelint.fixes.draft import Draft
from pagelint.fixes.figures import Figure, near, spelling
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.project.symbols import Site
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence

_REPLACED = ("null", "nullable", "default")
_OPTIONAL = re.compile(r"(?:typing\.|t\.)?Optional\[int\]|int \| None|None \| int")


def _figure(evidence: Evidence, counter: Counter, site: Site) -> Figure:
    draft = Draft(evidence)
    return Figure(draft, None, evidence.schema[counter.model], counter.field, near(draft, site))


def zeroed(evidence: Evidence, counter: Counter, site: Site, null: bool) -> Fix:
    figure, sql = _figure(evidence, counter, site), spelling("sql")
    clearing = sql.cleared(figure) if null and figure.parent.table else ""
    if counter.orm == "sql" or figure.near is None:
        code = f"{clearing};\n" * bool(clearing) + sql.tightened(figure)
    else:
        code = f"# First: {clearing}\n" * bool(clearing) + _declaration(figure.near, counter)
    return Fix("shown", "Start the counter at zero", code=f"{code}\n")


def _declaration(spot: Spot, counter: Counter) -> str:
    node = spot.node
    call = node.value if isinstance(node, facts.Assign) else node
    if not isinstance(call, facts.Call):  # an annotation alone, or with a plain default
        head = _OPTIONAL.sub("int", spot.text.partition("=")[0].strip())
        return f"{head} = {'mapped_column(default=0)' if 'Mapped' in head else 0}"
    given = [*call.args, *(one for one in call.keywords if one.name not in _REPLACED)]
    parts = [*map(spot.text_of, given), *spelling(counter.orm).ZERO]
    head = _OPTIONAL.sub("int", spot.source[node.start : call.func.end])
    return f"{head}({', '.join(parts)})"


def backfill(evidence: Evidence, counter: Counter, site: Site, child: str) -> Fix:
    figure, sql = _figure(evidence, counter, site), spelling("sql")
    name, note = evidence.schema[child].name, ""
    try:
        if counter.definition is None:
            raise Unfixable
        value = sql.subquery(figure, counter.definition)
        if counter.definition.doubt:
            note = f"# Check which rows count: {counter.definition.doubt}.\n"
    except Unfixable:
        value = f"(SELECT COUNT(*) FROM {evidence.schema[child].table} WHERE ...)"
        note = f"# Say which {name} rows belong to each {figure.parent.name}.\n"
    code = spelling(counter.orm).migration(sql.update(figure, value))
    return Fix("shown", "Fill the counter", code=f"{note}{code}\n")


def alone(evidence: Evidence, counter: Counter, found: Cascade) -> Fix:
    figure, words = _figure(evidence, counter, found.save), spelling(counter.orm)
    row = evidence.text(found.seen.event.site).partition(f".{counter.field}")[0]
    lines = ["# In place of the save:"]
    for change in found.changes:
        figure.field, value = change.field, f"{row}.{change.field}"
        if change.how == "add":
            amount = evidence.text(change.amount) if change.amount else "1"
            amount = f"({amount})" if " " in amount else amount
            value = f"{words.stored(figure)} {'-' if change.sign < 0 else '+'} {amount}"
        try:
            lines.append(words.assign(figure, f"{row}.{figure.key}", value))
        except Unfixable:
            return recounts.shown(evidence, found.save, counter)
    code = figure.draft.with_imports("\n".join(lines))
    return Fix("shown", "Write the counter alone", code=f"{code}\n")


def only_new(evidence: Evidence, counter: Counter, upkeep: Upkeep) -> Fix:
    spot, words = _figure(evidence, counter, upkeep.site).near, spelling(counter.orm)
    statement = spot.statement if spot else None
    code = statement.text.replace("\n" + statement.indent, "\n") if statement else "..."
    test = getattr(words, "NEW_ROW", {}).get(upkeep.kind)
    if test is None:
        code = f"# Run this for inserts only, not for updates:\n{code}"
    else:
        code = f"if {test}:\n{indent(code, '    ')}"
    if test == "is_new":
        code = f"is_new = {words.IS_NEW}  # before the row is saved\n{code}"
    return Fix("shown", "Count new rows only", code=f"{code}\n")
