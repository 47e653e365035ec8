"""The columns of the admin's change list and inlines."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.pages import AdminPage
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, expressions, loops
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    TRUE,
    UNKNOWN,
    Const,
    Function,
    Instance,
    Items,
    Row,
    Value,
    many,
    options,
    string,
    strings,
)
from pagelint.flow.values.query import Query
from pagelint.libraries.common import Driven, all_rows, driven, follow_path, listed
from pagelint.orms.django.entry import queryset_of
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library(packages=("django",))


def is_admin(frame: Frame, cls: ClassInfo) -> bool:
    return any(name.endswith(("Admin", "Inline")) for name in frame.index.library_bases(cls))


def _registered_for(frame: Frame, cls: ClassInfo) -> Value | None:
    """The model of `@register(Model)` or of `site.register(Model, cls)` in the same file."""
    for node in (*cls.node.decorators, *walk(cls.module.body)):
        if isinstance(node, facts.Call) and last_name(node) == "register" and node.args:
            admins = [*node.args[1:], *(given.value for given in node.keywords)]
            if node in cls.node.decorators or cls.name in map(last_name, admins):
                return expressions.evaluate(Frame(frame.machine, cls.module, depth=2), node.args[0])
    return None


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and is_admin(frame, cls):
        roles = ("admin", "inline") if _is_inline(frame, cls) else ("admin",)
        root = Root("framework", cls.key, cls.site(cls.node), roles=roles)
        yield Entry(root, partial(_change_list, cls))


@LIBRARY.method("get_queryset")
@driven(is_admin)
def _get_queryset(admin: Driven, call: Call) -> Value:
    model = _registered_for(admin.frame, admin.cls) or admin.get("model")
    return queryset_of(admin.frame, model, admin.site) if model else UNKNOWN


@LIBRARY.method("get_list_display", "get_readonly_fields")
@driven(is_admin)
def _option(admin: Driven, call: Call) -> Value | None:
    return admin.get(call.name.removeprefix("get_"))


def _is_inline(frame: Frame, cls: ClassInfo) -> bool:
    return any(name.endswith("Inline") for name in frame.index.library_bases(cls))


def _change_list(cls: ClassInfo, frame: Frame) -> None:
    admin = Driven(frame, Instance(cls))
    if _registered_for(frame, cls) is None and any(
        cls in frame.index.mro(other)[1:] for other in cls.module.classes
    ):
        return  # only a base for others
    # An inline shows its read-only fields for each of the parent's rows.
    inline = _is_inline(frame, cls)
    option = "readonly_fields" if inline else "list_display"
    shown = options(admin.call(f"get_{option}", UNKNOWN))
    columns = list(dict.fromkeys(c for one in shown if isinstance(one, Items) for c in one.items))
    declared = frame.index.member(cls, option)
    sites = listed(frame, declared if isinstance(declared, Variable) else None) or {}
    site = admin.site_of(option)
    listing = admin.call("get_queryset", UNKNOWN)
    for query in () if inline else options(listing):
        if isinstance(query, Query):
            frame.emit(AdminPage(query, sorts=_sorts(admin, columns)), admin.site)
    rows = all_rows(frame, _select_related(admin, listing, columns), site)

    def show(row: Value) -> Value:
        for column in columns or [Const("__str__")]:
            name = string(column)
            if isinstance(column, Function):
                given = (admin.instance, row) if column.info.owner else (row,)
                calls.call(frame, column, Call(site, given, by_framework=True))
            elif name is not None and admin.defines(name):
                admin.call(name, row)
            elif name is not None:
                path = [name] if name.startswith("__") else name.split("__")
                place = sites.get(name, site)
                calls.show(frame, follow_path(frame, row, path, place), place)
        return row

    if rows.over == "unknown":
        rows = many(rows.item, "rows")
    loops.repeat(frame, rows, site, lambda row: each(row, show), "admin")


def _sorts(admin: Driven, columns: list[Value]) -> tuple[str, ...]:
    """The admin's `ordering`, and what its columns' own `ordering` or `admin_order_field` name."""
    index, names = admin.frame.index, strings(admin.get("ordering"))
    for base in index.ancestors(admin.cls):
        for node in walk(base.statements()):
            if isinstance(node, facts.Assign) and last_name(node.targets[0]) == "admin_order_field":
                names += [str(index.constant(base, node.value) or "")]
    for column in columns:
        method = index.member(admin.cls, string(column) or "")
        for node in method.node.decorators if isinstance(method, FunctionInfo) else ():
            if isinstance(node, facts.Call):
                names += [str(index.constant(admin.cls, keyword(node, "ordering")) or "")]
    return tuple(dict.fromkeys(name.lstrip("-") for name in names if name))


def _select_related(admin: Driven, query: Value, columns: list[Value]) -> Value:
    """The change list joins what `list_select_related` says, or else what its columns need."""
    frame, chosen = admin.frame, admin.get("list_select_related")
    wanted = [Const(name) for name in strings(chosen)]
    row = all_rows(Frame(frame.machine, frame.scope), query, admin.site).item
    fields = frame.schema[row.model].fields if isinstance(row, Row) else {}
    shown = [fields.get((string(column) or "").partition("__")[0]) for column in columns]
    if wanted or chosen == TRUE or any(field and field.target for field in shown):
        return calls.hook(frame, query, "select_related", admin.site, *wanted)
    return query
