"""The code that Peewee runs when an object is saved or deleted."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.database import writing
from pagelint.flow.events.writes import SAVING, Occasion
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.values.domain import NONE, UNKNOWN, Value
from pagelint.orms.peewee.models import PACKAGES
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, argument
from pagelint.source import facts

LIBRARY = Library(packages=PACKAGES)
_SIGNALS: dict[str, tuple[Occasion, ...]] = {
    **dict.fromkeys(("playhouse.pre_save", "playhouse.post_save"), SAVING),
    **dict.fromkeys(("playhouse.pre_delete", "playhouse.post_delete"), ("delete",)),
}
_OVERRIDES: tuple[tuple[str, tuple[Occasion, ...]], ...] = (
    ("save", SAVING),
    ("delete_instance", ("delete",)),
)
# A receiver gets the sender, then the object.
_INSTANCE = 1


def _senders(frame: Frame, sender: object) -> list[str]:
    """The sender and its subclasses, as far as they send signals at all."""
    if sender is None:
        return [""]
    if not isinstance(sender, ClassInfo):
        return []
    models = [frame.schema[sender.key], *frame.schema.subclasses(sender.key)]
    return [m.key for m in models if m.orm == "peewee" and not m.abstract and _sends(frame, m.key)]


def _sends(frame: Frame, key: str) -> bool:
    cls = frame.index.find_class(key)
    bases = [b.dotted for b in (frame.index.mro(cls) if cls else ()) if isinstance(b, External)]
    return "peewee.Model" not in bases or any("signals" in base for base in bases)


@LIBRARY.entries.append
def _hooks(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    yield from writing.overrides(frame, subject, "peewee", _OVERRIDES)
    if not isinstance(subject, FunctionInfo):
        return
    module = subject.scope.module
    for node in subject.node.decorators:
        if isinstance(node, facts.Call):
            signal = frame.index.library_name(module, node.func)
            if (on := _SIGNALS.get(signal)) is not None:
                named = argument(node, 1, "sender")
                senders = _senders(frame, named and (frame.index.resolve(module, named) or UNKNOWN))
                yield writing.hook_entry(
                    subject, senders, "signal", on, _INSTANCE, ".pre_" in signal
                )


@LIBRARY.method("connect")
def _connect(frame: Frame, owner: Value, call: Call) -> Value | None:
    on = _SIGNALS.get(owner.name) if isinstance(owner, External) else None
    if on is None:
        return None
    receiver, sender = call.get(0, "receiver") or UNKNOWN, call.get(2, "sender")
    for key in _senders(frame, None if sender == NONE else sender):
        writing.hook(frame, key, "signal", on, receiver, call.site, _INSTANCE)
    return NONE
