"""The statements of a template that do nothing unless the context gives them something.

A base template is followed again for each page, and most of it reads nothing that the page has.
"""

from __future__ import annotations

from functools import partial

from pagelint.flow.frame import Frame
from pagelint.flow.python import statements
from pagelint.source import facts


def worth_following(frame: Frame, body: tuple[facts.Node, ...]) -> list[facts.Node]:
    part_of, given, kept = frame.machine.syntax.part, frame.names.keys(), []
    for node in body:
        part = part_of(node)
        if not given.isdisjoint(part.names) or not (
            part.prints or (part.closed and _is_idle(frame, node))
        ):
            kept.append(node)
    return kept


def _is_idle(frame: Frame, node: facts.Node) -> bool:
    return frame.index.memo.get(("idle", node), partial(_does_nothing, frame, node), False)


def _does_nothing(frame: Frame, node: facts.Node) -> bool:
    """With no depth left, any call of the project's code shows as one that was cut off."""
    trial = Frame(frame.machine, frame.scope, depth=0, is_root=True)
    ending = statements.in_template(trial, [node])
    return not (ending or trial.jumps or trial.events or trial.cut or trial.reached)
