"""What Django REST framework's serializers read from each row."""

from __future__ import annotations

from pagelint.flow import calls, loops
from pagelint.flow.branches import each
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.summaries import inherit, summarise
from pagelint.flow.values import (
    NONE,
    TRUE,
    UNKNOWN,
    Instance,
    Mapping,
    Row,
    Unknown,
    Value,
    shared,
)
from pagelint.frameworks.common import (
    all_rows,
    any_row,
    declared_calls,
    declared_model,
    follow_path,
    from_library,
    listed,
    meta_option,
)
from pagelint.project.symbols import ClassInfo, FunctionInfo, Site, Variable, argument, keyword
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library(packages=("rest_framework",))
# These take the key from the row itself, and never load the related row.
_KEY_ONLY = ("PrimaryKeyRelatedField", "HyperlinkedRelatedField")


def is_serializer(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "rest_framework", "Serializer") and not from_library(
        frame, cls, "rest_framework", "SerializerMethodField", "ListSerializer"
    )


def serialize(frame: Frame, cls: ClassInfo, value: Value, is_list: bool, site: Site) -> None:
    frame.reached.add(cls.key)
    model = declared_model(frame, cls)

    def represent(row: Value) -> Value:
        if isinstance(row, Unknown) and model:
            row = any_row(frame, model, row.flags)
        if _goes_over_fields_itself(frame, cls):
            _to_representation(frame, Instance(cls), Call(site, (row,)))
        return calls.hook(frame, Instance(cls), "to_representation", site, row)

    if is_list:
        rows = all_rows(frame, value, site, model)
        loops.repeat(frame, rows, site, lambda row: each(row, represent), "serializer")
    else:
        each(value, represent)


def _goes_over_fields_itself(frame: Frame, cls: ClassInfo) -> bool:
    """Whether its `to_representation` is a variation on the library's, rather than a wrapper."""
    method = frame.index.member(cls, "to_representation")
    body = method.node.body.get() if isinstance(method, FunctionInfo) else ()
    return any(isinstance(n, facts.Attribute) and n.name == "get_attribute" for n in walk(body))


@LIBRARY.constructors.append
def _construct(frame: Frame, made: Value, call: Call) -> None:
    if isinstance(made, Instance) and is_serializer(frame, made.cls):
        if (value := call.get(0, "instance") or NONE) != NONE:
            is_list = call.get(None, "many") == TRUE
            serialize(frame, made.cls, shared(value), is_list, call.site_of(0, "instance"))
        elif frame.function is not None:
            frame.reached.add(made.cls.key)


@LIBRARY.method("to_representation")
def _to_representation(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Instance) or not is_serializer(frame, owner.cls):
        return None
    cls, row = owner.cls, call.get(0, "instance") or UNKNOWN

    def run(depth: int) -> tuple[Frame, Value]:
        inner = Frame(frame.machine, cls.module, depth=depth)
        _read_fields(inner, cls, row)
        return inner, NONE

    if (summary := summarise(frame, (cls, row), run)) is not None:
        inherit(frame, summary, None)
    return Mapping(rest=loops.one_per_turn(frame, UNKNOWN))


def _read_fields(frame: Frame, cls: ClassInfo, row: Value) -> None:
    declared = declared_calls(frame, cls)
    chosen = listed(frame, meta_option(frame, cls, "fields"))
    if chosen is not None and "__all__" in chosen:
        chosen = None
    for name, (variable, call) in declared.items():
        if chosen is None or name in chosen:
            _read_field(frame, cls, row, variable, call)
    for name, site in (chosen or {}).items():
        relation = frame.schema[row.model].relations.get(name) if isinstance(row, Row) else None
        if name not in declared and (relation is None or relation.many or relation.remote):
            value = follow_path(frame, row, [name], site)
            if relation is not None and relation.many:
                all_rows(frame, value, site)


def _read_field(
    frame: Frame, cls: ClassInfo, row: Value, variable: Variable, call: facts.Call
) -> None:
    index, scope, site = frame.index, variable.scope, variable.site

    def option(name: str) -> object:
        return index.constant(scope, keyword(call, name))

    kind, own = index.library_name(scope.module, call.func), index.resolve(scope.module, call.func)
    if not kind.startswith("rest_framework") or option("write_only") is True:
        return
    if kind.endswith("SerializerMethodField"):
        method = index.constant(scope, argument(call, 0, "method_name")) or f"get_{variable.name}"
        calls.hook(frame, Instance(cls), str(method), site, row)
        return
    source = option("source") if keyword(call, "source") else variable.name
    if not isinstance(source, str):
        return
    path, is_list = [] if source == "*" else source.split("."), option("many") is True
    if isinstance(own, ClassInfo) and index.member(own, "get_attribute"):
        value = calls.hook(frame, Instance(own), "get_attribute", site, row)
    elif kind.endswith(_KEY_ONLY) and not is_list:
        follow_path(frame, row, path[:-1], site)
        return
    else:
        value = follow_path(frame, row, path, site)
    if isinstance(own, ClassInfo):
        serialize(frame, own, value, is_list, site)
    elif is_list:
        all_rows(frame, value, site)
    elif kind.endswith(("StringRelatedField", "CharField")):
        calls.show(frame, value, site)
