"""What the analysis passes over, and tells only to those who ask for `--verbose`."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.flow.events import Action
from pagelint.source.codec import stored


@stored
@dataclass(slots=True, unsafe_hash=True)
class Skipped(Action):
    """Callers inherit it, since it is often they who supply what can't be read."""

    reason: str
