"""Spreads work over processes, and survives the death of any of them."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar

from pagelint.source.limits import own_process

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Item = TypeVar("Item")
Result = TypeVar("Result")
# Called with the stage's name, the files done and the files in all.
Progress = Callable[[str, int, int], None]


def can_fork() -> bool:
    """Whether workers inherit this process's memory, so that `spread` can take a closure."""
    return hasattr(os, "fork") and sys.platform != "darwin" and threading.active_count() == 1


def spread(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    processes: int,
    lost: Callable[[Item], Result] | None = None,
    in_runs: bool = False,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in any order. Results must be picklable.

    Items are handed out one at a time: in order or, with `in_runs`, so that neighbours go to the
    same worker. What the workers don't finish is done in this process, so an exception is raised
    as it would be without them. Only an item that kills two workers is given to `lost` instead,
    if there is one.
    """
    work = list(items)
    waiting = deque(range(len(work)))
    if min(processes, len(work)) > 1:
        import multiprocessing  # slow to import, and a warm run has no use for it

        # flake8's workers are daemons, which may have no children.
        if not multiprocessing.current_process().daemon:
            yield from _pooled(function, work, waiting, processes, lost or function, in_runs)
    for index in waiting:
        yield function(work[index])


def _pooled(
    function: Callable[[Item], Result],
    work: list[Item],
    waiting: deque[int],
    processes: int,
    lost: Callable[[Item], Result],
    in_runs: bool,
) -> Iterator[Result]:
    """Do the waiting work; leave the rest of it waiting if no worker can be started."""
    from multiprocessing.connection import wait

    forks = can_fork()
    workers: dict[Any, BaseProcess] = {}
    # The item that each worker has in hand; None until it has said that it is up.
    held: dict[Any, int | None] = {}
    fatal: set[int] = set()

    def start() -> None:
        with suppress(OSError):
            pipe, process = _start(function, work if forks else None, list(workers))
            workers[pipe], held[pipe] = process, None

    try:
        for _ in range(min(processes, len(work))):
            start()
        while held:
            pipe: Any = wait(list(held))[0]
            # Moved to the end, so that no worker is kept waiting by a quicker one.
            index = held.pop(pipe)
            try:
                results = pipe.recv()
            except (EOFError, OSError):
                if index in fatal:
                    yield lost(work[index])
                elif index is not None:
                    fatal.add(index)
                    waiting.appendleft(index)
                if index is not None and waiting:
                    start()
                continue
            if waiting:
                following = _neighbour(waiting, index) if in_runs else waiting[0]
                waiting.remove(following)
                held[pipe] = following
                with suppress(OSError):
                    pipe.send(following if forks else work[following])
            if index is not None:
                yield results[0] if results else function(work[index])
    finally:
        for pipe, process in workers.items():
            process.kill()
            process.join()
            pipe.close()


def _neighbour(waiting: deque[int], last: int | None) -> int:
    """The item after a worker's last; failing that, the middle of the longest run that is left."""
    if last is not None and last + 1 in waiting:
        return last + 1
    if 0 in waiting:
        return 0
    runs = groupby(enumerate(sorted(waiting)), key=lambda pair: pair[1] - pair[0])
    longest = max((list(run) for _, run in runs), key=len)
    return longest[len(longest) // 2][1]


def _start(
    function: Callable[[Any], object], inherited: Sequence[object] | None, pipes: list[Connection]
) -> tuple[Connection, BaseProcess]:
    from multiprocessing import get_context

    context = get_context("spawn") if inherited is None else get_context("fork")
    ours, theirs = context.Pipe()
    unused = [] if inherited is None else [*pipes, ours]
    process = context.Process(
        target=_serve, args=(function, inherited, theirs, unused), daemon=True
    )
    with theirs:
        process.start()
    return ours, process


def _serve(
    function: Callable[[Any], object],
    inherited: Sequence[object] | None,
    pipe: Connection,
    unused: list[Connection],
) -> None:
    own_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With the parent's ends closed here, its death ends this process too.
    for other in unused:
        other.close()
    with suppress(EOFError, OSError):
        pipe.send(())
        while True:
            message = pipe.recv()
            try:
                pipe.send((function(message if inherited is None else inherited[message]),))
            except Exception:
                pipe.send(())
