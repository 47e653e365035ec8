"""The rows that model forms, model serializers, the stock views and imports write."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.database import writing
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import SOME, Edited, Op
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    FALSE,
    UNKNOWN,
    Instance,
    Many,
    Row,
    Unknown,
    Value,
    mapping,
    options,
    unknown,
)
from pagelint.flow.values.query import PARAM, Query
from pagelint.libraries.common import (
    Driven,
    any_row,
    declared_model,
    driven,
    from_library,
    listed,
    meta_option,
)
from pagelint.orms.common import model_key
from pagelint.project.symbols import ClassInfo, FunctionInfo
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

LIBRARY = Library(packages=("django",))
# The methods that are handed a form or serializer, and the attribute that names its class.
_HANDED = {"perform_create": "serializer_class", "form_valid": "form_class"}


@LIBRARY.method("save")
def _save(frame: Frame, owner: Value, call: Call) -> None:
    if call.get(0, "commit") == FALSE:  # the object comes back with the form's changes unsaved
        frame.emit(Edited("", SOME, writing.assigned_name(frame, call.site), False), call.site)
        return
    if isinstance(owner, Instance) and _saves_a_row(frame, owner.cls):
        _write(frame, declared_model(frame, owner.cls), call)
    elif isinstance(owner, Unknown) and frame.function is not None:
        this, method = frame.names.get(frame.self_name), frame.function.node
        handed = [parameter.name for parameter in method.parameters[1:2]]
        if isinstance(this, Instance) and [path_of(call.receiver)] == handed:
            _write(frame, _made_by(Driven(frame, this), method.name), call)


@LIBRARY.method(*_HANDED)
@driven(lambda frame, cls: from_library(frame, cls, "", "Create", "ModelViewSet"))
def _stock_save(view: Driven, call: Call) -> None:
    _write(view.frame, _made_by(view, call.name), replace(call, name="save", receiver=None))


def _write(frame: Frame, model: str | None, call: Call) -> None:
    if model is not None:
        writing.one_row(frame, Row(model, "django"), "save", call, ("override", "signal"))


def _made_by(view: Driven, method: str) -> str | None:
    """The model of the form or serializer that the view hands to that method."""
    if method not in _HANDED:
        return None
    frame, named = view.frame, view.get(_HANDED[method])
    if isinstance(named, ClassInfo):
        return declared_model(frame, named) if _saves_a_row(frame, named) else None
    creates = from_library(frame, view.cls, "django", "CreateView")
    return model_key(frame, view.get("model")) if creates else None


def _saves_a_row(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "", "ModelForm", "ModelSerializer")


def _edited_row(frame: Frame, cls: ClassInfo | None, flags: int) -> Value | None:
    """The row of a model form. The view that makes the form may have loaded more for it."""
    is_form = cls is not None and from_library(frame, cls, "django", "ModelForm")
    model = declared_model(frame, cls) if cls and is_form else None
    return any_row(frame, model, flags) if model else None


@LIBRARY.attribute("instance")
def _instance(frame: Frame, form: Value, name: str, site: Span) -> Value | None:
    return _edited_row(frame, form.cls, form.flags) if isinstance(form, Instance) else None


@LIBRARY.parameters.append
def _options(frame: Frame, info: FunctionInfo, parameter: facts.Parameter) -> Value | None:
    if parameter.kind != "**" or info.node.name != "__init__":
        return None
    row = _edited_row(frame, info.owner, PARAM)
    return row and mapping([("instance", row)], Many(unknown(PARAM)))


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(cls, ClassInfo) or not _deletes(frame, cls):
        return
    # A view that has a say in the deletion is followed in that code.
    own = ("destroy", "delete", "post", "form_valid", "http_method_names")
    if not any(frame.index.member(cls, name) for name in own):
        root = Root("framework", f"{cls.key}.<destroy>", cls.site(cls.node))
        yield Entry(root, partial(_destroy, cls))


def _deletes(frame: Frame, cls: ClassInfo) -> bool:
    return any(
        name in ("django.DeleteView", "rest_framework.ModelViewSet")
        or (name.startswith("rest_framework.") and "Destroy" in name)
        for name in frame.index.library_bases(cls)
    )


def _destroy(cls: ClassInfo, frame: Frame) -> None:
    view = Driven(frame, Instance(cls))
    row = calls.hook(frame, view.call("get_queryset"), "get", view.site, pk=UNKNOWN)
    if any(isinstance(one, Row) for one in options(row)):
        if view.defines("perform_destroy"):
            view.call("perform_destroy", row)
        else:
            calls.hook(frame, row, "delete", view.site)


@LIBRARY.entries.append
def _resources(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    """With `use_bulk`, django-import-export writes by `bulk_create` and `bulk_update`."""
    if not isinstance(cls, ClassInfo) or not from_library(frame, cls, "import_export", "Resource"):
        return
    option, model = meta_option(frame, cls, "use_bulk"), declared_model(frame, cls)
    if option and model and frame.index.constant(option.scope, option.value) is True:
        root = Root("framework", f"{cls.key}.<import>", cls.site(cls.node))
        yield Entry(root, partial(_import, cls, Query("django", model, option.site, option.site)))


def _import(cls: ClassInfo, query: Query, frame: Frame) -> None:
    resource, fields = Driven(frame, Instance(cls)), frame.schema[query.model].fields
    wanted = listed(frame, meta_option(frame, cls, "fields")) or fields
    left_out = listed(frame, meta_option(frame, cls, "exclude")) or ()
    columns = tuple(name for name in fields if name in wanted and name not in left_out)
    steps: tuple[tuple[str, Op], ...] = (("bulk_create", "insert"), ("bulk_update", "update"))
    for method, op in steps:
        writing.statement(frame, query, op, "use_bulk", query.site, columns=columns)
        if resource.defines(method):
            resource.call(method)
    if resource.defines("after_import"):
        resource.call("after_import")
