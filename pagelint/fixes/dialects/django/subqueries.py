"""Writes a per-row query as a subquery that is correlated with the rows."""

from __future__ import annotations

import re
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from pagelint.fixes.counts import numbers
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.moving import Move, Sketch, arguments_of
from pagelint.fixes.counts.readers import Path, row_path
from pagelint.fixes.draft import require
from pagelint.fixes.steps import conditions_in
from pagelint.flow.values.query import ROW, Condition
from pagelint.orms.django import managers
from pagelint.project.schema import Relation, Schema
from pagelint.project.symbols import FunctionInfo, Variable
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.values import following

MODELS = "django.db.models"
_IDLE = ("all", "order_by", "select_related", "prefetch_related", "only", "defer", "distinct")
_COMPARISONS = ("exact", "gt", "gte", "lt", "lte")
_MOST_HELPERS = 5
# A method, its arguments, and the attributes of the row that their variables stand for.
Step = tuple[str, list[NodeRef], dict[str, Path]]
_ONE_WAY = re.compile(r"symmetrical\s*=\s*False")


@dataclass
class Rows:
    """The rows that belong to the outer row."""

    # A manager, and then each ".method(...)".
    lines: list[str]
    # The lookup that has one value for all of them.
    key: str


def default_manager(words: Sketch, key: str) -> str:
    """The manager that relations use."""
    index, model = words.evidence.index, words.evidence.schema[key]
    cls = index.find_class(key)
    declared = list(managers.of_model(index, cls)) if cls else []
    is_named = cls and "default_manager_name" in index.sources.text(cls.path).text
    is_plain = not is_named and (declared[:1] == ["objects"] or (not declared and model.complete))
    return f"{words.model(key)}.{'objects' if is_plain or not cls else '_default_manager'}"


def has_plain_managers(case: Case[Any], key: str) -> bool:
    """Whether no code of the project or of a library runs when a query for the model is begun."""
    index, model = case.evidence.index, case.evidence.schema[key]
    cls = index.find_class(key)
    declared = managers.of_model(index, cls).values() if cls else ()
    return "get_queryset" not in model.query_methods and not any(m.foreign for m in declared)


def way_back(case: Case[Any], relation: Relation | None) -> str:
    """The lookup by which the related rows name the row that they belong to."""
    if relation is None or relation.generic or relation.back is None:
        return ""
    back = case.evidence.schema[relation.target].relations.get(relation.back)
    return (back.query_name or back.name) if back else ""


def relation_of(case: Case[Any]) -> Relation | None:
    parent = case.query.parent
    return case.evidence.schema[parent.model].relations.get(parent.relation) if parent else None


def row_key(case: Case[Any]) -> Condition | None:
    """The condition that sets a column equal to something of the row."""
    found = (c for c in case.query.filters if c.op == "=" and c.operand and c.operand.flags & ROW)
    return next(found, None)


def counted(words: Sketch, rows: Rows, distinct: bool) -> str:
    what = f"{words.string('pk')}, distinct=True" if distinct else words.string("*")
    inner = aggregated(words, rows, f"{words.library('Count', MODELS)}({what})")
    return call(words.library("Coalesce", f"{MODELS}.functions"), f"{inner},\n0,")


def aggregated(words: Sketch, rows: Rows, aggregate: str) -> str:
    grouped = [".order_by()", f".values({words.string(rows.key)})", f".annotate(n={aggregate})"]
    lines = [*rows.lines, *grouped, f".values({words.string('n')})"]
    return call(words.library("Subquery", MODELS), chain(lines))


def call(function: str, arguments: str) -> str:
    return f"{function}(\n{indent(arguments, '    ')}\n)"


def chain(lines: list[str]) -> str:
    return lines[0] + "\n".join(lines[1:])


def _outer(words: Sketch, path: Path) -> str:
    name = "__".join(path) if path not in ((), ("id",)) else "pk"
    return f"{words.library('OuterRef', MODELS)}({words.string(name)})"


def moved(words: Move, model: str) -> Rows:
    """From the count's own words, for rows of `model`. Raises `Unfixable` if any is in doubt."""
    case, reader, schema = words.case, words.reader, words.evidence.schema
    query, relation = case.query, relation_of(case)
    require(not query.inner and not any(one.function for one in query.annotations))
    require(query.distinct != "on" and query.shape == "rows")
    start, path, calls = _taken_apart(words, model)
    if relation is not None:
        require(path[-1:] == (relation.name,))
        steps, key = path[:-1], way_back(case, relation)
        require(key)
        back = schema[relation.target].relations[str(relation.back)]
        require(_end_of(case, model, steps) == back.target)
        # The way back of a symmetrical relation is hidden, whatever it is called.
        for end in (relation, back):
            said = words.evidence.text(end.site) if end.site and not end.key else ""
            require(not re.search(r"['\"]self['\"]|symmetrical", said) or _ONE_WAY.search(said))
        require(not reader.forgives or not _may_be_null(case, model, steps))
        lines = [default_manager(words, query.model), f".filter({key}={_outer(words, steps)})"]
    elif start and start.site == query.origin and (condition := row_key(case)):
        key = condition.column.replace(".", "__")
        lines = [words.say(start, lambda path: _checked_outer(words, model, path))]
    else:
        raise Unfixable
    _check_key(case, key.replace("__", "."))
    require(calls and calls.pop()[0] in ("count", "acount"))
    for name, arguments, bound in calls:
        if name not in _IDLE:
            is_own = name in schema[query.model].query_methods
            require(name in ("filter", "exclude") or (is_own and not words.is_early))
            if is_own:
                _check_narrows(case, name, is_on_manager=len(lines) == 1 and relation is None)
            words.bound = bound
            given = [
                words.say(one, lambda path: _checked_outer(words, model, path)) for one in arguments
            ]
            require(not is_own or not any("OuterRef(" in text for text in given))
            # Other lookups take a list, a pattern or a part of their value, which a column is not.
            lookups = re.findall(r"__(\w+)=(?:\w+\.)?OuterRef\(", "".join(given))
            names = (lookup.rpartition("__")[2] for lookup in lookups)
            require(all(n in _COMPARISONS or _is_a_field(schema, n) for n in names))
            lines.append(f".{name}({', '.join(given)})")
    return Rows(lines, key)


def _check_narrows(case: Case[Any], name: str, is_on_manager: bool) -> None:
    """The project's own method must only add to the query, and the same each time."""
    index, model = case.evidence.index, case.evidence.schema[case.query.model]
    classes = list(filter(None, map(index.find_class, model.query_classes)))
    pending = [name]
    for name in pending:
        owners = [cls for cls in classes if name in cls.names]
        on_query = (base.endswith("QuerySet") for c in owners for base in index.library_bases(c))
        require(is_on_manager or any(on_query))
        for cls in owners:
            method = cls.names[name]
            if not isinstance(method, FunctionInfo):
                raise Unfixable
            inside = list(variables.below(nodes.find(index, method.site)))
            for ref in (one for one in inside if one.functions):
                require(not variables.binder(ref) or type(ref.node) is facts.Name)
                if isinstance(index.resolve(cls.module, ref.node), Variable | FunctionInfo):
                    require(index.constant(cls.module, ref.node) is not None)
                if ref.text == "self":
                    steps = {getattr(link.node, "name", "") for link in following(ref)} - {""}
                    own = steps.intersection(model.query_methods) - {"get_queryset"}
                    require(steps - own <= {"filter", "exclude", "get_queryset", "model", *_IDLE})
                    pending += own.difference(pending)


def _is_a_field(schema: Schema, name: str) -> bool:
    known = name in schema.field_names or schema.with_relation(name.removesuffix("_id"))
    return name == "pk" or bool(known)


def _taken_apart(words: Move, model: str) -> tuple[NodeRef | None, Path, list[Step]]:
    """Where the count's query begins, the row's attributes that lead there, and the calls on it.

    A property or method of the row that only returns a query is written out.
    """
    reader, schema = words.reader, words.evidence.schema
    start, bound = reader.count and numbers.unawaited(reader.count), reader.bound
    path, calls = reader.path, list[Step]()
    for _ in range(_MOST_HELPERS):
        while start and (method := start.method_call) and not _is_helper(words, start, bound):
            calls.insert(0, (method[1], arguments_of(start), bound))
            start = numbers.written_out(method[0])
        if start is not None:
            path = row_path(getattr(start.node, "func", start.node), bound) or ()
        owner, at = schema[model], 0
        while at < len(path) and (field := owner.fields.get(path[at])) and field.target:
            owner, at = schema[field.target], at + 1
        calls[:0] = [(name, [], bound) for name in path[at + 1 :]]
        path = path[: at + 1]
        if at >= len(path) or path[at] not in owner.members:
            words.bound = bound
            return start, path, calls
        start, name = _returned_query(words, owner.key, path[at])
        bound = {name: path[:at]}
    raise Unfixable


def _is_helper(words: Move, call: NodeRef, bound: dict[str, Path]) -> bool:
    """Whether it calls a method of the row itself."""
    assert isinstance(call.node, facts.Call)
    return len(row_path(call.node.func, bound) or ()) == 1 and not arguments_of(call)


def _returned_query(words: Move, model: str, name: str) -> tuple[NodeRef, str]:
    """All that a model's property or method returns, and what it calls the row."""
    index = words.evidence.index
    cls = index.find_class(model)
    member = index.member(cls, name) if cls else None
    if not isinstance(member, FunctionInfo) or len(member.node.parameters) != 1:
        raise Unfixable
    *others, last = member.node.body.get()
    require(not others and member.decorators <= {"property"})
    if not isinstance(last, facts.Exit) or last.value is None:
        raise Unfixable
    return nodes.find(index, member.scope.site(last.value)), member.node.parameters[0].name


def _end_of(case: Case[Any], model: str, steps: Path) -> str:
    """The model that foreign keys lead to."""
    for name in steps:
        field = case.evidence.schema[model].fields.get(name)
        if field is None or field.target is None:
            raise Unfixable
        model = field.target
    return model


def _may_be_null(case: Case[Any], model: str, steps: Path) -> bool:
    owners = (case.evidence.schema[_end_of(case, model, steps[:at])] for at in range(len(steps)))
    return any(owner.fields[name].null for owner, name in zip(owners, steps, strict=True))


def _checked_outer(words: Move, model: str, path: Path) -> str:
    # A row with a key of its own goes by another in its parent's table.
    schema = words.evidence.schema
    keys = [schema[model].fields[name] for name in schema[model].primary_key]
    is_child = any(key in schema.models and not schema[key].abstract for key in schema[model].bases)
    require(not is_child or all(key.target or key.name == "id" for key in keys))
    if path and path[-1] != "pk":
        field = words.evidence.schema[_end_of(words.case, model, path[:-1])].find_field(path[-1])
        # A filter on None asks for nulls, which no comparison of columns does.
        require(field and not field.null)
    return _outer(words, path)


def _check_key(case: Case[Any], column: str) -> None:
    """The subquery runs for each row, so an index must serve it; and it must have one group."""
    schema, query = case.evidence.schema, case.query
    model, first = schema[query.model], column.partition(".")[0]
    passed, field = schema.follow(query.model, column), model.fields.get(first)
    if field is not None:
        leads = any(index.fields[:1] == (first,) and not index.partial for index in model.indexes)
        require(field.indexed or leads)
        require(field.site is None or "to_field" not in case.evidence.text(field.site))
    require(field or passed)
    if any(relation.many for relation in passed):
        along = [c for c in conditions_in(query.filters) if c.column.partition(".")[0] == first]
        require(len(along) <= (query.parent is None))
        # The first filter on a many-to-many relation shares its link table, by whatever name.
        paths = (schema.follow(query.model, c.column) for c in conditions_in(query.filters))
        require(not query.parent or not any(step.many for path in paths for step in path))
