"""Filters and orders spelled as `author__name__in=...` and `"-created"`, by Django and Tortoise."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import NONE, TRUE, Const, Term, Text, Value, operand, string
from pagelint.flow.values.query import Annotation, Condition, Operand, Order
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
_CONNECTORS = ("_connector", "join_type")
AGGREGATES = {"Count": "count", "Sum": "sum", "Avg": "avg", "Min": "min", "Max": "max"}


def short(term: Term) -> str:
    return term.name.rpartition(".")[2]


def column(frame: Frame, key: str, parts: list[str]) -> str:
    """The dotted path, with each way to name a key brought to one."""
    model = frame.schema[key]
    first, rest = parts[0], parts[1:]
    if first == "pk":
        return (model.primary_key or ("id",))[0]
    relation = model.find_relation(first)
    if relation is not None and rest:
        inner = column(frame, relation.target, rest)
        target = frame.schema[relation.target].primary_key or ("id",)
        if relation.key and not relation.remote and inner == target[0]:
            return relation.key
        return f"{first}.{inner}"
    if relation is not None and relation.key and not relation.remote:
        return relation.key
    field = model.find_field(first)
    return ".".join([field.name if field else first, *rest])


def condition(frame: Frame, key: str, lookup: str, value: Value, site: Span | None) -> Condition:
    parts, op = lookup.split("__"), "="
    if len(parts) > 1 and parts[-1] in _OPERATORS:
        op = _OPERATORS[parts.pop()]
    name = column(frame, key, parts)
    if op == "=" and value == NONE:
        op, value = "null", TRUE
    other = isinstance(value, Term) and short(value) in ("F", "OuterRef") and string(value.get(0))
    compared = Operand(site=site, column=other) if other else operand(value, site)
    return Condition(op, name, compared, site=site)


def filters(frame: Frame, key: str, value: Value) -> tuple[Condition, ...]:
    """The conditions of a `Q`, or of a call's arguments as a term, all of which must hold."""
    if not isinstance(value, Term):
        return (Condition("other", operand=operand(value, None)),)
    if value.name == "|":
        sides = [_one(filters(frame, key, side), value.site) for side in value.args]
        parts = [p for side in sides for p in (side.parts if side.op == "or" else (side,))]
        return (Condition("or", parts=tuple(parts), site=value.site),)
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
    found = filters(frame, key, call.as_term("Q"))
    return (*found, Condition("other", site=call.site)) if call.open else found


def _one(conditions: tuple[Condition, ...], site: Span | None) -> Condition:
    return conditions[0] if len(conditions) == 1 else Condition("and", parts=conditions, site=site)


def negated(conditions: tuple[Condition, ...], site: Span | None) -> Condition:
    return Condition("not", parts=(_one(conditions, site),), site=site)


def order(frame: Frame, key: str, value: Value) -> Order:
    if (text := string(value)) is not None:
        name = text.lstrip("-+")
        known = name not in ("", "?")
        return Order(column(frame, key, name.split("__")) if known else "", text.startswith("-"))
    if isinstance(value, Term) and value.args:
        if value.name in (".desc", ".asc"):
            inner = order(frame, key, value.args[0])
            last, first = (value.get(None, f"nulls_{end}") == TRUE for end in ("last", "first"))
            nulls = "last" if last else "first" if first else ""
            return Order(inner.column, value.name == ".desc", nulls)  # type: ignore[arg-type]
        if short(value) == "F":
            return order(frame, key, value.args[0])
    return Order("", isinstance(value, Text) and value.parts[0] == "-")


def computed(call: Call) -> tuple[Annotation, ...]:
    """What `annotate(...)` adds. Each aggregate inside an expression counts by itself."""
    found: list[Annotation] = []
    named = [("", value) for value in call.args] + list(call.keywords)
    for index, (name, value) in enumerate(named):
        aggregates = _aggregates(value)
        for term in aggregates:
            target = term.get(0)
            if isinstance(target, Term) and short(target) == "F":
                target = target.get(0)
            path, function = string(target) or "", AGGREGATES[short(term)]
            distinct = term.get(None, "distinct") not in (None, Const(False))
            filtered = term.get(None, "filter") or term.get(None, "_filter")
            found.append(
                Annotation(
                    name or f"{path}__{function}",
                    function,
                    path.replace("__", "."),
                    distinct,
                    filtered is not None,
                    term.site,
                )
            )
        if name and not aggregates:
            site = call.site_of(index) if index < len(call.args) else call.site_of(None, name)
            found.append(Annotation(name, site=site))
    return tuple(found)


def _aggregates(value: Value) -> list[Term]:
    if not isinstance(value, Term) or short(value) == "Window":
        return []
    if short(value) in AGGREGATES:
        return [value]
    return [term for part in value.args for term in _aggregates(part)]
