"""Writes a per-row query as a subquery that is correlated with the rows."""

from __future__ import annotations

import re
from textwrap import indent
from typing import Any

from pagelint.fixes.counts import numbers
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.grouping import is_indexed
from pagelint.fixes.counts.moving import Move, arguments_of
from pagelint.fixes.counts.readers import Path, row_path
from pagelint.fixes.dialects.sqlalchemy.names import scalar_subquery, word
from pagelint.fixes.draft import require
from pagelint.flow.values.query import ROW
from pagelint.project.schema import Field, Model, Relation
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

_NARROWING = ("filter", "where", "filter_by")
_IDLE = ("order_by", "options", "select", "query", "select_from", "with_entities")


def _word(words: Move, name: str) -> str:
    return word(words.draft, words.place, name)


def call(function: str, lines: list[str]) -> str:
    return "{}(\n{}\n)".format(function, indent("\n".join(lines), "    "))


def counted(words: Move, outer: str, criteria: list[str]) -> list[str]:
    what = f"{_word(words, 'func')}.count()"
    clauses = [
        f".select_from({words.model(words.case.query.model)})",
        *(f".where({criterion})" for criterion in criteria),
        f".correlate({words.model(outer)})",
    ]
    return scalar_subquery(words.draft, words.place, what, clauses)


def _key(model: Model) -> str:
    return (model.primary_key or ("id",))[0]


def _relation(case: Case[Any]) -> Relation | None:
    parent = case.query.parent
    return case.evidence.schema[parent.model].relations.get(parent.relation) if parent else None


def _criteria(words: Move, outer: str, calls: list[NodeRef]) -> list[str]:
    schema = words.evidence.schema
    child, parent = schema[words.case.query.model], schema[outer]

    def column(path: Path) -> str:
        field = parent.fields.get(path[0]) if len(path) == 1 else None
        require(field and not field.null)
        return f"{words.model(outer)}.{path[-1] if path else _key(parent)}"

    found = []
    for given in (one for ref in calls for one in arguments_of(ref)):
        node = given.node
        if key := _key_to_row(words, outer, given):
            found.append(f"{words.model(child.key)}.{key} == {column((_key(parent),))}")
            continue
        if not isinstance(node, facts.Keyword) or node.name is None:
            require(not isinstance(node, facts.Keyword))
            found.append(words.say(given, column))
            continue
        text = words.say(given.child(node.value), column)
        is_simple = re.fullmatch(r"[\w.]+|'[^']*'|\"[^\"]*\"", text)
        test = f" == {text}" if is_simple else f" == ({text})"
        test = f".is_({text})" if text in ("None", "True", "False") else test
        found.append(f"{words.model(child.key)}.{node.name}{test}")
    return found


def _key_to_row(words: Move, outer: str, given: NodeRef) -> str:
    """For `Child.parent == row` and `parent=row`: the foreign key that they compare."""
    node, child = given.node, words.evidence.schema[words.case.query.model]
    if isinstance(node, facts.Keyword):
        name, value = node.name or "", node.value
    elif isinstance(node, facts.Compare) and node.ops == ("==",):
        name, value = path_of(node.operands[0]).removeprefix(f"{child.name}."), node.operands[1]
    else:
        return ""
    relation = child.relations.get(name)
    if not (relation and relation.key and relation.target == outer and type(value) is facts.Name):
        return ""
    require(words.reader.bound.get(value.id) == () and not relation.conditional)
    _check_points_at_key(words, outer, child.fields.get(relation.key))
    return relation.key


def _check_points_at_key(words: Move, outer: str, field: Field | None) -> None:
    """A foreign key may point at another column than the primary key."""
    model = words.evidence.schema[outer]
    said = words.evidence.text(field.site) if field and field.site else ""
    require(len(model.primary_key) == 1 and re.search(rf"\.{_key(model)}\b", said))


def moved(words: Move, outer: str) -> list[str]:
    """From the count's own words. Raises `Unfixable` if any is in doubt."""
    case, reader, schema = words.case, words.reader, words.evidence.schema
    query, relation, child = case.query, _relation(case), schema[case.query.model]
    require(reader.count and not query.distinct and not query.custom and child.key != outer)
    assert reader.count is not None
    # With a table in common, the subquery could not tell its own rows from the outer one.
    shared = {child.key, *child.bases} & {outer, *schema[outer].bases}
    require(not any(schema[key].table and not schema[key].abstract for key in shared))
    require(not any("aliased(" in ref.source for ref in (reader.count, words.place)))
    said = "".join(ref.text for ref in (reader.count, *numbers.builders(reader.count)))
    for aggregate in query.annotations:
        require(aggregate.path in ("", f"{child.key}:{_key(child)}") and not aggregate.filtered)
        require(aggregate.path or re.search(r"count\((\W{3})?\)", said))
    start = next((s for s in variables.below(reader.count) if s.site == case.action.subject), None)
    start = start and numbers.written_out(start)
    calls: list[NodeRef] = []
    while start and (method := start.method_call) and method[1] != "query":
        require(method[1] in (*_NARROWING, *_IDLE))
        calls[:0] = [start] if method[1] in _NARROWING else []
        if method[1] == "select":
            break
        start = numbers.written_out(method[0])
    if start is None:
        raise Unfixable
    sites = [condition.site for condition in query.filters if condition.site]
    require(all(any(ref.site.holds(site) for ref in calls) for site in sites))
    # The subquery would take the outer table's columns from the row, and not join it in.
    given = (one for ref in calls for part in arguments_of(ref) for one in variables.below(part))
    require(all(last_name(one.node) != schema[outer].name for one in given))
    criteria = _criteria(words, outer, calls)
    if relation is not None:
        require(row_path(start.node, reader.bound) == (relation.name,))
        require(query.parent and query.parent.model == outer and not relation.conditional)
        keys = [relation.key]
        criteria.insert(0, _belongs(words, outer, relation))
    else:
        require(start.site == query.origin and last_name(start.node) in ("select", "query"))
        keys = [
            c.column for c in query.filters if c.op == "=" and c.operand and c.operand.flags & ROW
        ]
    require(not any(":" in condition.column for condition in query.filters))
    keys += [_key_to_row(words, outer, one) for ref in calls for one in arguments_of(ref)]
    require(any(key and is_indexed(child, key) for key in keys))
    return counted(words, outer, criteria)


def _belongs(words: Move, outer: str, relation: Relation) -> str:
    schema = words.evidence.schema
    key, field = _key(schema[outer]), schema[relation.target].fields.get(relation.key or "")
    _check_points_at_key(words, outer, field)
    assert field is not None
    return f"{words.model(relation.target)}.{field.name} == {words.model(outer)}.{key}"
