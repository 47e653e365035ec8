"""FastCRUD, whose objects build each statement from a model and keyword arguments."""

from __future__ import annotations

from pagelint.flow.events.pages import Creation
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls
from pagelint.flow.values.domain import NONE, UNKNOWN, Instance, Items, Value, lookup, string
from pagelint.flow.values.query import UNKNOWN_ORDER, UNSEEN_STEP, Condition, Order, Query
from pagelint.libraries.paging import common, described
from pagelint.libraries.paging.paginators import FASTCRUD
from pagelint.orms.common import model_key
from pagelint.project.symbols import External

LIBRARY = Library(packages=("fastcrud",))
_CLASS, _MODEL = "fastcrud.FastCRUD", "<model>"
_PARAMETERS = ("db", "offset", "limit", "schema_to_select", "sort_columns", "sort_orders")


@LIBRARY.function(_CLASS)
def _made(frame: Frame, call: Call) -> Value:
    return common.library_object(frame, _CLASS, **{_MODEL: call.get(0, "model") or UNKNOWN})


@LIBRARY.method("__getitem__")
def _generic(frame: Frame, owner: Value, call: Call) -> Value | None:
    """`FastCRUD[Post, ...]` is the class itself."""
    return owner if isinstance(owner, External) and owner.name == _CLASS else None


@LIBRARY.constructors.append
def _subclass(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance) or not common.kind_of(frame, made, (_CLASS,)):
        return None
    return common.with_attributes(made, **{_MODEL: call.get(0, "model") or UNKNOWN})


def _model(owner: Value) -> Value | None:
    return lookup(owner.attributes, _MODEL) if isinstance(owner, Instance) else None


@LIBRARY.method("create")
def _create(frame: Frame, owner: Value, call: Call) -> None:
    if (key := model_key(frame, _model(owner))) and key in frame.schema.models:
        frame.emit(Creation(key, "code"), call.site)


@LIBRARY.method("get_multi")
def _get_multi(frame: Frame, owner: Value, call: Call) -> Value | None:
    if (model := _model(owner)) is None:
        return None
    site, given = call.site, described.arguments(_PARAMETERS, call)
    rows = calls.call(frame, External("sqlalchemy.select"), Call(site, (model,)))
    if not isinstance(rows, Query):
        return UNKNOWN
    fields = frame.schema[rows.model].fields
    rows = calls.hook(
        frame, rows, "filter_by", site, **{k: v for k, v in call.keywords if k in fields}
    )
    if not isinstance(rows, Query):
        return UNKNOWN
    if call.open or "where" in given or any("__" in name for name in given):
        rows = rows.narrow(site, (Condition("other", site=site),), 0)
    order = _order(given.get("sort_columns", UNKNOWN if call.open else NONE), given)
    given["query"] = rows.but(order=order, order_site=site if order else None).after(UNSEEN_STEP)
    described.page(frame, FASTCRUD, given, (site,))
    return UNKNOWN  # dictionaries, and not rows


def _order(columns: Value, given: described.Arguments) -> tuple[Order, ...]:
    names = [string(one) for one in (columns.items if isinstance(columns, Items) else (columns,))]
    if columns == NONE or not all(names):
        return () if columns == NONE else UNKNOWN_ORDER
    ways = given.get("sort_orders", NONE)
    listed = ways.items if isinstance(ways, Items) else (ways,) * len(names)
    return tuple(
        Order(str(n), string(way) == "desc") for n, way in zip(names, listed, strict=False)
    )
