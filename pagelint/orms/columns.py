"""Filters and orders written with a model's attributes, by SQLAlchemy and Peewee."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.database import operands
from pagelint.flow.values.conditions import MAYBE
from pagelint.flow.values.domain import (
    FALSE,
    NONE,
    TRUE,
    Column,
    Items,
    Term,
    Value,
    flags_of,
    operand,
    string,
)
from pagelint.flow.values.query import REQUEST, Condition, Operand, Order
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import External
from pagelint.source.places import Span
from pagelint.syntax.usage import MIRRORED

_OPERATORS = {"==": "=", ".is_": "=", ".in_": "in", ".is_not": "!=", ".isnot": "!="}
_OPERATORS |= {"<<": "in", ">>": "=", "%": "like", "**": "like"}
_OPERATORS |= {op: op for op in ("!=", "<", "<=", ">", ">=")}
_OPERATORS |= dict.fromkeys(
    (".like", ".ilike", ".contains", ".icontains", ".startswith", ".endswith", ".match"), "like"
)
_WRAPPERS = ("col", "label", "alias")


def short(term: Term) -> str:
    return term.name.rpartition(".")[2]


def as_column(value: Value | None) -> Column | None:
    if isinstance(value, Term) and short(value) in _WRAPPERS and value.args:
        return as_column(value.args[0])
    if isinstance(value, External):
        *_, owner, name = ("", *value.dotted.split("."))
        return Column(FOREIGN + owner, name) if owner[:1].isupper() and name.islower() else None
    return value if isinstance(value, Column) else None


def name_of(key: str, value: Value | None) -> str:
    """How a filter on the model `key` names the column or the row value; "" if it is neither."""
    if isinstance(value, Term) and short(value).lower().rstrip("_") == "tuple":
        return ",".join(name_of(key, part) for part in value.args)
    column = as_column(value)
    if column is None:
        return ""
    return column.name if column.model == key else f"{column.model}:{column.name}"


def filters(key: str, value: Value, site: Span | None) -> tuple[Condition, ...]:
    """The conditions in an expression, all of which must hold."""
    if (name := name_of(key, value)) and "," not in name:
        return (Condition("=", name, operand(TRUE, None), site=site),)
    if not isinstance(value, Term) or not value.args:
        return (Condition("other", operand=operand(value, site), site=site),)
    if value.name == MAYBE:
        return (Condition("maybe", parts=filters(key, value.args[0], value.site), site=value.site),)
    kind = {"&": "and", "|": "or", "~": "not"}.get(value.name) or short(value).rstrip("_")
    if kind not in ("and", "or", "not"):
        return (_comparison(key, value),)
    sides = [filters(key, part, value.site_of(n)) for n, part in enumerate(value.args)]
    if kind == "and":
        return tuple(condition for side in sides for condition in side)
    parts = [s[0] if len(s) == 1 else Condition("and", parts=s, site=value.site) for s in sides]
    if kind == "or":
        parts = [p for one in parts for p in (one.parts if one.op in ("or", "maybe") else (one,))]
    elif parts[0].op == "=" and parts[0].operand == operand(TRUE, None):
        return (replace(parts[0], operand=operand(FALSE, None)),)
    return (Condition(kind, parts=tuple(parts), site=value.site),)


def _comparison(key: str, term: Term) -> Condition:
    left, right, right_site = term.args[0], term.get(1) or NONE, term.site_of(1)
    op = term.name
    if op in MIRRORED and not name_of(key, left) and name_of(key, right):
        left, right, right_site, op = right, left, term.site_of(0), MIRRORED[op]
    if isinstance(left, Items) and left.items:
        # Python compares bare tuples itself, so the database never sees a row value.
        name = ",".join(name_of(key, item) for item in left.items)
        return Condition("other", name, operand(right, right_site), site=term.site)
    op = _OPERATORS.get(op, "other")
    if term.name == ".is_null":
        op, right = "null", term.get(1, "is_null") or TRUE
    elif right == NONE and op in ("=", "!="):
        op, right = "null", TRUE if op == "=" else FALSE
    other = name_of(key, right) if as_column(right) else ""
    compared = (
        Operand(site=right_site, column=other) if other else operands.compared(right, right_site)
    )
    return Condition(op, name_of(key, left), compared, site=term.site)


def inside(value: Value) -> list[Value]:
    """The value and all that its expression is made of."""
    parts = value.args if isinstance(value, Term) else value.items if type(value) is Items else ()
    return [value, *(inner for part in parts for inner in inside(part))]


def order(key: str, value: Value) -> Order:
    if isinstance(value, Term) and not as_column(value):
        kind, inner = short(value).replace("_", "").lower(), order(key, value.get(0) or NONE)
        if kind in ("desc", "asc", "-", "+"):
            inner = replace(inner, descending=kind in ("desc", "-"))
            kind = "nulls" + (string(value.get(None, "nulls")) or "").lower()
            if kind == "nulls":
                return inner
        if kind in ("nullsfirst", "nullslast"):
            return replace(inner, nulls="first" if kind == "nullsfirst" else "last")
        inputs = tuple(name_of(key, part) for part in inside(value) if isinstance(part, Column))
        function = "random" if kind == "rand" else short(value).lower()
        return Order("", function=function, inputs=inputs, by_client=inner.by_client)
    text = string(value) or ""
    name = text if text.isidentifier() else name_of(key, value)
    return Order(name, by_client=not name and bool(flags_of(value) & REQUEST))
