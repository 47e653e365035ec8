"""The code that Django runs when rows are written: overrides and the receivers of signals."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.database import writing
from pagelint.flow.events.guards import Expression, Guard
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import SAVING, Hook, HookKind, Occasion, Sent, Write
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import expressions
from pagelint.flow.values.domain import NONE, Function, Items, Row, Term, Value, options, string
from pagelint.orms.common import model_key
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

_SIGNALS: dict[str, tuple[HookKind, tuple[Occasion, ...]]] = {
    "django.pre_save": ("signal", SAVING),
    "django.post_save": ("signal", SAVING),
    "django.pre_delete": ("signal", ("delete",)),
    "django.post_delete": ("signal", ("delete",)),
    "django.m2m_changed": ("link", ("insert", "delete")),
}
_OWN_SIGNAL = "django.Signal"
_LIFECYCLE: dict[str, tuple[Occasion, ...]] = {
    "create": ("insert",),
    "update": ("update",),
    "save": SAVING,
    "delete": ("delete",),
}


def register(library: Library) -> None:
    library.watches += ("django_lifecycle",)
    library.entries += [_overrides, _receivers, _lifecycle]
    library.function(_OWN_SIGNAL)(lambda frame, call: call.as_term(_OWN_SIGNAL))
    library.method("connect")(_connect)
    library.method("send", "send_robust", "asend", "asend_robust")(_send)


def _overrides(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    return writing.overrides(frame, subject, "django", [("save", SAVING), ("delete", ("delete",))])


def _receivers(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(subject, FunctionInfo) or "receiver" not in subject.decorators:
        return

    def run(frame: Frame) -> None:
        for node in subject.node.decorators:
            if isinstance(node, facts.Call) and last_name(node) == "receiver":
                given, sender = argument(node, 0, "signal"), keyword(node, "sender")
                signals = expressions.evaluate(frame, given) if given else NONE
                value = expressions.evaluate(frame, sender) if sender else None
                for signal in signals.items if isinstance(signals, Items) else (signals,):
                    _declare(frame, signal, Function(subject), value, sender, subject.site)

    yield Entry(Root("framework", f"{subject.key}:hook", subject.site), run)


def _connect(frame: Frame, signal: Value, call: Call) -> None:
    sender = call.get(1, "sender"), call.node(1, "sender")
    for function in options(call.get(0, "receiver") or NONE):
        if isinstance(function, Function):
            _declare(frame, signal, function, *sender, function.info.site)


def _declare(
    frame: Frame,
    signal: Value,
    function: Function,
    sender: Value | None,
    node: facts.Node | None,
    site: Span,
) -> None:
    if isinstance(signal, Term) and signal.name == _OWN_SIGNAL and frame.is_root:
        frame.emit(Hook("", "custom", (), function.info.key, signal=signal.site), site)
    elif isinstance(signal, External) and signal.name in _SIGNALS:
        kind, on = _SIGNALS[signal.name]
        for key in _senders(frame, sender, node):
            before, classes = ".pre_" in signal.name, () if key else _field_classes(frame)
            writing.hook(
                frame,
                key,
                kind,
                on,
                function,
                site,
                "instance",
                before=before,
                field_classes=classes,
            )


def _field_classes(frame: Frame) -> tuple[str, ...]:
    """The project's field classes that the function belongs to or names."""
    if frame.function is None:
        return ()
    nodes = walk(frame.function.node.body.get(), bodies=True)
    named = [n for n in nodes if isinstance(n, facts.Name | facts.Attribute)]
    found = [frame.function.owner, *(frame.index.resolve(frame.scope.module, n) for n in named)]
    return tuple(
        cls.key
        for cls in dict.fromkeys(one for one in found if isinstance(one, ClassInfo))
        if any(base.endswith("Field") for base in frame.index.library_bases(cls))
    )


def _lifecycle(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    """django-lifecycle runs the methods marked `@hook` from the model's `save` and `delete`."""
    model = frame.schema.models.get(subject.key)
    if model is None or model.abstract or "django_lifecycle" not in frame.machine.packages:
        return
    assert isinstance(subject, ClassInfo)
    members = [frame.index.member(subject, name) for name in model.members]

    def run(frame: Frame) -> None:
        for info in (one for one in members if isinstance(one, FunctionInfo)):
            for node in info.node.decorators:
                if not isinstance(node, facts.Call) or last_name(node) != "hook":
                    continue
                given = argument(node, 0, "hook")
                moment = str(frame.index.constant(info.scope, given) or last_name(given)).lower()
                when, _, occasion = moment.partition("_")
                if on := _LIFECYCLE.get(occasion):
                    tests, hook = _lifecycle_tests(frame, info, node), Function(info)
                    before = when == "before"
                    writing.hook(
                        frame, model.key, "override", on, hook, info.site, 0, tests, before=before
                    )

    yield Entry(Root("framework", f"{subject.key}:lifecycle", subject.site(subject.node)), run)


def _lifecycle_tests(frame: Frame, info: FunctionInfo, node: facts.Call) -> tuple[Guard, ...]:
    """`when="f", is_now=x` is read as a comparison; of any other condition, only its fields."""
    given = {k.name: k.value for k in node.keywords if k.name not in ("on_commit", "priority")}
    field = frame.index.constant(info.scope, given.get("when"))
    value = frame.index.constant(info.scope, given.get("is_now"))
    if given.keys() == {"when", "is_now"} and isinstance(value, str | int):
        sides = Expression("path", ("self", str(field))), Expression("constant", value=value)
        return (Guard(Expression("==", parts=sides), True),)
    names = [n.value for n in walk(given.values()) if isinstance(n, facts.Constant)]
    read = tuple(Expression("path", ("self", name)) for name in names if isinstance(name, str))
    return (Guard(Expression("other", value=node.start, parts=read), True),) if given else ()


def _senders(frame: Frame, sender: Value | None, node: facts.Node | None) -> list[str]:
    if sender is None or sender == NONE:
        return [""]
    keys = []
    for one in options(sender):
        key, name = model_key(frame, one), string(one) or last_name(node)
        named = frame.schema.named(name, frame.scope.path) if key is None else None
        unseen = FOREIGN + name.rpartition(".")[2] if string(one) else ""
        keys.append(key or (named.key if named else unseen))
    return keys


def _send(frame: Frame, signal: Value, call: Call) -> None:
    sender = call.get(0, "sender")
    key = (sender.model if isinstance(sender, Row) else model_key(frame, sender)) or ""
    if isinstance(signal, Term) and signal.name == _OWN_SIGNAL and signal.site:
        frame.emit(Sent(signal.site, key), call.site)
    elif isinstance(signal, External) and signal.name in _SIGNALS:
        # The code makes up for a bulk write by sending the signal itself.
        kind, on = _SIGNALS[signal.name]
        frame.emit(Write("django", key, on[0], "send", (kind,), bulk=False), call.site)
