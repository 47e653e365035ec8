"""A counter's indexes against its use."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.indexes.declared import indexes_of, keys_of
from pagelint.indexes.sorts import Sort, sorts
from pagelint.project.schema import Model, TableIndex

if TYPE_CHECKING:
    from pagelint.rules.evidence import Evidence

# Sort options reach queries through forms, tables and settings, where flow can't follow them.
_SEARCH = re.compile(
    r"order|sort|filter|where|exclude|having|latest|earliest|list_display|\bQ\(|\bM(ax|in)\(", re.I
)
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
    own = [i for i in indexes_of(evidence, model) if field in keys_of(i)]
    on_table = [sort for sort in evidence.derived(sorts) if sort.model is model]
    leading = [sort for sort in on_table if sort.keys[0].column == field]
    searched = any(key.column == field for sort in on_table for key in sort.keys)
    searched = searched or field in (name.lstrip("-") for name in model.ordering)
    unserved = [sort for sort in leading if sort.is_costly(evidence)]
    return Use(own, unserved, searched or _is_mentioned(evidence, model, field, own))


def _is_mentioned(evidence: Evidence, model: Model, field: str, own: list[TableIndex]) -> bool:
    """Whether the name stands anywhere near a word for a search or a sort."""
    declared = [site for site in (model.fields[field].site, *(i.site for i in own)) if site]
    name = re.compile(rf"(?:\b|(?<=__)){re.escape(field)}(?:\b|__)")
    for path in evidence.index.sources.paths:
        text = evidence.index.sources.text(path).text
        for match in name.finditer(text) if field in text and "migrations/" not in path else ():
            start = match.start()
            if any(site.path == path and site.start <= start < site.end for site in declared):
                continue
            if text[start - 2 : start] in ('"-', "'-") or match[0].endswith("__"):
                return True
            before = _statement_before(text, start)
            if _SEARCH.search(before):
                return True
    return False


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
