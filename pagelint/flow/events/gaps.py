"""Events that record what flow does not know."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.flow.events.trace import Action
from pagelint.flow.values.domain import Origin
from pagelint.flow.values.query import PARAM
from pagelint.source.codec import stored


@stored
@dataclass(slots=True, unsafe_hash=True)
class NotQuery(Action):
    """On some path, what is counted, measured or paged here is not known to be a query.

    Its site is the one that a `Count` or `Measure` of a query has at the same expression.
    """

    # A method's name, "len", "slice" or "paginator".
    operation: str
    # What the value is, such as "a list"; "" if it is unknown.
    kind: str
    flags: int = 0
    # Since where it is unknown, and why. Only a detailed analysis records it.
    origin: Origin | None = None

    def is_assumed(self) -> bool:
        return not self.kind and bool(self.flags & PARAM)
