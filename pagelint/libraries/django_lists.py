"""Django's smaller lists: the choices of a form field, sitemaps, feeds and exports."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, loops
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import UNKNOWN, Instance, Value
from pagelint.flow.values.query import Query
from pagelint.libraries.common import Driven, all_rows, declared_model, from_library
from pagelint.project.symbols import ClassInfo, FunctionInfo

LIBRARY = Library(packages=("django",))
_SITEMAP_HOOKS = ("location", "lastmod", "changefreq", "priority")


@LIBRARY.constructors.append
def _choice_field(frame: Frame, field: Value, call: Call) -> None:
    rows = call.get(0, "queryset")
    if not isinstance(field, Instance) or not isinstance(rows, Query):
        return
    if not from_library(frame, field.cls, "django", "ModelChoiceField", "ModelMultipleChoiceField"):
        return

    def label(row: Value) -> Value:
        return calls.hook(frame, field, "label_from_instance", call.site, row)

    if frame.index.member(field.cls, "label_from_instance"):
        # A form often gives its field another query when it is made.
        site = call.site_of(0, "queryset")
        source = all_rows(frame, rows.but(opaque=True), site)
        loops.repeat(frame, source, site, lambda row: each(row, label), "choices")


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and from_library(frame, cls, "django", "Sitemap", "Feed"):
        yield Entry(Root("framework", cls.key, cls.site(cls.node)), partial(_list_items, cls))
    elif isinstance(cls, ClassInfo) and from_library(frame, cls, "import_export", "Resource"):
        yield Entry(Root("framework", cls.key, cls.site(cls.node)), partial(_export, cls))


def _export(cls: ClassInfo, frame: Frame) -> None:
    """django-import-export is given its rows by an admin or a view, out of sight."""
    resource = Driven(frame, Instance(cls))

    def describe(row: Value) -> None:
        for name in cls.names:
            if name.startswith("dehydrate_"):
                resource.call(name, row)

    source = all_rows(frame, UNKNOWN, resource.site, declared_model(frame, cls))
    loops.repeat(frame, source, resource.site, describe, "listing")


def _list_items(cls: ClassInfo, frame: Frame) -> None:
    listing = Driven(frame, Instance(cls))
    names = dict.fromkeys(name for base in frame.index.ancestors(cls) for name in base.names)
    hooks = [
        name
        for name in names
        if (name in _SITEMAP_HOOKS or name.startswith("item_"))
        and isinstance(method := frame.index.member(cls, name), FunctionInfo)
        and len(method.node.parameters) == 2
    ]

    def describe(row: Value) -> None:
        for name in hooks:
            listing.call(name, row)

    if hooks and listing.defines("items"):
        source = all_rows(frame, listing.call("items"), listing.site)
        loops.repeat(frame, source, listing.site, describe, "listing")
