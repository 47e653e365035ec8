"""What marshmallow's schemas read from each row."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, expressions, loops
from pagelint.flow.python.branches import each
from pagelint.flow.python.summaries import inherit, summarise
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Instance,
    Row,
    Value,
    lookup,
    shared,
    strings,
)
from pagelint.libraries.common import all_rows, declared_calls, follow_path, listed, meta_option
from pagelint.project.symbols import ClassInfo, Variable, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library(packages=("marshmallow", "marshmallow_sqlalchemy", "flask_marshmallow"))
# The fields that `only` names, or None for all; and those that `exclude` does.
_Chosen = tuple[tuple[str, ...] | None, tuple[str, ...]]


def _is_schema(frame: Frame, cls: ClassInfo) -> bool:
    bases = frame.index.library_bases(cls)
    return any("marshmallow" in name and name.endswith("Schema") for name in bases)


@LIBRARY.method("dump", "dumps", "jsonify")
def _dump(frame: Frame, schema: Value, call: Call) -> Value | None:
    if not isinstance(schema, Instance) or not _is_schema(frame, schema.cls) or not call.args:
        return None
    only, exclude = (lookup(schema.attributes, name) for name in ("only", "exclude"))
    chosen = None if only in (None, NONE) else tuple(strings(only)), tuple(strings(exclude))
    is_list = TRUE in (call.get(None, "many"), lookup(schema.attributes, "many"))
    _write(frame, schema.cls, chosen, call.args[0], is_list, call.site_of(0))
    return UNKNOWN


def _write(
    frame: Frame, cls: ClassInfo, chosen: _Chosen, value: Value, is_list: bool, site: Span
) -> None:
    def one(row: Value) -> Value:
        def run(depth: int) -> tuple[Frame, Value]:
            inner = Frame(frame.machine, cls.module, depth=depth)
            _read_fields(inner, cls, chosen, row)
            return inner, NONE

        if isinstance(row, Row) and (summary := summarise(frame, (cls, chosen, row), run)):
            inherit(frame, summary, None)
        return row

    if is_list:
        rows = all_rows(frame, shared(value), site)
        loops.repeat(frame, rows, site, lambda row: each(row, one), "serializer")
    else:
        each(value, one)


def _read_fields(frame: Frame, cls: ClassInfo, chosen: _Chosen, row: Value) -> None:
    only, left_out = chosen
    declared = declared_calls(frame, cls)
    sites = listed(frame, meta_option(frame, cls, "fields"))
    left_out += tuple(listed(frame, meta_option(frame, cls, "exclude")) or ())
    for name in declared if sites is None else sites:
        if name in left_out or (only is not None and name not in only):
            continue
        if name in declared:
            _read_field(frame, cls, row, *declared[name])
        elif sites is not None:
            follow_path(frame, row, [name], sites[name])


def _read_field(
    frame: Frame, cls: ClassInfo, row: Value, variable: Variable, call: facts.Call
) -> None:
    index, scope, site, kind = frame.index, variable.scope, variable.site, last_name(call)

    def option(name: str) -> object:
        return index.constant(scope, keyword(call, name))

    first = argument(call, 0, "serialize")
    if option("load_only") is True:
        return
    if kind == "Method":
        calls.hook(frame, Instance(cls), str(index.constant(scope, first)), site, row)
    elif kind == "Function" and first is not None:
        function = expressions.evaluate(Frame(frame.machine, scope, depth=1), first)
        calls.call(frame, function, Call(site, (row,)))
    else:
        value = follow_path(frame, row, str(option("attribute") or variable.name).split("."), site)
        is_list = kind == "List" or option("many") is True
        nested = first if kind == "List" and isinstance(first, facts.Call) else call
        inner = index.resolve(scope.module, argument(nested, 0, "nested"))
        narrowed = keyword(nested, "only") or keyword(nested, "exclude")
        if isinstance(inner, ClassInfo) and _is_schema(frame, inner) and not narrowed:
            _write(frame, inner, (None, ()), value, is_list, site)
