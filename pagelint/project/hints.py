"""What names suggest. A name is a hint where the code shows nothing else, and never outranks it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from pagelint.project.schema import snake_case

# Things that happen and are never taken back.
_EVENTS = frozenset(
    ("view", "hit", "click", "download", "visit", "impression", "attempt", "retry", "login", "play")
) | {"pageview", "try", "failure", "error", "lifetime", "ever", "alltime", "sent", "redirect"}
# Numbers that are raised, yet count nothing.
_ORDINALS = frozenset(
    ("position", "pos", "positionid", "order", "ordering", "sort", "index", "idx", "rank", "level")
) | {"depth", "priority", "year", "month", "day", "lft", "rght", "weight", "offset", "id"}
_ORDINALS |= {"at", "timestamp"}
_AMOUNTS = frozenset(("quantity", "qty", "amount", "price", "balance", "cent", "size"))
_SERIALS = frozenset(("version", "revision", "rev", "sequence", "seq", "serial", "next", "last"))
_COUNTING = frozenset(("count", "num", "number", "total", "n", "nb", "cnt", "of", "counter"))
_REMOVED = re.compile(r"(is_|date_)?(soft_)?(deleted|removed|trashed|discarded)(_at|_on|_date)?")
_RECOUNTING = re.compile(
    r"recount|recalc|recompute|reconcil|resync|synchroni[sz]e|update_dependent|denormali[sz]e"
    r"|^reinit_|^(refresh|update|rebuild|reset|sync|fix)_\w*(count|total|stat|tracker)"
)


def words(name: str) -> list[str]:
    """The words of a name, in the singular."""
    parts = [part for part in re.split(r"[\W_]+", snake_case(name)) if part]
    return [
        re.sub(r"(?<=ss)es$|(?<=x)es$|(?<=[cs]h)es$|(?<!s)s$", "", re.sub("ies$", "y", part))
        for part in parts
    ]


@lru_cache(maxsize=8192)
def _phrase(name: str) -> str:
    return f" {' '.join(words(name))} "


@dataclass(frozen=True)
class Hint:
    """Whole words to look for in a name, in any case and number, and what a match suggests.

    `terms` are separated by spaces; a term of several words is joined by "_": "per_page size".
    """

    terms: str
    suggests: str
    where: Literal["anywhere", "first", "last", "whole"] = "anywhere"

    @cached_property
    def _phrases(self) -> tuple[str, ...]:
        return tuple(_phrase(term) for term in self.terms.split())

    def __call__(self, name: str) -> str:
        """The reason to show the user if the name matches, else ""."""
        found = _phrase(name)
        if self.where == "whole":
            matches = found in self._phrases
        elif self.where == "first":
            matches = found.startswith(self._phrases)
        elif self.where == "last":
            matches = found.endswith(self._phrases)
        else:
            matches = any(phrase in found for phrase in self._phrases)
        return f"the name `{name}` suggests {self.suggests}" if matches else ""


def is_named_after(field: str, *names: str) -> bool:
    """Whether "unread_notifications" is named after, say, "Notification"."""
    parts = [word for word in words(field) if word not in _COUNTING]
    # The last word is the thing counted, unless another is in the plural.
    own = {*parts[-1:], *(word for word in parts if word not in field.lower().split("_"))}
    return any(words(name.removesuffix("_set"))[-1:] == [word] for name in names for word in own)


def is_tally(field: str) -> bool:
    return not (_EVENTS | _SERIALS).isdisjoint(words(field))


def is_ordinal(field: str) -> bool:
    parts = words(field)
    plural = field.endswith("s") and parts[-1:] == ["order"]
    return not plural and _COUNTING.isdisjoint(parts) and not _ORDINALS.isdisjoint(parts[-1:])


def is_amount(field: str) -> bool:
    return not _AMOUNTS.isdisjoint(words(field)) and "count" not in words(field)


def marks_removal(field: str) -> bool:
    return _REMOVED.fullmatch(field) is not None


def recounts(function: str) -> bool:
    return _RECOUNTING.search(function) is not None
