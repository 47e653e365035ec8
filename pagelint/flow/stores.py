"""Assignments to the fields of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.values import Value
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


def note_store(
    frame: Frame, statement: facts.Node, target: facts.Node, owner: Value, value: Value
) -> None:
    """Called for `owner.name = value` and `owner[key] = value`, augmented assignments too."""
