"""Output described by annotations: Pydantic response models, ninja schemas, strawberry types."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, loops
from pagelint.flow.python.annotations import unquote
from pagelint.flow.python.branches import each
from pagelint.flow.python.summaries import inherit, summarise
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Term,
    Value,
    options,
    shared,
)
from pagelint.flow.values.query import Query
from pagelint.libraries.common import all_rows, declared_calls, follow_path, from_library
from pagelint.orms.django.entry import queryset_of
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(
    packages=("pydantic", "ninja", "fastapi", "sqlmodel", "strawberry", "strawberry_django")
)
_ROUTES = ("get", "post", "put", "patch", "api_route", "api_operation")
_LISTS = {"list", "sequence", "iterable", "page", "limitoffsetpage", "cursorpage"}
_HINTS = ("prefetch_related", "select_related", "annotate")


def _is_schema(frame: Frame, cls: ClassInfo) -> bool:
    return (
        from_library(frame, cls, "pydantic", "BaseModel")
        or from_library(frame, cls, "ninja", "Schema")
        or from_library(frame, cls, "sqlmodel", "SQLModel")
    )


def _is_type(cls: ClassInfo) -> bool:
    return any(last_name(node) == "type" for node in cls.node.decorators)


def _declared(
    frame: Frame, scope: Scope, annotation: facts.Node | None
) -> tuple[ClassInfo | None, bool]:
    """The output class in an annotation, and whether it stands in a list."""
    is_list = False
    for node in walk([annotation] if annotation else []):
        if isinstance(node, facts.Constant) and (quoted := unquote(node)):
            cls, inner_list = _declared(frame, scope, quoted)
            if cls is not None:
                return cls, is_list or inner_list
        elif isinstance(node, facts.Name | facts.Attribute):
            found = frame.index.resolve(scope.module, node)
            if isinstance(found, ClassInfo) and (_is_schema(frame, found) or _is_type(found)):
                return found, is_list
            is_list = is_list or last_name(node).lower() in _LISTS
    return None, False


def _output(
    frame: Frame,
    scope: Scope,
    annotation: facts.Node | None,
    value: Value,
    site: Span,
    in_list: bool = False,
) -> None:
    cls, is_list = _declared(frame, scope, annotation)
    if cls and isinstance(annotation, facts.Subscript) and last_name(annotation.value) == cls.name:
        _output_generic(frame, scope, cls, annotation.index, value, site)
        return
    is_list = is_list or in_list
    if cls is None or not any(
        isinstance(v, Query | Many | Row | Mapping | Items | Term) for v in options(value)
    ):
        return
    if is_list:
        source = all_rows(frame, shared(value), site)
        loops.repeat(frame, source, site, lambda row: _read(frame, cls, row), "schema")
    else:
        _read(frame, cls, value)


def _output_generic(
    frame: Frame, scope: Scope, wrapper: ClassInfo, argument: facts.Node, value: Value, site: Span
) -> None:
    """`Envelope[Item]`: the fields that are declared with a type variable hold the items."""
    for name, field in wrapper.names.items():
        if not isinstance(field, Variable) or field.node.annotation is None:
            continue
        words = [last_name(node) for node in walk([field.node.annotation])]
        if any(word == "T" or (word[-1:] == "T" and word[-2:-1].islower()) for word in words):
            in_list = any(word.lower() in _LISTS for word in words)
            whole = any(isinstance(one, Query | Many) for one in options(value))
            held = value if whole else follow_path(frame, value, [name], site)
            _output(frame, scope, argument, held, site, in_list)


def _read(frame: Frame, cls: ClassInfo, value: Value) -> Value:
    def has_fields(row: Value) -> bool:
        return isinstance(row, Row | Mapping) or (isinstance(row, Instance) and _is_type(cls))

    def one(row: Value) -> Value:
        def run(depth: int) -> tuple[Frame, Value]:
            inner = Frame(frame.machine, cls.module, depth=depth)
            _read_fields(inner, cls, row)
            return inner, NONE

        if has_fields(row) and (summary := summarise(frame, (cls, row), run)):
            inherit(frame, summary, None)
        return UNKNOWN

    return each(value, one)


def _read_fields(frame: Frame, cls: ClassInfo, row: Value) -> None:
    members = {n: m for base in reversed(frame.index.ancestors(cls)) for n, m in base.names.items()}
    for name, member in members.items():
        if isinstance(member, FunctionInfo) and _is_resolver(member):
            # strawberry passes the row as `self`, or as `root`.
            takes_root = any(p.name == "root" for p in member.node.parameters)
            call = Call(member.site, (row,), (("root", row),) * takes_root, by_framework=True)
            value = calls.call(frame, Function(member), call)
            _output(frame, member.scope, member.node.returns, value, member.site)
        elif isinstance(member, Variable) and member.node.annotation and not name.startswith("_"):
            if _is_type(cls) and isinstance(row, Row) and _is_optimised(cls):
                continue
            _output(
                frame,
                member.scope,
                member.node.annotation,
                _field(frame, cls, member, row),
                member.site,
            )


def _is_resolver(info: FunctionInfo) -> bool:
    fields = [node for node in info.node.decorators if last_name(node) == "field"]
    # With hints, strawberry-django's optimizer loads what the resolver needs.
    return bool(fields) and not any(
        keyword(node, hint) for node in fields if isinstance(node, facts.Call) for hint in _HINTS
    )


def _is_optimised(cls: ClassInfo) -> bool:
    """strawberry-django's optimizer, if it is switched on, loads a type's plain relations."""
    return any(isinstance(node, facts.Call) and node.args for node in cls.node.decorators)


def _field(frame: Frame, cls: ClassInfo, field: Variable, row: Value) -> Value:
    resolver = frame.index.member(cls, f"resolve_{field.name}")
    made = field.value if isinstance(field.value, facts.Call) else None
    if made and (named := keyword(made, "resolver")):
        found = frame.index.resolve(field.scope, named)
        resolver = found if isinstance(found, FunctionInfo) else None
    if isinstance(resolver, FunctionInfo):
        return calls.call(frame, Function(resolver), Call(field.site, (row,), by_framework=True))
    alias = made and (keyword(made, "validation_alias") or keyword(made, "alias"))
    name = frame.index.constant(field.scope, alias) if alias else None
    path = name.split(".") if isinstance(name, str) else [field.name]
    return follow_path(frame, row, path, field.site)


@LIBRARY.method("model_validate", "from_orm")
def _validate(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, ClassInfo) or not _is_schema(frame, owner) or not call.args:
        return None
    _read(frame, owner, call.args[0])
    return Instance(owner)


@LIBRARY.method("validate_python")
def _adapt(frame: Frame, owner: Value, call: Call) -> None:
    scope, made = frame.scope, call.receiver
    if isinstance(found := frame.index.resolve(scope.module, made), Variable):
        scope, made = found.scope, found.value
    adapter = isinstance(made, facts.Call) and last_name(made) == "TypeAdapter"
    if adapter and isinstance(made, facts.Call) and made.args and call.args:
        _output(frame, scope, made.args[0], call.args[0], call.site_of(0))


@LIBRARY.constructors.append
def _wrap(frame: Frame, made: Value, call: Call) -> None:
    """A response model that is given rows for a field reads them as that field says."""
    if isinstance(made, Instance) and call.keywords and _is_schema(frame, made.cls):
        for name, value in call.keywords:
            field = frame.index.member(made.cls, name)
            if isinstance(field, Variable) and not isinstance(value, Mapping):
                _output(frame, field.scope, field.node.annotation, value, call.site_of(None, name))


@LIBRARY.results.append
def _respond(frame: Frame, info: FunctionInfo, result: Value) -> None:
    for node in info.node.decorators:
        if last_name(node) in _ROUTES and isinstance(node, facts.Call):
            declared = keyword(node, "response_model") or keyword(node, "response")
            _output(frame, info.scope, declared or info.node.returns, result, info.scope.site(node))
        elif last_name(node) == "field" and info.owner and "Query" in info.owner.name:
            _output(frame, info.scope, info.node.returns, result, info.site)


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(cls, ClassInfo) and "Query" in cls.name and _is_type(cls):
        root = Root("framework", f"{cls.key}.<fields>", cls.site(cls.node))
        yield Entry(root, partial(_resolve_declared, cls))


def _resolve_declared(cls: ClassInfo, frame: Frame) -> None:
    """The fields of strawberry's root type that are not methods."""
    for field, made in declared_calls(frame, cls).values():
        named = keyword(made, "resolver") or (made.args[0] if made.args else None)
        resolver = frame.index.resolve(field.scope, named)
        if isinstance(resolver, FunctionInfo):
            call = Call(field.site, open=True, by_framework=True)
            value = calls.call(frame, Function(resolver), call)
        else:
            value = _rows_of_type(frame, field)
        _output(frame, field.scope, field.node.annotation, value, field.site)


def _rows_of_type(frame: Frame, field: Variable) -> Value:
    """strawberry-django lists the model of a field's type, with what its optimizer adds."""
    target, is_list = _declared(frame, field.scope, field.node.annotation)
    for node in target.node.decorators if target and is_list else ():
        if target and isinstance(node, facts.Call) and node.args:
            found = frame.index.resolve(target.module, node.args[0])
            if isinstance(found, ClassInfo) and not any(keyword(node, hint) for hint in _HINTS):
                rows = queryset_of(frame, found, field.site)
                if frame.index.member(target, "get_queryset"):
                    return calls.hook(frame, target, "get_queryset", field.site, rows, UNKNOWN)
                return rows
    return UNKNOWN
