"""Finds the code that makes each model's rows, which tells whether its table grows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.pages import Creation
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Model, snake_case
from pagelint.project.symbols import (
    ClassInfo,
    External,
    FunctionInfo,
    Scope,
    Variable,
    argument,
    last_name,
)
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import calls_in
from pagelint.syntax.usage import Usage, path_of

LIBRARY = Library()
_CLASSES = {
    "form": ("Form", "CreateView"),
    "api": ("Serializer", "Schema", "Mutation"),
    "admin": ("Admin", "Inline", "ModelView", "SnippetViewSet"),
}
# The functions that make a form class, with the position of its model.
_FORM_FACTORIES = {"modelform_factory": 0, "modelformset_factory": 0, "inlineformset_factory": 1}
_MAKING = frozenset((*_FORM_FACTORIES, "insert", "cls"))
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


def _named(frame: Frame, scope: Scope, node: facts.Node | None) -> list[Model]:
    """The models that a name may stand for. A library's or a schema's namesake is none."""
    name = last_name(node)
    namesakes = frame.schema.called(name) if name[:1].isupper() else []
    found = frame.index.resolve(scope.module, node) if namesakes else None
    if isinstance(found, ClassInfo):
        model = frame.schema.of_class(found.key)
        return [model] if model else []
    if isinstance(found, External) and path_of(node).partition(".")[0] in scope.module.names:
        return [model for model in namesakes if model.key.startswith(FOREIGN)]
    return namesakes


def _declared(frame: Frame, cls: ClassInfo) -> _Found:
    meta = cls.names.get("Meta")
    declared = (meta if isinstance(meta, ClassInfo) else cls).names.get("model")
    nodes = [declared.value] if isinstance(declared, Variable) else []
    nodes += [keyword.value for keyword in cls.node.keywords if keyword.name == "model"]
    for node in cls.node.decorators:
        if isinstance(node, facts.Call) and last_name(node) == "register":
            nodes += node.args
    models = [model for node in nodes for model in _named(frame, cls, node)]
    if not models and hints.CREATING(cls.name):  # `CreateTagView`
        parts = snake_case(cls.name).split("_")
        models = frame.schema.called("".join(p for p in parts if not hints.CREATING_AFFIX(p)))
    if models and (how := _kind_of_class(frame, cls)):
        yield models, how, cls.site(cls.node)


def _kind_of_class(frame: Frame, cls: ClassInfo) -> str:
    names = [*(base.name for base in frame.index.ancestors(cls)), *frame.index.library_bases(cls)]
    kinds = (how for how, endings in _CLASSES.items() if any(n.endswith(endings) for n in names))
    return next(kinds, "")


def _called(frame: Frame, info: FunctionInfo) -> _Found:
    if hints.COPYING(info.node.name):  # a copy is no larger than what it is made from
        return
    usage = partial(frame.machine.syntax.usage, info.node)  # most functions never need it
    for node in calls_in(info.node.body.get()):
        name = last_name(node.func)
        if not (name[:1].isupper() or "create" in name or name in _MAKING):
            continue
        models = _named(frame, info.scope, node.func)
        if name in _FORM_FACTORIES:
            edited = _named(frame, info.scope, argument(node, _FORM_FACTORIES[name], "model"))
            yield edited, "form", info.scope.site(node)
            continue
        if models and not _may_be_stored(usage(), node):
            continue
        if name == "insert" and node.args:
            models = _named(frame, info.scope, node.args[0])
        if not models and "create" in name and isinstance(node.func, facts.Attribute):
            models = _receiver(frame, info, node.func.value)
        elif name == "cls":
            models = _own(frame, info)
        if not models:
            continue
        how = "bulk" if "bulk" in name or "insert" in name else "code"
        if how == "code" and _is_filled_from_form(usage(), node):
            how = "form"
        elif how == "code" and info.owner:
            kind = _kind_of_class(frame, info.owner)
            how = kind if kind in ("form", "api") else how
        elif how == "code" and not info.decorators:
            how = how if any(p.name == "request" for p in info.node.parameters) else "helper"
        yield models, how, info.scope.site(node)


def _may_be_stored(usage: Usage, call: facts.Call) -> bool:
    """False for an instance that is only made to be looked at, as for a preview."""
    if not isinstance(usage.parents.get(call), facts.Assign | facts.Attribute):
        return True
    calls = (node for node in usage.nodes.values() if isinstance(node, facts.Call))
    if any(hints.STORING(last_name(node)) for node in calls):
        return True
    names = set(map(last_name, getattr(usage.parents[call], "targets", ())))
    given = (n.value for n in usage.nodes.values() if isinstance(n, facts.Exit | facts.Yield))
    return any(isinstance(value, facts.Name) and value.id in names for value in given)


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
        return _named(frame, info.scope, node)
    holder, related = last_name(node.value), frame.schema.with_relation(node.name)
    if holder == "cls" or holder[:1].isupper():
        return _named(frame, info.scope, node.value) or _own(frame, info)
    likely = _own(frame, info) if holder == "self" else frame.schema.called(holder)
    owners = [model for model in likely if node.name in model.relations] or related
    relations = (model.relations[node.name] for model in owners)
    return [frame.schema[key] for key in sorted({r.target for r in relations if r.many})]
