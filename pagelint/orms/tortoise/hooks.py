"""The code that Tortoise runs when an object is saved or deleted."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.database import writing
from pagelint.flow.events.writes import SAVING, Occasion
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.values.domain import NONE, UNKNOWN, Value
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, External, FunctionInfo
from pagelint.source import facts

LIBRARY = Library(packages=("tortoise",))
_SIGNALS: dict[str, tuple[Occasion, ...]] = {
    **dict.fromkeys(("tortoise.pre_save", "tortoise.post_save"), SAVING),
    **dict.fromkeys(("tortoise.pre_delete", "tortoise.post_delete"), ("delete",)),
}
_OVERRIDES: tuple[tuple[str, tuple[Occasion, ...]], ...] = (
    ("save", SAVING),
    ("delete", ("delete",)),
)
# A listener gets the sender, then the object.
_INSTANCE = 1


@LIBRARY.entries.append
def _hooks(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    yield from writing.overrides(frame, subject, "tortoise", _OVERRIDES)
    if not isinstance(subject, FunctionInfo):
        return
    module = subject.scope.module
    for node in subject.node.decorators:
        if isinstance(node, facts.Call):
            signal = frame.index.library_name(module, node.func)
            if (on := _SIGNALS.get(signal)) is not None:
                senders = [frame.index.resolve(module, named) for named in node.args]
                keys = [cls.key for cls in senders if isinstance(cls, ClassInfo)]
                yield writing.hook_entry(subject, keys, "signal", on, _INSTANCE, ".pre_" in signal)


def register_listener(frame: Frame, model: Model, call: Call) -> Value:
    signal, listener = call.get(0, "signal"), call.get(1, "listener") or UNKNOWN
    on = _SIGNALS.get(signal.name) if isinstance(signal, External) else None
    if on is not None:
        writing.hook(frame, model.key, "signal", on, listener, call.site, _INSTANCE)
    return NONE
