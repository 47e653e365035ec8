"""What the admin writes: its actions, which get the ticked rows, and its stock pages."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.database import writing
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import ADMIN_DELETE, ADMIN_EDIT
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Instance,
    Items,
    Super,
    Value,
    options,
    string,
    strings,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Query
from pagelint.libraries.common import Driven, from_library
from pagelint.libraries.django_admin import is_admin
from pagelint.project.symbols import ClassInfo, FunctionInfo

LIBRARY = Library(packages=("django",))
# The stock action "delete selected" calls it as it would an action.
_DELETE = "delete_queryset"
_STOCK = {
    ADMIN_DELETE: (_DELETE, "has_delete_permission", "get_actions"),
    ADMIN_EDIT: ("save_model", "has_change_permission", "get_readonly_fields"),
}


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(cls, ClassInfo) or not is_admin(frame, cls):
        return
    admin = Driven(frame, Instance(cls))
    lists = [one for one in options(admin.get("actions") or UNKNOWN) if isinstance(one, Items)]
    for action in dict.fromkeys([*(item for one in lists for item in one.items), Const(_DELETE)]):
        name = action.info.qualname if isinstance(action, Function) else string(action)
        if name and (isinstance(action, Function) or admin.defines(name)):
            root = Root("framework", f"{cls.key}.<{name}>", admin.site, roles=("admin",))
            yield Entry(root, partial(_run, cls, action))
    # An admin that has a say in a deletion or a save is followed in that code.
    for api, own in _STOCK.items():
        if not any(map(admin.defines, own)) and not from_library(frame, cls, "", "Inline"):
            root = Root("framework", f"{cls.key}.<{api}>", admin.site, roles=("admin",))
            yield Entry(root, partial(_stock_write, cls, api))


def _stock_write(cls: ClassInfo, api: str, frame: Frame) -> None:
    admin = Driven(frame, Instance(cls))
    rows = calls.send(frame, Super(admin.instance, cls), Call(admin.site, name="get_queryset"))
    frame.events.clear()
    query = next((one for one in options(rows) if isinstance(one, Query)), None)
    if query is None:
        return
    query, model = query.but(filters=(Condition("in", "pk"),)), frame.schema[query.model]
    if api == ADMIN_EDIT:
        shown = strings(admin.get("fields")) or model.fields
        fixed = [*strings(admin.get("readonly_fields")), *strings(admin.get("exclude"))]
        fields = [f for f in model.fields.values() if f.options.get("editable", True)]
        columns = tuple(f.name for f in fields if f.name in shown and f.name not in fixed)
        every: writing.Fires = ("override", "signal")
        writing.statement(frame, query, "save", api, admin.site, every, bulk=False, columns=columns)
    elif admin.get("actions") != NONE:
        writing.statement(frame, query, "delete", api, admin.site, ("signal",))


def _run(cls: ClassInfo, action: Value, frame: Frame) -> None:
    admin = Driven(frame, Instance(cls))

    def ticked(rows: Value) -> Value:
        rows = calls.hook(frame, rows, "filter", admin.site, pk__in=UNKNOWN)
        # The change list has sorted them by whichever column was clicked.
        return rows.but(order=UNKNOWN_ORDER, shared=True) if isinstance(rows, Query) else rows

    rows = each(admin.call("get_queryset", UNKNOWN), ticked)
    if not any(isinstance(one, Query) for one in options(rows)):
        return
    if isinstance(action, Function):
        given = (admin.instance, UNKNOWN, rows)
        calls.call(frame, action, Call(admin.site, given, by_framework=True))
    else:
        admin.call(string(action) or "", UNKNOWN, rows)
