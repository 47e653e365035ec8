"""Finds the code that makes each model's rows, which tells whether its table grows."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.events import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.paging import Creation
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, FunctionInfo, Site, Variable, last_name
from pagelint.source import facts

LIBRARY = Library()
_ADMIN_CLASSES = ("Admin", "Inline", "ModelView", "SnippetViewSet")
_Found = Iterator[tuple[Model, str, Site]]


@LIBRARY.entries.append
def _entries(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(subject, ClassInfo):
        found, site = list(_declared(frame, subject)), subject.site(subject.node)
    else:
        found, site = [] if subject.nested else list(_called(frame, subject)), subject.site

    def run(frame: Frame) -> None:
        for model, how, place in found:
            frame.emit(Creation(model.key, how), place)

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
    if not models:
        return
    names = [*(base.name for base in frame.index.ancestors(cls)), *frame.index.library_bases(cls)]
    if any(name.endswith(("Form", "CreateView")) for name in names):
        how = "form"
    elif any(name.endswith(("Serializer", "Schema", "Mutation")) for name in names):
        how = "api"
    elif any(name.endswith(_ADMIN_CLASSES) for name in names):
        how = "admin"
    else:
        return
    yield from ((model, how, cls.site(cls.node)) for model in models)


def _called(frame: Frame, info: FunctionInfo) -> _Found:
    for node in frame.machine.syntax.usage(info.node).nodes.values():
        if not isinstance(node, facts.Call):
            continue
        name, site = last_name(node.func), info.scope.site(node)
        how = "bulk" if "bulk" in name or "insert" in name else "code"
        models = _named(frame, node.func)
        if name == "insert" and node.args:
            models = _named(frame, node.args[0])
        if not models and "create" in name and isinstance(node.func, facts.Attribute):
            models = _receiver(frame, info, node.func.value)
        elif name == "cls" and info.owner and (own := frame.schema.of_class(info.owner.key)):
            models = [own]
        yield from ((model, how, site) for model in models)


def _receiver(frame: Frame, info: FunctionInfo, node: facts.Node) -> list[Model]:
    """The models that `Model`, `Model.objects` or `row.relation` may stand for."""
    if not isinstance(node, facts.Attribute):
        return _named(frame, node)
    targets = {m.relations[node.name].target for m in frame.schema.with_relation(node.name)}
    if last_name(node.value) == "cls" and info.owner:
        targets = {own.key for own in [frame.schema.of_class(info.owner.key)] if own}
    return _named(frame, node.value) or [frame.schema[key] for key in sorted(targets)]
