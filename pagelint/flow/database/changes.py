"""Tells a bump from a recount, by the value that a column is given."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, TypeGuard

from pagelint.flow.events.writes import Change
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    AggregateResult,
    Choice,
    Column,
    Const,
    FieldValue,
    Term,
    Value,
    options,
    string,
)
from pagelint.flow.values.query import Query
from pagelint.project.schema import FOREIGN, Field, Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

# Calls that leave a number what it is, but for a floor or a stand-in for NULL.
_WRAPPERS = frozenset(
    ("coalesce", "greatest", "max", "int", "cast", "expressionwrapper", "ifnull", "col", "label")
)
_CONVERSIONS = ("int", "float", "Decimal")
_SUBQUERIES = frozenset(("subquery", "scalar_subquery", "as_scalar", "label"))


def is_numeric(field: Field) -> bool:
    return field.kind in ("integer", "number") and not field.target and not field.primary


def model_with(frame: Frame, field: str, hint: str) -> Model | None:
    """The model with a numeric field of that name: the one called `hint`, or the only one."""
    models = [one for one in frame.schema.with_field(field) if is_numeric(one.fields[field])]
    keys = {model.key for model in models}
    models = [model for model in models if keys.isdisjoint(model.bases)]
    word = hint.rpartition("_")[2].lower()
    named = [model for model in models if model in frame.schema.called(hint)]
    named = named or [model for model in models if word and model.name.lower().endswith(word)]
    return (named or models)[0] if len(named or models) == 1 else None


def node_at(frame: Frame, site: Span | None) -> facts.Node | None:
    if site is None or site.path != frame.scope.path:
        return None
    return frame.usage.nodes.get((site.start, site.end))


def defined(frame: Frame, node: facts.Node | None) -> facts.Node | None:
    """The expression that a local name stands for, if it is assigned only once."""

    def gather() -> dict[str, facts.Node | None]:
        found: dict[str, facts.Node | None] = {}
        for child, parent in usage.parents.items():
            if not isinstance(child, facts.Name):
                continue
            if isinstance(parent, facts.Assign) and child in parent.targets:
                found[child.id] = None if child.id in found else parent.value
            elif isinstance(parent, facts.AugAssign) and child is parent.target:
                found[child.id] = None
        return found

    if not isinstance(node, facts.Name):
        return node
    usage = frame.usage
    return frame.index.memo.get(("defined", usage), gather, {}).get(node.id) or node


def classify(frame: Frame, change: Change, value: Value) -> Change:
    """`change`, with all that the new value says about it."""
    for one in _unwrapped(value):
        if isinstance(one, Term) and one.name in ("+", "-") and len(one.args) == 2:
            if (found := _sum(frame, change, one)) is not None:
                return found
        elif (found := _recount(change, one)) is not None:
            return replace(found, of_siblings=_of_siblings(frame, found))
    return change


def of_any_column(value: Value) -> Literal["add", "recount"] | None:
    """What the value does to a column whose name is not known."""
    for one in _unwrapped(value):
        if _recount(Change("", "", "", "set"), one):
            return "recount"
        if isinstance(one, Term) and one.name in ("+", "-"):
            parts = [part for side in one.args for part in _unwrapped(side)]
            if any(isinstance(part, Term) and _short(part) == "f" for part in parts):
                return "add"
    return None


def _of_siblings(frame: Frame, change: Change) -> bool:
    query = change.counted
    if query is None or query.model != change.model or not change.row:
        return False
    paths = [path_of(node_at(frame, query.parent.site)).rpartition(".")[0]] if query.parent else []
    paths += [path_of(node_at(frame, c.operand.site)) for c in query.filters if c.operand]
    keys = [f.name for f in frame.schema[query.model].fields.values() if f.target == query.model]
    own = tuple(f"{change.row}.{key.removesuffix('_id')}" for key in keys)
    return any(path.startswith(own) for path in paths)


def _short(term: Term) -> str:
    return term.name.rpartition(".")[2].lower()


def _unwrapped(value: Value) -> Iterator[Value]:
    if isinstance(value, Choice):
        for one in options(value):
            yield from _unwrapped(one)
    elif isinstance(value, Term) and _short(value) in _WRAPPERS and value.args:
        for one in value.args:
            yield from _unwrapped(one)
    else:
        yield value


def _recount(change: Change, value: Value) -> Change | None:
    if isinstance(value, Term) and _short(value) in _SUBQUERIES:
        value = value.get(0, "query") or value
    if isinstance(value, AggregateResult):
        query, function = value.query, "count" if value.function == "len" else value.function
        function = function or next((a.function for a in query.annotations), "")
    elif isinstance(value, Query):
        query, function = value, next((a.function for a in value.annotations if a.function), "")
    else:
        return None
    if function not in ("count", "sum"):
        return None
    return replace(change, how="recount", counted=query.but(eager=()), function=function)


def _sum(frame: Frame, change: Change, term: Term) -> Change | None:
    for side in (0, 1) if term.name == "+" else (0,):
        other, site = term.args[1 - side], term.site_of(1 - side)
        parts = list(_unwrapped(term.args[side]))
        written = old_value(frame, node_at(frame, term.site_of(side)))[1]
        summing = replace(change, if_null=next(filter(is_integer, map(_literal, parts)), written))
        for one in parts:
            if _is_own_column(change, one):
                return bump(frame, replace(summing, atomic=True), term.name, other, site)
            if row := _own_row(frame, change, one, term.site_of(side)):
                return bump(frame, replace(summing, atomic=False, row=row), term.name, other, site)
    inner = classify(frame, change, term.args[0])
    if inner.how == "set":
        return None
    return replace(inner, exact=False, sign=0, step="other", amount=None)


def _literal(value: Value) -> object:
    """Also that of Django's `Value(0)`."""
    held = value.get(0) if isinstance(value, Term) and _short(value) == "value" else value
    return held.value if isinstance(held, Const) else None


def is_integer(value: object) -> TypeGuard[int]:
    return type(value) is int


def _is_own_column(change: Change, value: Value) -> bool:
    if isinstance(value, Term):
        return _short(value) == "f" and string(value.get(0)) == change.field
    dotted = getattr(value, "dotted", "")  # the column of a model that is out of sight
    name = value.name if isinstance(value, Column) else dotted.rpartition(".")[2]
    return name == change.field and (isinstance(value, Column) or change.model[:1] == FOREIGN)


def _own_row(frame: Frame, change: Change, value: Value, site: Span | None) -> str:
    """The access path of the changed row, if the value was read from it."""
    if not isinstance(value, FieldValue) or (value.model, value.field) != (
        change.model,
        change.field,
    ):
        return ""
    node = node_at(frame, site)
    row = change.row or _fetched_alike(frame, change, defined(frame, node))
    # `new.number = last.number + 1` reads another row.
    return row if row and reads_back(frame, node, replace(change, row=row)) else ""


def _fetched_alike(frame: Frame, change: Change, read: facts.Node | None) -> str:
    """The name in `name.field`, if that row was fetched by the key that the statement filters."""
    keys = frame.schema[change.model].primary_key
    picks = [c.operand for c in change.filters if c.op == "=" and c.column in keys and c.operand]
    key = path_of(node_at(frame, picks[0].site)) if picks else ""
    if not key or not isinstance(read, facts.Attribute) or not isinstance(read.value, facts.Name):
        return ""
    fetch = defined(frame, read.value)
    named = fetch is not None and any(path_of(node) == key for node in walk([fetch]))
    return read.value.id if named else ""


def reads_back(frame: Frame, node: facts.Node | None, change: Change) -> bool:
    """Whether the expression is the changed field's value in memory."""
    return path_of(old_value(frame, node)[0]) == f"{change.row}.{change.field}"


def old_value(frame: Frame, node: facts.Node | None) -> tuple[facts.Node | None, int | None]:
    """For `int(x or 0)`: `x`, and the number that stands in for None."""
    node, if_null = defined(frame, node), None
    if isinstance(node, facts.Call) and last_name(node) in _CONVERSIONS and len(node.args) == 1:
        node = node.args[0]
    if isinstance(node, facts.Boolean) and node.op == "or":
        given = getattr(node.operands[-1], "value", None)
        node, if_null = node.operands[0], given if is_integer(given) else None
    return node, if_null


def bump(frame: Frame, change: Change, op: str, amount: Value, site: Span | None) -> Change:
    """The change that adds `amount` to the column, or with the operator "-" takes it away."""
    sign = 1 if op == "+" else -1
    values = [one.value if isinstance(one, Const) else None for one in options(amount)]
    numbers = [value for value in values if isinstance(value, int | float)]
    node = defined(frame, node_at(frame, site))
    change = replace(change, how="add", amount=site)
    if len(numbers) == len(values):
        signs = {sign if number > 0 else -sign for number in numbers if number}
        one = all(abs(number) <= 1 for number in numbers)
        sign = signs.pop() if len(signs) == 1 else 0
        return replace(change, sign=sign, step="one" if one else "other")
    if isinstance(node, facts.Call) and last_name(node) == "len":
        sized = frame.as_passed(path_of(node.args[0])) if node.args else ""
        return replace(change, sign=sign, step="len", sized=sized)
    if isinstance(amount, FieldValue):
        change.amount_field = amount.model, amount.field
    # A bare "delta" may be negative; a field or a count is not.
    either = (
        isinstance(node, facts.Name)
        and op == "+"
        and not isinstance(amount, AggregateResult | FieldValue)
    )
    return replace(change, sign=0 if either else sign)
