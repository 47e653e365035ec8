"""django-tables2, whose views and `RequestConfig` page a table unless they are told not to."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import NONE, TRUE, UNKNOWN, Const, Instance, Mapping, Value, lookup
from pagelint.flow.values.query import UNKNOWN_ORDER, Query
from pagelint.libraries.common import Driven, from_library
from pagelint.libraries.paging import common
from pagelint.libraries.paging.common import CLIENT, Request, kind_of, option
from pagelint.libraries.paging.paginators import (
    DJANGO_TABLES,
)
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import ClassInfo, FunctionInfo
from pagelint.source.places import Span

LIBRARY = Library(packages=("django_tables2",))
_CONFIG, _TABLE = "django_tables2.RequestConfig", "django_tables2.Table"
_DATA = "<data>"


def _is_on(setting: Value) -> bool:
    return bool(setting.entries) if isinstance(setting, Mapping) else truth(setting) is True


def _take(frame: Frame, rows: Value, places: tuple[Span, ...], number: Value, view: bool) -> None:
    def unsorted(one: Value) -> Value:
        """The table's own options and the client's `sort` replace the query's order."""
        if not isinstance(one, Query) or one.model == FOREIGN:  # a table takes any iterable
            return UNKNOWN
        return one.but(order=UNKNOWN_ORDER, order_site=None)

    pager = common.use(DJANGO_TABLES)
    pager.view = places[0] if view else None
    common.take(frame, each(rows, unsorted), Request(pager, places, number))


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and from_library(frame, cls, "django_tables2", "SingleTable"):
        root = Root("framework", f"{cls.key}.<pages>", cls.site(cls.node))
        yield Entry(root, partial(_view, cls))


def _view(cls: ClassInfo, frame: Frame) -> None:
    view = Driven(frame, Instance(cls))
    if any(map(view.defines, ("paginate_by", "get_paginate_by"))):
        return  # it is then reported as any list view is
    chosen = (
        view.call("get_table_pagination", UNKNOWN)
        if view.defines("get_table_pagination")
        else view.get("table_pagination")
    )
    if chosen in (None, NONE) or _is_on(chosen or NONE):
        places = common.declaration(frame, cls, "table_pagination")
        _take(frame, view.call("get_table_data"), places, CLIENT, view=True)


@LIBRARY.constructors.append
def _table(frame: Frame, made: Value, call: Call) -> Value | None:
    data = call.get(0, "data")
    if data is None or not isinstance(made, Instance) or not kind_of(frame, made, (_TABLE,)):
        return None
    return common.with_attributes(made, **{_DATA: data})


@LIBRARY.function(_CONFIG)
def _config(frame: Frame, call: Call) -> Value:
    default = UNKNOWN if call.open else TRUE
    return common.library_object(frame, _CONFIG, paginate=call.get(1, "paginate") or default)


@LIBRARY.method("configure")
def _configure(frame: Frame, config: Value, call: Call) -> Value | None:
    table = call.get(0, "table")
    if not isinstance(config, Instance) or not kind_of(frame, config, (_CONFIG,)):
        return None
    if isinstance(table, Instance) and _is_on(option(frame, config, "paginate")):
        _take(frame, lookup(table.attributes, _DATA) or UNKNOWN, (call.site,), CLIENT, view=False)
    return table


@LIBRARY.method("paginate")
def _paginate(frame: Frame, table: Value, call: Call) -> Value | None:
    data = lookup(table.attributes, _DATA) if isinstance(table, Instance) else None
    if data is None:
        return None
    _take(frame, data, (call.site,), call.get(2, "page") or Const(1), view=False)
    return table
