"""A counter's indexes against its use."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.judge.counters.inference import counters
from pagelint.judge.indexes.declared import indexes_of, keys_of
from pagelint.judge.indexes.sorts import Sort, sorts
from pagelint.project.schema import Model, TableIndex
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# Sort options reach queries through forms, tables and settings, where flow can't follow them.
_SEARCH = re.compile(
    r"order|sort|filter|where|exclude|having|latest|earliest|list_display|\bQ\(|\bM(ax|in)\(", re.I
)
_WORD = re.compile(r"\w+")
_REACH = 160


@dataclass
class Use:
    # The indexes that have the counter among their keys.
    indexes: list[TableIndex]
    # The limited sorts that begin with the counter and that no index serves.
    unserved: list[Sort]
    maybe_searched: bool

    @property
    def is_wasted(self) -> bool:
        return not self.maybe_searched and any(not index.unique for index in self.indexes)


def use_of(evidence: Evidence, model: Model, field: str) -> Use:
    own = [index for index in indexes_of(evidence, model) if field in keys_of(index)]
    on_table = evidence.derived(_sorts_by_model).get(model.key, [])
    leading = [sort for sort in on_table if sort.keys[0].column == field]
    declared = [site for site in (model.fields[field].site, *(i.site for i in own)) if site]
    mentions = evidence.derived(_mentions).get(field, ())
    searched = (
        any(key.column == field for sort in on_table for key in sort.keys)
        or field in (name.lstrip("-") for name in model.ordering)
        or any(not any(site.holds(mention) for site in declared) for mention in mentions)
    )
    return Use(own, [sort for sort in leading if sort.is_costly(evidence)], searched)


def _sorts_by_model(evidence: Evidence) -> dict[str, list[Sort]]:
    found: dict[str, list[Sort]] = {}
    for sort in evidence.derived(sorts):
        found.setdefault(sort.model.key, []).append(sort)
    return found


def _mentions(evidence: Evidence) -> dict[str, list[Span]]:
    """Where each counter's name stands near a word for a search or a sort."""
    names = {counter.field for counter in counters(evidence)}
    found: dict[str, list[Span]] = {}
    for path in evidence.index.sources.paths:
        text = "" if "migrations/" in path else evidence.index.sources.text(path).text
        present = not names.isdisjoint(_WORD.findall(text.replace("__", " ")))
        for match in _WORD.finditer(text) if present else ():
            parts, start = match[0].split("__"), match.start()
            for name in names.intersection(parts):
                looked_up = name != parts[-1] or text[start - 2 : start] in ('"-', "'-")
                if looked_up or _SEARCH.search(_statement_before(text, start)):
                    found.setdefault(name, []).append(Span(path, start, match.end()))
    return found


def _statement_before(text: str, start: int) -> str:
    """The open calls and lists around a place, each with the word before it, and its own line."""
    found, depth = [], 0
    line = text[text.rfind("\n", 0, start) + 1 : start]
    for place in range(start - 1, max(start - _REACH * 4, 0) - 1, -1):
        depth += (text[place] in ")]}") - (text[place] in "([{")
        if depth < 0:
            depth = 0
            found.append(re.split(r"[\n.(,]", text[max(place - _REACH, 0) : place])[-1] + "(")
    sql = re.findall(r"(?:ORDER BY|WHERE|HAVING)\b[^;\"']*$", text[max(start - _REACH, 0) : start])
    return " ".join((*found, *sql, line if "(" not in line else ""))
