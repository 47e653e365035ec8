"""Puts a correlated count on the query that yields the rows."""

from __future__ import annotations

import re

from pagelint.fixes.counts import listing
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.moving import Move, arguments_of
from pagelint.fixes.counts.readers import Path, Reader, row_path
from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.reads import Count
from pagelint.project.schema import Field
from pagelint.syntax.nodes import NodeRef, Unfixable


def select_count(draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
    child = case.query.model
    # Without an alias, the subquery could not tell its own table from the outer one.
    require(reader.row and child != feeds.model and not case.query.distinct)
    for query in feeds.queries:
        require(query.shape == "rows" and not query.group and child not in query.joins)
        require(not query.columns or feeds.model in query.columns)
    cls = case.evidence.index.find_class(child)
    require(cls and case.evidence.index.member(cls, "select") is None)
    or_count = listing.check_reach(reader, feeds)
    name = listing.attribute_name(case, reader, feeds, or_count)
    for anchor in feeds.anchors:
        words = Move(case, draft, reader, anchor)
        fn, sql = words.library("fn", "peewee"), words.library("SQL", "peewee")
        lines = (
            f"{words.model(child)}.select({fn}.COUNT({sql}({words.string('*')})))",
            f".where({', '.join(_conditions(words, reader, feeds.model))})",
            f".alias({words.string(name)})",
        )
        draft.append(anchor, ".select_extend(\n    " + "\n    ".join(lines) + "\n)")
    reader.read(draft, name, or_count)


def _conditions(words: Move, reader: Reader, parent: str) -> list[str]:
    """Those of `rows.where(...).count()`, where `rows` is a backref or `Model.select()`."""
    query, schema = words.case.query, words.evidence.schema
    model = schema[parent]

    def outer(path: Path) -> str:
        field = model.find_field(path[0] if path else model.primary_key[0])
        # A comparison with None asks for nulls, which no comparison of columns does.
        if field is None or field.null or len(path) > 1:
            raise Unfixable
        return f"{words.model(parent)}.{field.name}"

    keys = [schema[query.model].find_field(one.column) for one in query.filters if one.op == "="]
    keys = [key for key in keys if key and key.target]
    require(len(model.primary_key) == 1 and any(key and key.indexed for key in keys))
    require(all(key and _points_at_key(words.case, key) for key in keys))
    ref = _receiver(reader.count, "count")
    found: list[str] = []
    while (call := ref.method_call) and call[1] == "where":
        found[:0] = [words.say(given, outer) for given in arguments_of(ref)]
        ref = call[0]
    if query.parent is None:
        require(ref.site == query.origin)
        _receiver(ref, "select")
        return found
    require(query.parent.model == parent)
    require(row_path(ref.node, reader.bound) == (query.parent.relation,))
    key = model.relations[query.parent.relation].key
    require(key)
    return [f"{words.model(query.model)}.{key} == {outer(())}", *found]


def _receiver(ref: NodeRef | None, method: str) -> NodeRef:
    call = ref.method_call if ref else None
    if ref is None or call is None or call[1] != method or arguments_of(ref):
        raise Unfixable
    return call[0]


def _points_at_key(case: Case[Count], field: Field) -> bool:
    """Whether a foreign key refers to the primary key, as it does unless it names a field."""
    said = case.evidence.text(field.site) if field.site else "field="
    return "field=" not in said and not re.search(r"\(\s*[\w.\"']+\s*,\s*[\w.\"']+\s*[,)]", said)
