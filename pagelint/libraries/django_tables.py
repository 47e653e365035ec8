"""The columns of django-tables2's tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, loops, templates
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import UNKNOWN, Const, Instance, Value, mapping
from pagelint.libraries.common import (
    Driven,
    all_rows,
    declared_calls,
    declared_model,
    driven,
    follow_path,
    from_library,
    listed,
    meta_option,
)
from pagelint.project.symbols import ClassInfo, FunctionInfo, keyword
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library(packages=("django_tables2",))


def _shows_table(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "django_tables2", "SingleTable")


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and _shows_table(frame, cls):
        root = Root("framework", f"{cls.key}.<table>", cls.site(cls.node))
        yield Entry(root, partial(_show, cls))


def _show(cls: ClassInfo, frame: Frame) -> None:
    view = Driven(frame, Instance(cls))
    call = Call(view.site_of("table_class"), (view.call("get_table_data"),))
    each(view.call("get_table_class"), lambda table: calls.call(frame, table, call))


@LIBRARY.method("get_table_class")
@driven(_shows_table)
def _get_table_class(view: Driven, call: Call) -> Value | None:
    return view.get("table_class")


@LIBRARY.method("get_table_data")
@driven(_shows_table)
def _get_table_data(view: Driven, call: Call) -> Value:
    return view.get("table_data") or view.call("get_queryset")


@LIBRARY.constructors.append
def _construct(frame: Frame, table: Value, call: Call) -> None:
    data = call.get(0, "data")
    if (
        isinstance(table, Instance)
        and data
        and frame.index.inherits(table.cls, {"django_tables2.Table"})
    ):
        cls, site = table.cls, call.site_of(0, "data")
        rows = all_rows(frame, data, site, declared_model(frame, cls))
        loops.repeat(frame, rows, site, partial(_show_row, frame, cls), "table")


def _show_row(frame: Frame, cls: ClassInfo, row: Value) -> None:
    declared = declared_calls(frame, cls)
    hidden = listed(frame, meta_option(frame, cls, "exclude")) or {}
    sites = listed(frame, meta_option(frame, cls, "fields")) or {}
    sites |= {name: variable.site for name, (variable, _) in declared.items()}
    for name, site in sites.items():
        call = declared[name][1] if name in declared else None

        def option(key: str, call: facts.Call | None = call) -> object:
            node = keyword(call, key) if call else None
            node = node.args[0] if isinstance(node, facts.Call) and node.args else node  # A("a.b")
            return frame.index.constant(cls.module, node)

        if name in hidden or option("visible") is False:
            continue
        value = follow_path(frame, row, re.split(r"\.|__", str(option("accessor") or name)), site)
        if isinstance(method := frame.index.member(cls, f"render_{name}"), FunctionInfo):
            _call_renderer(frame, cls, method, site, {"record": row, "value": value})
        elif isinstance(template := option("template_name"), str):
            context = mapping({"record": row, "value": value}.items())
            templates.render(frame, Const(template), context, "django", None, site)


def _call_renderer(
    frame: Frame, cls: ClassInfo, method: FunctionInfo, site: Span, offered: dict[str, Value]
) -> None:
    """It is given the arguments that it asks for by name."""
    wanted = {p.name: offered.get(p.name, UNKNOWN) for p in method.node.parameters[1:]}
    made = Call(site, (), tuple(wanted.items()), name=method.node.name, by_framework=True)
    calls.send(frame, Instance(cls), made)
