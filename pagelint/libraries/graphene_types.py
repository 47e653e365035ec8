"""graphene's resolvers, which run for each row of a list field."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, loops
from pagelint.flow.python.branches import each
from pagelint.flow.python.summaries import inherit, summarise
from pagelint.flow.values.domain import NONE, UNKNOWN, Function, Value, shared
from pagelint.libraries.common import (
    all_rows,
    declared_calls,
    declared_model,
    follow_path,
    from_library,
)
from pagelint.orms.django.entry import queryset_of
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library(packages=("graphene", "graphene_django"))
# Types refer to each other in circles, so each step to another uses up the depth faster.
_NESTING_COST = 2


def _is_type(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "graphene", "ObjectType")


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    named = isinstance(cls, ClassInfo) and cls.name.endswith(("Query", "Queries"))
    if named and isinstance(cls, ClassInfo) and frame.imports(*LIBRARY.packages):
        root = Root("framework", f"{cls.key}.<fields>", cls.site(cls.node))
        yield Entry(root, partial(_resolve_fields, cls=cls, row=UNKNOWN))


def _target(frame: Frame, variable: Variable, call: facts.Call) -> tuple[ClassInfo | None, bool]:
    """The type of a field, and whether it is a list of them."""
    nodes = list(walk([call.func, *call.args[:1]], bodies=True))
    is_list = any(
        last_name(node).endswith(("List", "ListField", "ConnectionField")) for node in nodes
    )
    for node in nodes:
        found = frame.index.resolve(variable.scope.module, node)
        if isinstance(node, facts.Constant):
            found = frame.index.class_by_path(str(node.value))
        if isinstance(found, ClassInfo) and _is_type(frame, found):
            return found, is_list
    return None, False


def _resolve_fields(frame: Frame, cls: ClassInfo, row: Value) -> None:
    for name, (variable, call) in declared_calls(frame, cls).items():
        site, (target, is_list) = variable.site, _target(frame, variable, call)
        model = declared_model(frame, target) if target else None
        resolver = frame.index.resolve(variable.scope, keyword(call, "resolver"))
        resolver = resolver or frame.index.member(cls, f"resolve_{name}")
        if isinstance(resolver, FunctionInfo):
            bound = cls if "classmethod" in resolver.decorators else None
            made = Call(site, (row, UNKNOWN), open=True, by_framework=True)
            value = calls.call(frame, Function(resolver, bound), made)
        elif row == UNKNOWN and model and last_name(call).startswith("Django"):
            value = queryset_of(frame, frame.index.find_class(model), site)
        else:
            source = frame.index.constant(variable.scope, keyword(call, "source"))
            value = follow_path(frame, row, [str(source or name)], site)
        if target is None:
            continue
        if last_name(call).startswith("Django") and frame.index.member(target, "get_queryset"):
            value = calls.hook(frame, target, "get_queryset", site, value, UNKNOWN)
        if is_list:
            rows = all_rows(frame, shared(value), site, model)
            loops.repeat(frame, rows, site, partial(_resolve, frame, target), "resolver")
        else:
            _resolve(frame, target, value)


def _resolve(frame: Frame, cls: ClassInfo, value: Value) -> None:
    def one(row: Value) -> Value:
        def run(depth: int) -> tuple[Frame, Value]:
            inner = Frame(frame.machine, cls.module, depth=depth)
            _resolve_fields(inner, cls, row)
            return inner, NONE

        if row != UNKNOWN and (summary := summarise(frame, (cls, row), run, _NESTING_COST)):
            inherit(frame, summary, None)
        return row

    each(value, one)
