"""The admin's actions, each of which is given the rows that were ticked."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    Function,
    Instance,
    Items,
    Value,
    options,
    string,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Query
from pagelint.libraries.common import Driven
from pagelint.libraries.django_admin import is_admin
from pagelint.project.symbols import ClassInfo, FunctionInfo

LIBRARY = Library(packages=("django",))
# The stock action "delete selected" calls it as it would an action.
_DELETE = "delete_queryset"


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
