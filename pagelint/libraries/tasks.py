"""Work that a hook puts off until the commit, or hands to a task queue."""

from __future__ import annotations

from pagelint.flow.database import writing
from pagelint.flow.events.pages import Page
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls
from pagelint.flow.values.domain import NONE, UNKNOWN, Function, Term, Value
from pagelint.flow.values.query import STEP
from pagelint.project.symbols import keyword
from pagelint.source import facts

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


@LIBRARY.method(*_QUEUING, "s", "si")
def _queue(frame: Frame, task: Value, call: Call) -> None:
    if not isinstance(task, Function) or not task.info.decorators:
        return
    if call.name in _QUEUING and _may_be_hook(frame):
        writing.deferred(frame, task, Call(call.site, open=True))
    if frame.repetitions and (given := _arguments(call)).flags & STEP:
        # A loop that hands each task its own span of a table walks that table in batches.
        first = len(frame.events)
        calls.call(frame, task, _with_self(task, given))
        frame.events[first:] = [e for e in frame.events[first:] if isinstance(e.action, Page)]


def _arguments(call: Call) -> Call:
    """`apply_async` takes the task's arguments as a tuple and a dictionary."""
    if not call.name.startswith("apply_async"):
        return call
    args, keywords = call.get(0, "args"), call.get(1, "kwargs")
    return Call(call.site, getattr(args, "items", ()), getattr(keywords, "entries", ()))


def _with_self(task: Function, call: Call) -> Call:
    """Celery's `bind=True` passes the task itself first."""
    marks = (node for node in task.info.node.decorators if isinstance(node, facts.Call))
    if not any(getattr(keyword(node, "bind"), "value", None) is True for node in marks):
        return call
    return Call(call.site, (UNKNOWN, *call.args), call.keywords)
