"""Where the code names a column, for the sort options and filters that flow can't follow."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.project.index import Index
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable

# The methods of the ORMs that search or sort by what they are given.
_SEARCHING = {"filter", "filter_by", "exclude", "where", "having", "Q", "order_by", "dictsort"}
_SEARCHING |= {"latest", "earliest", "Max", "Min"}
_SQL_CLAUSE = re.compile(r"\b(ORDER BY|WHERE|HAVING)\b", re.I)


@dataclass(frozen=True)
class Mention:
    site: Span
    # It is written as a look-up or a sort key, or stands in a search, a sort or such an SQL clause.
    searches: bool
    # The calls, keywords and variables that it is put in.
    around: tuple[str, ...]


def mentions(index: Index, column: str) -> Iterator[Mention]:
    pattern = re.compile(rf"(?:(?<=__)|(?<!\w)){re.escape(column)}(?=__|(?!\w))")
    for path in index.sources.saying(column):
        text = "" if "migrations" in path.split("/") else index.sources.text(path).text
        for match in pattern.finditer(text):
            site = Span(path, *match.span())
            is_lookup = text.startswith("__", site.end) or text[site.start - 1 : site.start] == "-"
            try:
                ref = nodes.around(index, site)
            except Unfixable:  # a template's link may carry a sort key
                line = text[nodes.line_start(text, site.start) : site.start]
                yield Mention(site, is_lookup, tuple(re.findall(r"\w+", line)[-2:]))
                continue
            if ref.node.start <= site.start < ref.node.end and ref.block is None:
                around = tuple(filter(None, map(_name, ref.upwards())))
                is_string = isinstance(ref.node, facts.Constant)
                in_sql = is_string and _SQL_CLAUSE.search(text, ref.node.start, site.start)
                yield Mention(site, bool(is_lookup or in_sql or _SEARCHING & {*around}), around)


def _name(ref: NodeRef) -> str:
    node = ref.node
    if isinstance(node, facts.Assign):
        return last_name(node.targets[0])
    if isinstance(node, facts.Keyword):
        return node.name or ""
    return last_name(node) if isinstance(node, facts.Call) else ""
