"""A seek in no ORM's terms: the query's own order, made unique, and its keys in a cursor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.fixes.draft import require
from pagelint.fixes.safety import AllowList
from pagelint.flow.database import keys
from pagelint.flow.values.query import Order, Query
from pagelint.judge.paging import orders
from pagelint.project.schema import Field, Model, Schema, snake_case
from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_SEEKABLE = AllowList(
    unsafe="filter order eager annotate join distinct group limit combine unseen related_order",
    touches="order_by filter where limit __getitem__",
)
_TYPES = {"integer": "int", "text": "str", "boolean": "bool"}
# Words in the name of a column's type, and the class of its values.
_NAMED_TYPES = {
    "uuid": "uuid.UUID",
    "decimal": "decimal.Decimal",
    "numeric": "decimal.Decimal",
    "datetime": "datetime.datetime",
    "timestampfield": "",
    "timestamp": "datetime.datetime",
    "date": "datetime.date",
    "double": "float",
    "floatfield": "float",
}


@dataclass(frozen=True, slots=True)
class Key:
    """A sort key: its name in filters, in the table and on a row."""

    name: str
    column: str
    attribute: str
    descending: bool = False
    # The class of its values, as "int" or "uuid.UUID"; "" if that is not known.
    type: str = ""

    @property
    def last(self) -> str:
        """The variable for its value in the last row of the page before."""
        return f"last_{self.attribute}"

    @property
    def past(self) -> str:
        return "<" if self.descending else ">"


@dataclass(frozen=True, slots=True)
class Plan:
    model: Model
    query: Query
    keys: tuple[Key, ...]

    @property
    def one_way(self) -> bool:
        """Whether a comparison of row values can express the order."""
        return len({key.descending for key in self.keys}) == 1

    @property
    def noun(self) -> str:
        """For the names of helpers."""
        return snake_case(re.sub(r"\W", "_", self.model.name)) or "row"

    @property
    def order(self) -> tuple[Order, ...]:
        return tuple(Order(key.name, key.descending) for key in self.keys)


def plan_for(evidence: Evidence, queries: Sequence[Query]) -> Plan:
    """The one seek that suits all the queries. Raises `Unfixable` if there is none."""
    require(_SEEKABLE.assess(evidence, [q.but(raw=False) for q in queries]).level != "shown")
    plans = [_plan(evidence, query) for query in queries]
    require(len({(plan.model.key, plan.keys) for plan in plans}) == 1)
    return plans[0]


def _plan(evidence: Evidence, query: Query) -> Plan:
    schema, model = evidence.schema, evidence.schema[query.model]
    require(query.shape == "rows" or (query.raw and query.shape == "columns"))
    require(not (query.group or query.combined or query.inner or query.distinct == "on"))
    # A further filter changes what a window function sees.
    computed = (evidence.text(one.site) for one in query.annotations if one.site)
    require(not any("Window(" in text or ".over(" in text for text in computed))
    order = keys.order_in_force(schema, query)
    require(not any(key.nulls and key.column not in model.fields for key in order))
    unique = (
        n for n in range(1, len(order) + 1) if orders.has_ties(schema, query, order[:n]) is False
    )
    end = next(unique, None)
    order = order[:end] if end else order + orders.made_unique(schema, query, order)
    require(order)
    return Plan(model, query, tuple(_key(schema, model, key) for key in order))


def _key(schema: Schema, model: Model, key: Order) -> Key:
    """A comparison never holds for NULL, and a cursor takes only the row's own columns."""
    field = model.fields.get(key.column)
    if field is None:
        if key.column == "id" and model.orm in ("django", ""):
            return Key("id", "id", "id", key.descending, "str" if not model.fields else "int")
        raise Unfixable
    require(field.primary or not field.null)
    by_column = field.target and not field.name.endswith("_id") and model.orm != "sqlalchemy"
    attribute = f"{field.name}_id" if by_column else field.name
    require(attribute.isidentifier())
    kind = _type_of(schema, model, field)
    return Key(field.name, field.column or field.name, attribute, key.descending, kind)


def _type_of(schema: Schema, model: Model, field: Field) -> str:
    if field.target and field.kind == "other":
        target = schema[field.target]
        primary = [target.fields[name] for name in target.primary_key]
        if len(primary) == 1 and primary[0] is not field and not primary[0].target:
            return _type_of(schema, target, primary[0])
    # Django's choices are plain values; elsewhere they are members of a class.
    if field.enumerated and model.orm != "django":
        return ""
    named = next((kind for word, kind in _NAMED_TYPES.items() if word in field.type_name), "")
    if named == "uuid.UUID" and field.options.get("as_uuid") is False:
        return "str"
    return named or _TYPES.get(field.kind, "")


def nested(
    keys: tuple[Key, ...], compare: Callable[[Key, str], str], both: str, either: str
) -> str:
    """`a >= x and (a > x or ...)`: the bound on `a` alone is what lets an index serve it."""
    first, rest = keys[0], keys[1:]
    if not rest:
        return compare(first, first.past)
    inner = nested(rest, compare, both, either)
    alternatives = f"{compare(first, first.past)} {either} {f'({inner})' if rest[1:] else inner}"
    return f"{compare(first, first.past + '=')} {both} ({alternatives})"


def narrowed(start: str, method: str, test: str) -> str:
    """`start.method(test)`, on three lines if one would be too long."""
    line = f"{start}.{method}({test})"
    margin = start[: len(start) - len(start.lstrip())]
    return line if len(line) <= 88 else f"{start}.{method}(\n{margin}    {test}\n{margin})"
