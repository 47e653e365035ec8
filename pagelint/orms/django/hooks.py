"""The code that Django runs when rows are written: overrides and the receivers of signals."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.database import writing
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

_SIGNALS: dict[str, tuple[HookKind, tuple[Occasion, ...]]] = {
    "django.pre_save": ("signal", SAVING),
    "django.post_save": ("signal", SAVING),
    "django.pre_delete": ("signal", ("delete",)),
    "django.post_delete": ("signal", ("delete",)),
    "django.m2m_changed": ("link", ("insert", "delete")),
}
_OWN_SIGNAL = "django.Signal"


def register(library: Library) -> None:
    library.entries += [_overrides, _receivers]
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
            writing.hook(frame, key, kind, on, function, site, "instance")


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
