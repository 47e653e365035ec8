"""Work that a hook puts off until the commit, or hands to a task queue."""

from __future__ import annotations

from pagelint.flow.database import writing
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.values.domain import NONE, Function, Term, Value

LIBRARY = Library()
_QUEUING = ("delay", "delay_on_commit", "apply_async", "apply_async_on_commit", "enqueue", "send")
# What Django's receivers and SQLAlchemy's listeners call the row.
_ROW_NAMES = ("instance", "target")


def _may_be_hook(frame: Frame) -> bool:
    """Elsewhere a task keeps no counter, and to follow every one would be slow."""
    name = frame.function.node.name if frame.function else ""
    return name in ("save", "delete", "<lambda>") or any(n in frame.names for n in _ROW_NAMES)


@LIBRARY.function("django.on_commit")
def _on_commit(frame: Frame, call: Call) -> Value | None:
    function = call.get(0, "func")
    if not isinstance(function, Function | Term) or not _may_be_hook(frame):
        return None
    writing.deferred(frame, function, Call(call.site))
    return NONE


@LIBRARY.method(*_QUEUING)
def _queue(frame: Frame, task: Value, call: Call) -> None:
    if isinstance(task, Function) and task.info.decorators and _may_be_hook(frame):
        writing.deferred(frame, task, Call(call.site, open=True))
