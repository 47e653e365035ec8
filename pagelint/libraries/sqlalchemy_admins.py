"""The lists of Flask-Admin and sqladmin: their queries, and what each column reads from a row."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.pages import AdminPage
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import attributes, calls, expressions, loops
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    FALSE,
    UNKNOWN,
    Column,
    Const,
    Instance,
    Items,
    Mapping,
    Row,
    Value,
    many,
    options,
    string,
    strings,
    term,
)
from pagelint.flow.values.query import Eager, Query, add_eager
from pagelint.libraries.common import Driven, all_rows, driven
from pagelint.libraries.paging import common
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(packages=("flask_admin", "sqladmin"))
_FLASK, _STARLETTE = "flask_admin.ModelView", "sqladmin.ModelView"


def _is_admin(frame: Frame, cls: ClassInfo) -> bool:
    """Flask-Admin's views for other databases have the same name."""
    bases = (base for base in frame.index.mro(cls) if isinstance(base, External))
    return any(b.name == _STARLETTE or (b.name == _FLASK and ".sqla" in b.dotted) for b in bases)


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and _is_admin(frame, cls):
        for model in _models(frame, cls):
            root = Root("framework", cls.key, cls.site(cls.node), roles=("admin",))
            yield Entry(root, partial(_list, cls, model))


def _models(frame: Frame, cls: ClassInfo) -> list[ClassInfo]:
    """`class View(ModelView, model=Post)`, or each `View(Post, db.session)` in the project."""
    index = frame.index
    given = [(base.module, keyword(base.node, "model")) for base in index.ancestors(cls)]
    for path in index.sources.saying(cls.name) if index.inherits(cls, {_FLASK}) else ():
        module = index.module(path) if path.endswith(".py") else None
        for node in walk(module.statements(), bodies=True) if module else ():
            if not module or not isinstance(node, facts.Call):
                continue
            if last_name(node) == cls.name and index.resolve(module, node.func) is cls:
                given.append((module, node.args[0] if node.args else keyword(node, "model")))
    initialiser = index.member(cls, "__init__")
    for node in walk(initialiser.node.body.get()) if isinstance(initialiser, FunctionInfo) else ():
        if isinstance(node, facts.Call) and last_name(node) == "__init__" and node.args:
            given.append((cls.module, node.args[0]))
    found = dict.fromkeys(index.resolve(module, node) for module, node in given)
    return [one for one in found if isinstance(one, ClassInfo) and frame.schema.of_class(one.key)]


@LIBRARY.method("get_query", "list_query")
@driven(_is_admin)
def _all_rows(admin: Driven, call: Call) -> Value:
    model = admin.get("model") or UNKNOWN
    if call.name == "get_query":
        return calls.hook(admin.frame, UNKNOWN, "query", admin.site, model)
    return calls.call(admin.frame, External("sqlalchemy.select"), Call(admin.site, (model,)))


@LIBRARY.method("get_count_query")
@driven(_is_admin)
def _count(admin: Driven, call: Call) -> Value:
    frame, site = admin.frame, admin.site
    count = term("sqlalchemy.count", (Const("*"),), site)
    counting = calls.hook(frame, UNKNOWN, "query", site, count)
    return calls.hook(frame, counting, "select_from", site, admin.get("model") or UNKNOWN)


def _list(cls: ClassInfo, model: ClassInfo, frame: Frame) -> None:
    admin = Driven(frame, Instance(cls, (("model", model),)))
    is_flask = frame.index.inherits(cls, {_FLASK})
    method = "get_query" if is_flask else "list_query"
    listing = admin.call(method) if is_flask else admin.call(method, UNKNOWN)
    # sqladmin counts the very statement that it lists.
    counts_apart = is_flask and truth(admin.get("simple_list_pager") or FALSE) is False
    total = admin.call("get_count_query") if counts_apart else None
    own = frame.index.member(cls, method)
    default_sort = admin.get("column_default_sort") or UNKNOWN
    sorts = (*_names(default_sort), *_names(admin.get("column_sortable_list") or UNKNOWN))
    for query in (one for one in options(listing) if isinstance(one, Query)):
        action = AdminPage(query, total if isinstance(total, Query) else None, sorts)
        frame.emit(action, own.site if isinstance(own, FunctionInfo) else admin.site)
    site = admin.site_of("column_list")
    formatters = _formatters(admin)
    listed = _names(admin.get("column_list") or UNKNOWN)
    fields = frame.schema[model.key].fields
    shown = listed or [name for name in formatters if is_flask and name in fields]
    loaded = common.listed(frame, each(listing, partial(_with_relations, frame, shown)), site)
    rows = all_rows(frame, loaded, site)

    def show(row: Value) -> Value:
        for name in shown:
            if name in formatters:
                function, place = formatters[name]
                given = (admin.instance, UNKNOWN, row) if is_flask else (row,)
                calls.call(frame, function, Call(place, (*given, Const(name)), by_framework=True))
            if name not in formatters or not is_flask:
                value = row
                for part in name.split("."):
                    value = attributes.read(frame, value, part, site)
                calls.show(frame, value, site)
        return row

    if any(isinstance(one, Row) for one in options(rows.item)):
        source = many(rows.item, "rows", rows.query)
        loops.repeat(frame, source, site, lambda row: each(row, show), "admin")


def _names(value: Value) -> list[str]:
    if isinstance(value, Items):
        return [name for item in value.items for name in _names(item)]
    return [value.name] if isinstance(value, Column) else strings(value)


def _formatters(admin: Driven) -> dict[str, tuple[Value, Span]]:
    """By column. sqladmin's keys are columns, which no dictionary that flow knows can hold."""
    member = admin.frame.index.member(admin.cls, "column_formatters")
    if not isinstance(member, Variable) or not isinstance(member.value, facts.Dictionary):
        value = admin.get("column_formatters")
        entries = value.entries if isinstance(value, Mapping) else ()
        return {name: (one, admin.site_of("column_formatters")) for name, one in entries}
    frame = Frame(admin.frame.machine, member.scope, depth=1)
    return {
        string(expressions.evaluate(frame, key)) or last_name(key): (
            expressions.evaluate(frame, node),
            member.scope.site(node),
        )
        for key, node in zip(member.value.keys, member.value.values, strict=True)
        if key is not None
    }


def _with_relations(frame: Frame, shown: list[str], query: Value) -> Value:
    """Both load the relations that are columns of the list together with its rows."""
    if not isinstance(query, Query):
        return query
    loads, relations = query.eager, frame.schema[query.model].relations
    for name in (name.partition(".")[0] for name in shown):
        if name in relations and relations[name].loading != "query":
            loads = add_eager(loads, Eager(name))
    return query.but(eager=loads)
