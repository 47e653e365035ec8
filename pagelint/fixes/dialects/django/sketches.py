"""Shown code that does for all rows at once what a query does for each."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from pagelint.fixes.counts import listing
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.moving import Sketch, arguments_of
from pagelint.fixes.dialects.django import subqueries
from pagelint.fixes.dialects.django.subqueries import MODELS, Rows, call, chain
from pagelint.flow.events.reads import Read
from pagelint.flow.values.query import ROW
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import nodes
from pagelint.syntax.nodes import Unfixable


def reads(case: Case[Read]) -> str:
    if not case.query.flags & ROW:
        return listing.hoisted(case)
    if not listing.is_spelled_out(case):
        return ""
    words, how, parent = Sketch(case), case.action.how, case.query.parent
    rows, name = subqueries.sketched(words), listing.count_name(case).removesuffix("_count")
    if listing.is_over_rows(case) and rows.key:
        if how == "exists":
            exists = call(words.library("Exists", MODELS), chain(rows.lines))
            return _annotated(words, f"has_{name}", exists)
        if how == "aggregate" and (aggregate := _aggregate(case)):
            return _annotated(
                words, f"{name}_figure", subqueries.aggregated(words, rows, aggregate)
            )
    order = [f".order_by({_order(case)})"] if case.query.order and _order(case) else []
    if parent is not None:
        own = [line for line in rows.lines if "OuterRef(" not in line] + order
        some = "".join([*own, ".all()" if len(own) == 1 else ""])
        load = f'{words.library("Prefetch", MODELS)}("{parent.relation}", {some}, "{name}_list")'
        whole = call(f"{listing.rows_text(case, '{}.objects')}.prefetch_related", load)
        return _code(words, f"# Each row then has its `{name}_list` in memory.", whole)
    key, found = rows.key or "pk", f"{name}s_by_{rows.key.rpartition('__')[2] or 'key'}"
    lines = [*_for_all(rows), f'.annotate(key={words.library("F", MODELS)}("{key}"))', *order]
    return _code(
        words,
        "# Once, for the keys of all rows.",
        f"{found} = {words.library('defaultdict', 'collections')}(list)",
        call(f"for {name} in ", chain(lines)) + ":",
        f"    {found}[{name}.key].append({name})",
    )


def _code(words: Sketch, *parts: str) -> str:
    """Without the import of an `OuterRef` that is gone."""
    code = words.code(*parts)
    if "OuterRef(" in code:
        return code
    return re.sub(r"from \S+ import OuterRef\n|OuterRef, |, OuterRef", "", code).lstrip("\n")


def _annotated(words: Sketch, name: str, value: str) -> str:
    case, rows = words.case, listing.rows_text(words.case, "{}.objects")
    loop, parent = case.event.loop, case.query.parent
    is_far = parent and loop and loop.query and loop.query.model != parent.model
    if parent and is_far and not subqueries.steps_to_parent(case):
        rows = f"{words.model(parent.model)}.objects"
    note = f"# On the query that yields the rows; each then has `{name}`."
    return words.code(note, call(f"{rows}.annotate", f"{name}={value}"))


def _for_all(rows: Rows) -> list[str]:
    """The same query, for a list of keys."""
    own = re.compile(r'(\w+)=(?:models\.)?OuterRef\("\w+"\)')
    return [own.sub(r"\1__in=keys", line) for line in rows.lines]


def _aggregate(case: Case[Any]) -> str:
    with suppress(Unfixable):
        ref = nodes.find(case.evidence.index, case.event.site)
        if isinstance(ref.node, facts.Call) and last_name(ref.node).endswith("aggregate"):
            for given in arguments_of(ref):
                return given.text_of(getattr(given.node, "value", given.node))
    return ""


def _order(case: Case[Any]) -> str:
    keys = [key for key in case.query.order or () if key.column not in ("", "?")]
    return ", ".join(f'"{"-" * key.descending}{key.column.replace(".", "__")}"' for key in keys)
