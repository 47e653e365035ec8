"""Which files are read, and the limits past which one is refused."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
TEMPLATE_SUFFIXES = (
    ".html",
    ".htm",
    ".xhtml",
    ".jinja",
    ".jinja2",
    ".j2",
    ".djhtml",
    ".dtl",
    ".tpl",
    ".mjml",
    ".txt",
    ".xml",
)

MAX_BYTES = 2 << 20
# Brackets inside brackets, blocks inside blocks, and template tags inside tags.
MAX_NESTING = 100
# Operators, attributes, calls, filters, adjacent strings and `elif`s that hang on one another.
MAX_CHAIN = 1000

TOO_DEEP = f"the code is nested more than {MAX_NESTING} levels deep"
TOO_LONG = f"more than {MAX_CHAIN} operators, calls or branches are chained"

_is_owned = False


def own_process() -> None:
    """Says that no other program runs in this process, which allows changes to the interpreter.

    Without this, the recursion limit, the collector and LibCST's classes are left alone.
    """
    global _is_owned
    if not _is_owned:
        _is_owned = True
        # At exit, Python would search all that the analysis built, only to free it.
        atexit.register(gc.freeze)


def is_owned() -> bool:
    return _is_owned


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Let Python code recurse through the deepest tree that the limits admit."""
    if not _is_owned:
        yield
        return
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + 10 * MAX_CHAIN)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def _on_a_roomy_stack(work: Callable[[], T]) -> T:
    """CPython maps and unmaps a piece of its frame stack each time that calls cross into it, which
    costs the analysis a tenth of its time. One huge frame leaves it a piece that is large enough.
    """

    def call() -> T:
        return work()

    call.__code__ = call.__code__.replace(co_stacksize=140_000)
    return call()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees have no cycles, and looking for some would take as long as building them."""
    was_enabled = _is_owned and gc.isenabled()
    if was_enabled:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This moves all that was built to the oldest generation, or it would be searched now.
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def with_room(work: Callable[[], T]) -> T:
    """Runs work on the facts, which recurses deeply and builds many objects."""
    with collector_paused(), room_to_recurse():
        return _on_a_roomy_stack(work)
