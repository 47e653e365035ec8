"""What Django REST framework's serializers read from each row."""

from __future__ import annotations

from typing import NamedTuple

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, expressions, loops
from pagelint.flow.python.branches import each
from pagelint.flow.python.summaries import inherit, summarise
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Const,
    Instance,
    Many,
    Mapping,
    Row,
    Term,
    Unknown,
    Value,
    lookup,
    mapping,
    shared,
    strings,
)
from pagelint.libraries.common import (
    all_rows,
    any_row,
    declared_calls,
    declared_model,
    follow_path,
    from_library,
    listed,
    meta_option,
)
from pagelint.project.symbols import (
    ClassInfo,
    FunctionInfo,
    Symbol,
    Variable,
    argument,
    keyword,
    last_name,
)
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(packages=("rest_framework",))
_VIEW = "rest_framework.view"
# These take the key from the row itself, and never load the related row.
_KEY_ONLY = ("PrimaryKeyRelatedField", "HyperlinkedRelatedField")
# The keywords by which projects pick a serializer's fields, and whether those named are kept.
_CHOOSERS = {"fields": True, "only": True, "omit": False, "exclude": False}


class _Field(NamedTuple):
    variable: Variable
    call: facts.Call
    # The library's class that it is or extends, and the class itself.
    kind: str
    own: Symbol | None
    # The dotted path that it reads, or the method that gives its value.
    source: str
    is_list: bool


def is_serializer(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "rest_framework", "Serializer") and not from_library(
        frame, cls, "rest_framework", "SerializerMethodField", "ListSerializer"
    )


def as_list(cls: ClassInfo) -> str:
    """The key that is reached once the serializer is seen to be given a list."""
    return f"{cls.key}.<list>"


def serialize(frame: Frame, serializer: Instance, value: Value, is_list: bool, site: Span) -> None:
    cls = serializer.cls
    frame.reached.add(cls.key)
    model = declared_model(frame, cls)

    def represent(row: Value) -> Value:
        if isinstance(row, Unknown) and model:
            row = any_row(frame, model, row.flags)
        if _goes_over_fields_itself(frame, cls):
            _to_representation(frame, serializer, Call(site, (row,)))
        return calls.hook(frame, serializer, "to_representation", site, row)

    if is_list:
        frame.reached.add(as_list(cls))
        rows = all_rows(frame, value, site, model)
        if _prepares_lists(frame, cls):
            rows = replace(rows, item=each(rows.item, _obscured))
        loops.repeat(frame, rows, site, lambda row: each(row, represent), "serializer")
    else:
        each(value, represent)


def _prepares_lists(frame: Frame, cls: ClassInfo) -> bool:
    """Whether code of the project's gets at the whole list first, and may load more for it."""
    own_list = meta_option(frame, cls, "list_serializer_class")
    return bool(own_list or frame.index.member(cls, "many_init"))


def _obscured(row: Value) -> Value:
    return replace(row, opaque=True) if isinstance(row, Row) else row


def _configured(cls: ClassInfo, call: Call) -> Instance:
    """The serializer, with what its fields may turn on: the context's flags, a choice of fields."""
    held: list[tuple[str, Value]] = []
    if isinstance(context := call.get(None, "context"), Mapping):
        told: list[tuple[str, Value]] = [
            (key, value) for key, value in context.entries if isinstance(value, Const)
        ]
        view = context.get("view")
        # Only its action is kept, so that all views share what a nested serializer does.
        if isinstance(view, Instance) and (action := lookup(view.attributes, "action")):
            view = Term(_VIEW, (action,))
        told += [("view", view)] if isinstance(view, Term) else []
        held += [("context", mapping(told, Many(UNKNOWN)))] if told else []
    held += [(f"<{name}>", value) for name, value in call.keywords if name in _CHOOSERS]
    return Instance(cls, tuple(held))


@LIBRARY.attribute("action")
def _action(frame: Frame, view: Value, name: str, site: Span) -> Value | None:
    return view.args[0] if isinstance(view, Term) and view.name == _VIEW else None


def _is_left_out(serializer: Instance, name: str) -> bool:
    for held, value in serializer.attributes:
        keeps = _CHOOSERS.get(held[1:-1]) if held[0] == "<" else None
        if keeps is not None and (given := strings(value)) and (name in given) != keeps:
            return True
    return False


def _goes_over_fields_itself(frame: Frame, cls: ClassInfo) -> bool:
    """Whether its `to_representation` is a variation on the library's, rather than a wrapper."""
    method = frame.index.member(cls, "to_representation")
    if not isinstance(method, FunctionInfo):
        return False

    def search() -> bool:
        nodes = walk(method.node.body.get())
        return any(isinstance(n, facts.Attribute) and n.name == "get_attribute" for n in nodes)

    return frame.index.memo.get(("goes over fields", method), search, False)


@LIBRARY.constructors.append
def _construct(frame: Frame, made: Value, call: Call) -> None:
    if isinstance(made, Instance) and is_serializer(frame, made.cls):
        if (value := call.get(0, "instance") or NONE) != NONE:
            is_list = call.get(None, "many") == TRUE
            site = call.site_of(0, "instance")
            serialize(frame, _configured(made.cls, call), shared(value), is_list, site)
        elif frame.function is not None:
            frame.reached.add(made.cls.key)


@LIBRARY.method("to_representation")
def _to_representation(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Instance) or not is_serializer(frame, owner.cls):
        return None
    cls, row = owner.cls, call.get(0, "instance") or UNKNOWN

    def run(depth: int) -> tuple[Frame, Value]:
        inner = Frame(frame.machine, cls.module, depth=depth)
        _read_fields(inner, owner, row)
        return inner, NONE

    if (summary := summarise(frame, (owner, row), run)) is not None:
        inherit(frame, summary, None)
    return Mapping(rest=loops.one_per_turn(frame, UNKNOWN))


def _read_fields(frame: Frame, serializer: Instance, row: Value) -> None:
    cls = serializer.cls
    declared, plain = frame.index.memo.get(("fields", cls), lambda: _fields(frame, cls), ([], []))
    for field in declared:
        if not _is_left_out(serializer, field.variable.name):
            _read_field(frame, serializer, row, field)
    for name, site in plain:
        if _is_left_out(serializer, name):
            continue
        relation = frame.schema[row.model].relations.get(name) if isinstance(row, Row) else None
        if relation is None or relation.many or relation.remote:
            value = follow_path(frame, row, [name], site)
            if relation is not None and relation.many:
                all_rows(frame, value, site)


def _fields(frame: Frame, cls: ClassInfo) -> tuple[list[_Field], list[tuple[str, Span]]]:
    """The declared fields that it reads, and the other names in its `Meta.fields`."""
    declared = declared_calls(frame, cls)
    chosen = listed(frame, meta_option(frame, cls, "fields"))
    if chosen is not None and "__all__" in chosen:
        chosen = None
    added = _added_fields(frame, cls)
    declared |= added
    shown = [declared[n] for n in declared if chosen is None or n in chosen or n in added]
    fields = [field for one in shown if (field := _field(frame, *one))]
    return fields, [(name, site) for name, site in (chosen or {}).items() if name not in declared]


def _added_fields(frame: Frame, cls: ClassInfo) -> dict[str, tuple[Variable, facts.Call]]:
    """Those that a method always adds, as in `fields["name"] = Field()`."""
    found = {}
    for name in ("__init__", "get_fields"):
        method = frame.index.member(cls, name)
        for node in method.node.body.get() if isinstance(method, FunctionInfo) else ():
            if not isinstance(node, facts.Assign) or not isinstance(node.value, facts.Call):
                continue
            target = node.targets[0]
            named = isinstance(target, facts.Subscript) and last_name(target) == "fields"
            key = getattr(getattr(target, "index", None), "value", None)
            if named and isinstance(key, str) and isinstance(method, FunctionInfo):
                found[key] = Variable(method.scope, node, key), node.value
    return found


def _field(frame: Frame, variable: Variable, call: facts.Call) -> _Field | None:
    index, scope = frame.index, variable.scope

    def option(name: str) -> object:
        return index.constant(scope, keyword(call, name))

    kind, own = index.library_name(scope.module, call.func), index.resolve(scope.module, call.func)
    if not kind.startswith("rest_framework") or option("write_only") is True:
        return None
    if kind.endswith("SerializerMethodField"):
        method = index.constant(scope, argument(call, 0, "method_name")) or f"get_{variable.name}"
        return _Field(variable, call, kind, own, str(method), False)
    source = option("source") if keyword(call, "source") else variable.name
    is_list = option("many") is True
    return _Field(variable, call, kind, own, source, is_list) if isinstance(source, str) else None


def _read_field(frame: Frame, serializer: Instance, row: Value, field: _Field) -> None:
    variable, call, kind, own, source, is_list = field
    index, scope, site = frame.index, variable.scope, variable.site
    if kind.endswith("SerializerMethodField"):
        calls.hook(frame, serializer, source, site, row)
        return
    path = [] if source == "*" else source.split(".")
    if isinstance(own, ClassInfo) and index.member(own, "get_attribute"):
        value = calls.hook(frame, Instance(own), "get_attribute", site, row)
    elif kind.endswith(_KEY_ONLY) and not is_list:
        follow_path(frame, row, path[:-1], site)
        return
    else:
        value = follow_path(frame, row, path, site)
    if isinstance(own, ClassInfo):
        chosen = [
            (f"<{name}>", expressions.evaluate(Frame(frame.machine, scope, depth=1), given))
            for name in _CHOOSERS
            if (given := keyword(call, name))
        ]
        context = [pair for pair in serializer.attributes if pair[0] == "context"]
        serialize(frame, Instance(own, (*context, *chosen)), value, is_list, site)
    elif is_list:
        all_rows(frame, value, site)
    elif kind.endswith(("StringRelatedField", "CharField")):
        calls.show(frame, value, site)
