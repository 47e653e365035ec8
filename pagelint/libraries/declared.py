"""The paginators and request handlers that the settings declare."""

from __future__ import annotations

from functools import partial

from pagelint.flow.frame import Frame
from pagelint.flow.library import Library
from pagelint.flow.values.domain import Value
from pagelint.libraries.common import is_named
from pagelint.libraries.paging import described, routes
from pagelint.project.knowledge import Knowledge
from pagelint.project.symbols import FunctionInfo, Variable
from pagelint.source import facts


def library(knowledge: Knowledge) -> Library:
    made = described.library(knowledge.paginators)
    if knowledge.handlers:
        made.roles.append(partial(_roles, knowledge.handlers))
        made.parameters.append(partial(_parameter, knowledge.handlers))
    return made


def _roles(marks: tuple[str, ...], frame: Frame, info: FunctionInfo) -> tuple[str, ...]:
    return ("handler",) if _is_marked(frame, info, marks) else ()


def _parameter(
    marks: tuple[str, ...], frame: Frame, info: FunctionInfo, parameter: facts.Parameter
) -> Value | None:
    return routes.from_client(parameter) if _is_marked(frame, info, marks) else None


def _is_marked(frame: Frame, info: FunctionInfo, marks: tuple[str, ...]) -> bool:
    index, name = frame.index, info.node.name
    for node in info.node.decorators:
        if _is_mark(frame, info, node.func if isinstance(node, facts.Call) else node, marks):
            return True
    if info.owner is None or info.nested or name.startswith("_") or info.is_property:
        return False
    if not any(is_named(base, marks) for base in index.mro(info.owner)[1:]):
        return False
    return name in routes.VERBS or not any(index.member(info.owner, v) for v in routes.VERBS)


def _is_mark(frame: Frame, info: FunctionInfo, node: facts.Node, marks: tuple[str, ...]) -> bool:
    if is_named(frame.index.resolve(info.scope, node), marks):
        return True
    if not isinstance(node, facts.Attribute):
        return False
    # `@api.endpoint` is named by the object or by its class.
    holders = [mark.rpartition(".")[0] for mark in marks if mark.endswith(f".{node.name}")]
    held = frame.index.resolve(info.scope, node.value)
    made = held.value if isinstance(held, Variable) else None
    if isinstance(held, Variable) and isinstance(made, facts.Call):
        return is_named(held, holders) or is_named(
            frame.index.resolve(held.scope, made.func), holders
        )
    return False
