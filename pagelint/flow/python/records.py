"""The standard library's objects that only hold values: namespaces, named tuples, dataclasses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.library import Call, Library
from pagelint.flow.values.domain import (
    RECORD,
    UNKNOWN,
    Const,
    Instance,
    Mapping,
    Row,
    Term,
    Value,
    mapping,
    strings,
    term,
    with_attribute,
)
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

LIBRARY = Library()
_TUPLE_TYPE = "collections.namedtuple"


@LIBRARY.function("types.SimpleNamespace", "argparse.Namespace")
def _namespace(frame: Frame, call: Call) -> Value:
    return term(RECORD, (), None, call.keywords)


@LIBRARY.function(_TUPLE_TYPE)
def _tuple_type(frame: Frame, call: Call) -> Value:
    fields = " ".join(strings(call.get(1, "field_names"))).replace(",", " ").split()
    return term(_TUPLE_TYPE, map(Const, fields), None)


@LIBRARY.method("__call__")
def _named_tuple(frame: Frame, kind: Value, call: Call) -> Value | None:
    if not isinstance(kind, Term) or kind.name != _TUPLE_TYPE:
        return None
    names = [name for field in kind.args for name in strings(field)]
    return _record(names, call)


def _record(names: list[str], call: Call) -> Value:
    fields = [(name, call.get(index, name) or UNKNOWN) for index, name in enumerate(names)]
    return term(RECORD, (), None, tuple(fields))


def build(frame: Frame, instance: Instance, call: Call) -> Value:
    """An object of a class that declares its fields, and has no `__init__` of its own."""
    cls, index = instance.cls, frame.index
    kinds = {name.rpartition(".")[2] for name in index.library_bases(cls)}
    if "TypedDict" in kinds:
        first = call.get(0)
        return mapping((*(first.entries if isinstance(first, Mapping) else ()), *call.keywords))
    names = _fields(frame, cls) if call.args or "NamedTuple" in kinds else []
    if "NamedTuple" in kinds and not any(type(m) is FunctionInfo for m in cls.names.values()):
        return _record(names, call)
    made: Row | Instance = instance
    for name, value in (*zip(names, call.args, strict=False), *call.keywords):
        made = with_attribute(made, name, value)
    return made


def _fields(frame: Frame, cls: ClassInfo) -> list[str]:
    return [
        name
        for base in reversed(frame.index.ancestors(cls))
        for name, member in base.names.items()
        if isinstance(member, Variable) and member.node.annotation is not None
    ]
