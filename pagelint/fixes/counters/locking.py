"""Shown code for sums in Python: the row is locked and read again, and stays so until its save."""

from __future__ import annotations

from textwrap import indent

from pagelint.fixes import references
from pagelint.fixes.counters import rereading
from pagelint.fixes.draft import require
from pagelint.fixes.pages.snippet import Snippet
from pagelint.judge.counters.model import Race
from pagelint.judge.counters.writes import parting
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import conditions, variables
from pagelint.syntax.nodes import NodeRef, Unfixable, line_start

# A lock is held for no more code than can be seen at a glance.
_MOST_LINES = 25


def under_lock(snippet: Snippet, group: list[Race], row: str) -> None:
    """For Django. Hooks and later code meet a number, and the save may write every field."""
    sums = [snippet.at(race.seen.event.site) for race in group]
    saves = [save_of(snippet, race, row) for race in group]
    fields = list(dict.fromkeys(race.seen.action.field for race in group))
    model = snippet.evidence.schema[group[0].seen.action.model]
    # A test of the number belongs under the lock too.
    reads = [read for ref in sums for read in rereading.earlier_reads(ref, row, model, fields)]
    first, last = _statements_around([*reads, *sums, *saves])
    source, margin = first.source, first.indent
    site = Span(first.site.path, line_start(source, first.node.start), last.node.end)
    code = source[site.start : site.end]
    require(code.count("\n") < _MOST_LINES and code.startswith(margin + first.text[:1]))
    require(not first.functions[0].is_async and "'''" not in code and '"""' not in code)
    for ref in sums:
        rereading.check_repeatable(ref, row, fields)
    require(row == "self" or _is_there(row, first, site))
    has_acted = False
    for ref in variables.below(variables.function_of(first)):
        if is_inside := site.holds(ref.site):
            # In a transaction, an exception takes back what was written, or breaks what follows.
            require(not isinstance(ref.node, facts.Yield | facts.Try))
            require(
                not (has_acted and isinstance(ref.node, facts.Exit) and ref.node.kind == "raise")
            )
            has_acted |= isinstance(ref.node, facts.Call) and ref.block is not None
        if variables.binder(ref) and isinstance(ref.node, facts.Name | facts.Attribute):
            # The row must be the same throughout, and no number of it may be waiting for a save.
            require(not (is_inside and f"{row}.".startswith(f"{ref.text}.")))
            is_counter = ref.text in [f"{row}.{field}" for field in fields]
            require(not (is_counter and ref.node.end <= site.start) or _is_saved(ref, row, site))
    transaction = snippet.library(first, "transaction", "django.db")
    locked, database = snippet.fresh(first, "locked"), _database(snippet, first, row)
    # A request's user is a lazy object, whose type is not the model.
    lines = [f"{locked} = {row}.__class__._base_manager.select_for_update().get(pk={row}.pk)"]
    lines += [f"{row}.{field} = {locked}.{field}" for field in fields]
    unit = "\t" if margin.startswith("\t") else "    "
    inner = indent("\n".join(lines), margin + unit)
    body = "\n".join(
        margin + unit + line.removeprefix(margin) if line.strip() else line
        for line in code.split("\n")
    )
    snippet.edit(site, f"{margin}with {transaction}.atomic({database}):\n{inner}\n{body}")


def _database(snippet: Snippet, place: NodeRef, row: str) -> str:
    """A lock raises unless the transaction is on the database that a router picks for it."""
    if not references.occurrences(snippet.evidence, "DATABASE_ROUTERS"):
        return ""
    return f"{snippet.library(place, 'router', 'django.db')}.db_for_write({row}.__class__)"


def save_of(snippet: Snippet, race: Race, row: str) -> NodeRef:
    if race.save is None:
        raise Unfixable
    saving = snippet.at(race.save.chain[parting(race.seen.event, race.save)])
    require(
        saving.text.startswith((f"{row}.save(", f"{row}.asave(")) and "using" not in saving.text
    )
    return saving


def _is_there(row: str, first: NodeRef, site: Span) -> bool:
    """Whether the code is sure to use the row, which may otherwise be None where it is locked."""
    passed = {test for test, _ in conditions.guards(first)}
    return any(
        isinstance(ref.node, facts.Attribute)
        and ref.text_of(ref.node.value) == row
        and ref.node.end <= site.end
        and variables.means_the_same(ref.child(ref.node.value), first)
        and all(test in passed for test, _ in conditions.guards(ref))
        for ref in variables.below(variables.function_of(first))
    )


def _is_saved(ref: NodeRef, row: str, before: Span) -> bool:
    """Whether a save of the row follows the assignment in its own block, ahead of that code."""
    later = (one for one in ref.statement.block or () if ref.node.end <= one.start < before.start)
    return any(ref.text_of(one) == f"{row}.save()" for one in later)


def _statements_around(refs: list[NodeRef]) -> tuple[NodeRef, NodeRef]:
    """The first and the last of the fewest statements of one block that hold all the nodes."""
    first, last = (pick(refs, key=lambda ref: ref.node.start) for pick in (min, max))
    require(first.functions and all(ref.functions == first.functions for ref in refs))
    for start in first.upwards():
        for end in last.upwards():
            if start.block is not None and end.node in start.block:
                return start, end
    raise Unfixable
