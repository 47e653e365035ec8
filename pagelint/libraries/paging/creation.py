"""Finds the code that makes each model's rows, which tells whether its table grows."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pagelint.flow.events.pages import Creation
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.project import hints_pages as hints
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import Usage

LIBRARY = Library()
_CLASSES = {
    "form": ("Form", "CreateView"),
    "api": ("Serializer", "Schema", "Mutation"),
    "admin": ("Admin", "Inline", "ModelView", "SnippetViewSet"),
}
_CREATING = re.compile(r"(?:Create|Add|New)(\w+?)(?:View|Form)?|(\w+?)(?:Create|Add)(?:View|Form)?")
# The functions that make a form class, with the position of its model.
_FORM_FACTORIES = {"modelform_factory": 0, "modelformset_factory": 0, "inlineformset_factory": 1}
_LOOPS = (facts.For, facts.While, facts.Comprehension)
_Found = Iterator[tuple[list[Model], str, Span]]


@LIBRARY.entries.append
def _entries(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(subject, ClassInfo):
        found, site = list(_declared(frame, subject)), subject.site(subject.node)
    else:
        found, site = [] if subject.nested else list(_called(frame, subject)), subject.site

    def run(frame: Frame) -> None:
        for models, how, place in found:
            for model in models:
                frame.emit(Creation(model.key, how, len(models) == 1), place)

    if found:
        yield Entry(Root("framework", f"{subject.key}.<creates>", site), run)


@LIBRARY.function("django.register")
def _register(frame: Frame, call: Call) -> None:
    for value in getattr(call.get(0), "items", call.args[:1]) if "admin" in call.name else ():
        if isinstance(value, ClassInfo) and (model := frame.schema.of_class(value.key)):
            frame.emit(Creation(model.key, "admin"), call.site)


def _named(frame: Frame, node: facts.Node | None) -> list[Model]:
    """By name alone: taking one model for its namesake only makes a set count as growing."""
    name = last_name(node)
    return frame.schema.called(name) if name[:1].isupper() else []


def _declared(frame: Frame, cls: ClassInfo) -> _Found:
    meta = cls.names.get("Meta")
    declared = (meta if isinstance(meta, ClassInfo) else cls).names.get("model")
    nodes = [declared.value] if isinstance(declared, Variable) else []
    nodes += [keyword.value for keyword in cls.node.keywords if keyword.name == "model"]
    for node in cls.node.decorators:
        if isinstance(node, facts.Call) and last_name(node) == "register":
            nodes += node.args
    models = [model for node in nodes for model in _named(frame, node)]
    if not models and (named := _CREATING.fullmatch(cls.name)):
        models = frame.schema.called(named[1] or named[2])
    if models and (how := _kind_of_class(frame, cls)):
        yield models, how, cls.site(cls.node)


def _kind_of_class(frame: Frame, cls: ClassInfo) -> str:
    names = [*(base.name for base in frame.index.ancestors(cls)), *frame.index.library_bases(cls)]
    kinds = (how for how, endings in _CLASSES.items() if any(n.endswith(endings) for n in names))
    return next(kinds, "")


def _called(frame: Frame, info: FunctionInfo) -> _Found:
    if hints.COPYING(info.node.name):  # a copy is no larger than what it is made from
        return
    usage = frame.machine.syntax.usage(info.node)
    for node in usage.nodes.values():
        if not isinstance(node, facts.Call):
            continue
        name, models = last_name(node.func), _named(frame, node.func)
        if name in _FORM_FACTORIES:
            edited = _named(frame, argument(node, _FORM_FACTORIES[name], "model"))
            yield edited, "form", info.scope.site(node)
            continue
        if name == "insert" and node.args:
            models = _named(frame, node.args[0])
        if not models and "create" in name and isinstance(node.func, facts.Attribute):
            models = _receiver(frame, info, node.func.value)
        elif name == "cls":
            models = _own(frame, info)
        if not models:
            continue
        how = "bulk" if "bulk" in name or "insert" in name else "code"
        if how == "code" and _is_filled_from_form(usage, node):
            how = "form"
        elif how == "code" and info.owner:
            kind = _kind_of_class(frame, info.owner)
            how = kind if kind in ("form", "api") else how
        elif how == "code" and not info.decorators:
            how = how if any(p.name == "request" for p in info.node.parameters) else "helper"
        yield models, how, info.scope.site(node)


def _is_filled_from_form(usage: Usage, call: facts.Call) -> bool:
    """Whether it makes one row of what someone has typed into a form."""
    outer: facts.Node | None = call
    while outer is not None and not isinstance(outer, _LOOPS):
        outer = usage.parents.get(outer)
    given = (getattr(value, "value", value) for value in (*call.args, *call.keywords))
    # `form.cleaned_data["name"]`; a log of the form's whole data is no row of the form's.
    return outer is None and any(
        isinstance(value, facts.Subscript) and last_name(value.value) == "cleaned_data"
        for value in given
    )


def _own(frame: Frame, info: FunctionInfo) -> list[Model]:
    model = info.owner and frame.schema.of_class(info.owner.key)
    return [model] if model else []


def _receiver(frame: Frame, info: FunctionInfo, node: facts.Node) -> list[Model]:
    """The models that `Model`, `Model.objects` or `row.relation` may stand for."""
    if not isinstance(node, facts.Attribute):
        return _named(frame, node)
    holder, related = last_name(node.value), frame.schema.with_relation(node.name)
    if holder == "cls" or holder[:1].isupper():
        return _named(frame, node.value) or _own(frame, info)
    likely = _own(frame, info) if holder == "self" else frame.schema.called(holder)
    owners = [model for model in likely if node.name in model.relations] or related
    relations = (model.relations[node.name] for model in owners)
    return [frame.schema[key] for key in sorted({r.target for r in relations if r.many})]
