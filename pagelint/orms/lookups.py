"""Filters and orders written as `author__name__in=...` and `"-created"`, by Django and Tortoise."""

from __future__ import annotations

from functools import partial

from pagelint.flow.database import joins, keys, operands
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.conditions import MAYBE
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    Const,
    Mapping,
    Term,
    Text,
    Value,
    flags_of,
    operand,
    options,
    string,
)
from pagelint.flow.values.query import REQUEST, Annotation, Condition, Join, Operand, Order, Query
from pagelint.project.schema import Relation, Schema, snake_case
from pagelint.source.places import Span

_OPERATORS = {"exact": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<=", "in": "in"}
_OPERATORS |= {"isnull": "null", "not": "!="}
_OPERATORS |= dict.fromkeys(
    [
        "iexact",
        "contains",
        "icontains",
        "startswith",
        "istartswith",
        "endswith",
        "iendswith",
        "regex",
        "iregex",
        "search",
    ],
    "like",
)
_OPERATORS |= dict.fromkeys(
    [
        "range",
        "year",
        "month",
        "day",
        "date",
        "hour",
        "week",
        "overlap",
        "has_key",
        "not_in",
        "not_isnull",
    ],
    "other",
)
_MADE_BY = {"order_by": "order_by", "values": "values", "values_list": "values"}
_CONNECTORS = ("_connector", "join_type")
_AGGREGATES = ("Count", "Sum", "Avg", "Min", "Max", "StdDev", "Variance", "AnyValue", "Corr")
_AGGREGATES_OF_LISTS = ("ArrayAgg", "StringAgg", "JSONBAgg", "GroupConcat")
_AGGREGATES_OF_BITS = ("BoolAnd", "BoolOr", "BitAnd", "BitOr", "BitXor")
AGGREGATES = {
    name: snake_case(name) for name in (*_AGGREGATES, *_AGGREGATES_OF_LISTS, *_AGGREGATES_OF_BITS)
}
# Their arguments are no columns of the query's own.
_SEALED = ("Value", "Subquery", "Exists", "OuterRef", "RawSQL", "Window")


def short(term: Term) -> str:
    return term.name.rpartition(".")[2]


def column(frame: Frame, key: str, parts: list[str]) -> str:
    find = partial(keys.lookup_column, frame.schema, key, parts)
    return frame.index.memo.get(("column", key, *parts), find, "")


def condition(frame: Frame, key: str, lookup: str, value: Value, site: Span | None) -> Condition:
    parts, op = lookup.split("__"), "="
    if len(parts) > 1 and parts[-1] in _OPERATORS:
        op = _OPERATORS[parts.pop()]
    name = column(frame, key, parts)
    if op == "=" and value == NONE:
        op, value = "null", TRUE
    other = isinstance(value, Term) and short(value) in ("F", "OuterRef") and string(value.get(0))
    compared = Operand(site=site, column=other) if other else operands.compared(value, site)
    return Condition(op, name, compared, site=site)


def filters(frame: Frame, key: str, value: Value) -> tuple[Condition, ...]:
    """The conditions of a `Q`, or of a call's arguments as a term, all of which must hold."""
    if not isinstance(value, Term):
        return (Condition("other", operand=operand(value, None)),)
    if value.name == "|":
        sides = [_one(filters(frame, key, side), value.site) for side in value.args]
        parts = [p for side in sides for p in (side.parts if side.op == "or" else (side,))]
        return (Condition("or", parts=tuple(parts), site=value.site),)
    if value.name == MAYBE:
        return (Condition("maybe", parts=filters(frame, key, value.args[0]), site=value.site),)
    if value.name == "~":
        return (negated(filters(frame, key, value.args[0]), value.site),)
    if value.name != "&" and short(value) != "Q":
        return (Condition("other", operand=operand(value, value.site), site=value.site),)
    found = [condition for part in value.args for condition in filters(frame, key, part)]
    for index, (lookup, compared) in enumerate(value.keywords, len(value.args)):
        if lookup not in _CONNECTORS:
            found.append(condition(frame, key, lookup, compared, value.site_of(index)))
    if any(name in _CONNECTORS and how != Const("AND") for name, how in value.keywords):
        return (Condition("or", parts=tuple(found), site=value.site),)
    return tuple(found)


def call_filters(frame: Frame, key: str, call: Call) -> tuple[Condition, ...]:
    found = operands.named(frame, filters(frame, key, call.as_term("Q")))
    return (*found, Condition("other", site=call.site)) if call.open else found


def _one(conditions: tuple[Condition, ...], site: Span | None) -> Condition:
    return conditions[0] if len(conditions) == 1 else Condition("and", parts=conditions, site=site)


def negated(conditions: tuple[Condition, ...], site: Span | None) -> Condition:
    return Condition("not", parts=(_one(conditions, site),), site=site)


def order(frame: Frame, key: str, value: Value) -> tuple[Order, ...]:
    if (text := string(value)) is not None:
        return keys.sort_keys(frame.schema, frame.schema[key], text)
    if not isinstance(value, Term):
        descending = isinstance(value, Text) and value.parts[0] == "-"
        return (Order("", descending, by_client=bool(flags_of(value) & REQUEST)),)
    if value.name in (".desc", ".asc"):
        last, first = (value.get(None, f"nulls_{end}") == TRUE for end in ("last", "first"))
        inner = replace(order(frame, key, value.args[0])[0], descending=value.name == ".desc")
        return (replace(inner, nulls="last" if last else "first" if first else ""),)
    if short(value) == "F" and (name := string(value.get(0))):
        return (Order(column(frame, key, name.split("__"))),)
    if short(value) == "F" and value.args:
        return order(frame, key, value.args[0])
    inputs = tuple(column(frame, key, path.split(".")) for path in _paths(value))
    return (Order("", function=short(value).lower(), inputs=inputs),)


def _paths(value: Value, named: bool = True) -> list[str]:
    """The dotted paths that an expression reads. A string is `named` if it stands for a column."""
    if not isinstance(value, Term):
        return [text.replace("__", ".")] if named and (text := string(value)) else []
    if short(value) in _SEALED:
        return []
    found = [path for part in value.args for path in _paths(part, "." in value.name)]
    for name, part in value.keywords:
        if short(value) in ("Q", "When") and name not in ("then", *_CONNECTORS):
            found.append(name.replace("__", "."))
        found += _paths(part, name in ("then", "expression"))
    return found


def annotated(query: Query, path: str) -> str:
    """The annotation that a lookup begins with. It hides a relation of the same name."""
    path = f"{path.replace('__', '.')}."
    for annotation in query.annotations:
        if annotation.name and path.startswith(f"{annotation.name.replace('__', '.')}."):
            return annotation.name
    return ""


def on_annotations(query: Query, condition: Condition) -> Condition:
    parts = tuple([on_annotations(query, part) for part in condition.parts])
    name = annotated(query, condition.column) or condition.column
    return Condition(condition.op, name, condition.operand, parts, condition.site)


def follow(frame: Frame, query: Query, path: str, call: Call, fresh: bool) -> tuple[Query, str]:
    """The query with the joins that a lookup needs, and the name of the table where it ends.

    A filter is `fresh`: it joins a to-many relation anew, unless the same call has. Anything else
    uses the latest join that there is.
    """
    schema, parts = frame.schema, path.split(".")
    table = key = query.model
    passed = [] if annotated(query, path) else schema.follow(key, path)
    while passed and not passed[-1].many and not passed[-1].remote:
        if len(passed) < len(parts) and any(relation.many for relation in passed):
            break
        passed.pop()  # the key is in the table before, or no row can be repeated
    for relation, part in zip(passed, parts, strict=False):
        name = part if table == query.model else f"{table}.{part}"
        same = [join for join in query.joined if join.name in (name, f"{name}#2", f"{name}#3")]
        if table == query.model and _is_link_of_manager(schema, query, relation):
            break
        if same and same[-1].made_by == "order_by" and call.name != "order_by":
            # An order is joined last, so it shares the join that this call makes.
            kept = (join for join in query.joined if not join.name.startswith(same[-1].name))
            query, same = query.but(joined=tuple(kept)), []
        if not same or (fresh and relation.many and same[-1].site != call.site and len(same) < 3):
            name += f"#{len(same) + 1}" if same else ""
            same = [joins.along(schema, table, key, relation, name, call.site)]
            same[0].outer = not fresh
            same[0].made_by = "filter" if fresh else _MADE_BY.get(call.name, "annotate")
            query = query.but(joined=(*query.joined, *same))
        table, key = same[-1].name, relation.target
    return query, table


def _is_link_of_manager(schema: Schema, query: Query, relation: Relation) -> bool:
    """The manager of a many-to-many relation has joined its link table, and pinned it."""
    own = query.parent and schema[query.parent.model].relations.get(query.parent.relation)
    return bool(own and own.through == relation.target)


def joined_by(frame: Frame, query: Query, found: tuple[Condition, ...], call: Call) -> Query:
    """The query with the joins of one call's filters. A negation is a subquery, and joins none."""
    pending = [(condition, True) for condition in found]
    for condition, certain in pending:
        if condition.op != "not":
            pending += [(part, certain and condition.op != "or") for part in condition.parts]
        if not condition.column or not frame.schema.follow(query.model, condition.column):
            continue
        query, table = follow(frame, query, condition.column, call, fresh=True)
        if certain and table != query.model and joins.holds_one(condition):
            rest = condition.column.split(".")[table.count(".") + 1 :]
            held = [
                _holding(frame, j, rest, condition) if j.name == table else j for j in query.joined
            ]
            query = query.but(joined=tuple(held))
    return query


def _holding(frame: Frame, join: Join, rest: list[str], condition: Condition) -> Join:
    model = frame.schema[join.model]
    field = model.fields.get(".".join(rest))
    # NULL in a required column is how a row without a match looks, and there is one such row.
    absent = condition.op == "null" and field is not None and not field.null
    names = (model.primary_key or ("id",)) if absent or not rest else (".".join(rest),)
    return replace(join, held=(*join.held, *names))


def computed(frame: Frame, query: Query, call: Call) -> tuple[Query, tuple[Annotation, ...]]:
    """What `annotate(...)` adds, and the query with the joins for it.

    Each aggregate inside an expression counts by itself.
    """
    found: list[Annotation] = []
    named = [("", value) for value in call.args] + list(call.keywords)
    # `annotate(**{f"{name}_count": Count(name) for name in names})`
    built = (held.rest.item for held, _ in call.rest if isinstance(held, Mapping) and held.rest)
    named += [("", one) for value in built for one in options(value)]
    for index, (name, value) in enumerate(named):
        aggregates = _aggregates(value)
        for term in aggregates:
            target = term.get(0, "expression") or NONE
            tables = []
            for path in _paths(target):
                query, table = follow(frame, query, path, call, fresh=False)
                tables += [table] if _is_stored(frame, query, path) else []
            if isinstance(target, Term) and short(target) == "F":
                target = target.get(0) or NONE
            path, function = string(target) or "", AGGREGATES[short(term)]
            filtered = term.get(None, "filter") or term.get(None, "_filter")
            found.append(
                Annotation(
                    name or f"{path}__{function}",
                    function,
                    path.replace("__", "."),
                    term.get(None, "distinct") not in (None, Const(False)),
                    filtered is not None,
                    term.site,
                    tuple(dict.fromkeys(tables)),
                    nested=term.site != getattr(_unwrapped(value), "site", None),
                )
            )
        for path in _paths(value):
            query = follow(frame, query, path, call, fresh=False)[0]
        if name and not aggregates:
            site = call.site_of(index) if index < len(call.args) else call.site_of(None, name)
            found.append(Annotation(name, site=site, window=_window(value), period=_period(value)))
    return query, tuple(found)


def _is_stored(frame: Frame, query: Query, path: str) -> bool:
    """Whether the path starts at a field or relation, and not at another annotation."""
    model, first = frame.schema[query.model], path.partition(".")[0]
    return first == "pk" or bool(model.find_field(first) or model.find_relation(first))


def _unwrapped(value: Value) -> Value:
    wraps = isinstance(value, Term) and short(value) in ("Coalesce", "Cast") and value.args
    return _unwrapped(value.args[0]) if wraps and isinstance(value, Term) else value


def _period(value: Value) -> str:
    """ "month" for `TruncMonth(...)`, `ExtractMonth(...)` and `Trunc(..., "month")`."""
    if not isinstance(value, Term) or not short(value).startswith(("Trunc", "Extract")):
        return ""
    own = short(value).removeprefix("Trunc").removeprefix("Extract").lower()
    return own or string(value.get(1, "kind") or value.get(1, "lookup_name")) or ""


def _window(value: Value) -> str:
    if (
        not isinstance(value, Term)
        or short(value) != "Window"
        or len(value.args + value.keywords) > 1
    ):
        return ""
    inner = value.get(0, "expression")
    return AGGREGATES.get(short(inner), "") if isinstance(inner, Term) else ""


def _aggregates(value: Value) -> list[Term]:
    if not isinstance(value, Term) or short(value) in _SEALED:
        return []
    if short(value) in AGGREGATES:
        targets = options(value.args[0]) if value.args else ()
        return [replace(value, args=(one, *value.args[1:])) for one in targets] or [value]
    parts = (*value.args, *(part for _, part in value.keywords))
    return [term for part in parts for term in _aggregates(part)]
