"""What names suggest. A name is a hint where the code shows nothing else, and never outranks it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from pagelint.project.schema import snake_case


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


# Stored counters

COUNTING = Hint("count counter cnt num number total nb n", "a count")
_EVENT = Hint(
    "view pageview hit click download visit impression play redirect attempt try retry login "
    "failure error sent received processed lifetime ever alltime",
    "a tally of events, which is not meant to fall",
)
_SERIAL = Hint(
    "version revision rev sequence seq serial next last", "a serial number, which does not fall"
)
_ORDINAL = Hint(
    "position pos order ordering sort index idx rank level depth priority weight offset id "
    "lft rght year month day at timestamp",
    "a position or a time, not a count",
    "last",
)
_AMOUNT = Hint("quantity qty amount price balance cent size", "an amount, not a count")
RETRIES = Hint("attempt retry try", "a number of retries, where a lost one costs one more")
BACKGROUND = Hint("task job cron celery worker command cli", "code that no request waits for")
VERSION_STAMP = Hint("version revision nonce", "a stamp that only has to change", "last")
RUNNING_TOTAL = Hint("balance credit stock point score", "a running total")
REMOVED = Hint("deleted removed trashed discarded", "a soft deletion")
NEW_ROW = Hint("created creating adding new", "a test for a new row", "last")
_RECOUNT = Hint(
    "recount recalc recalculate recompute reconcile resync synchronize synchronise "
    "denormalize denormalise reinit backfill",
    "a recount",
)
_REFRESH = Hint("refresh update rebuild reset sync fix", "a recount", "first")
_TOTALS = Hint("count counter total stat statistic", "a recount")
DATABASE_LOCK = Hint("advisory for_update", "that a lock is held")
LOCKING = Hint(
    f"lock locked mutex exclusive immediate serializable {DATABASE_LOCK.terms}",
    DATABASE_LOCK.suggests,
)
JOB = Hint("task job cron schedule scheduler scheduled periodic actor", "a scheduled job")
COMMAND = Hint("command", "a command")
MOVING = Hint("move transfer reassign reparent merge relocate", "that a stored row is moved")
MAKING = Hint("create new add save form init import", "that the row is a new one")
FILTERING_OUT = Hint(
    "exclude difference values_list existing", "that the stored rows were taken out first"
)
CONNECTION = Hint("conn connection", "a connection, on which no session event fires")
SESSION = Hint("session sess dbsession", "a session")
SHORT_SESSION = Hint("s db", "a session", "whole")
_CRON = Hint("cron cronjob", "a job of which one runs at a time")
_SCRIPT_FOLDER = Hint("command script", "code that is run by hand", "whole")
_TEST_FOLDER = Hint("test testing fixture faker", "test code or sample data", "whole")
_TEST_FILE = Hint("test conftest fake populate dummy", "test code or sample data")


def is_named_after(field: str, *names: str) -> bool:
    """Whether "unread_notifications" is named after, say, "Notification"."""
    parts = [word for word in words(field) if word != "of" and not COUNTING(word)]
    # The last word is the thing counted, unless another is in the plural.
    own = {*parts[-1:], *(word for word in parts if word not in field.lower().split("_"))}
    return any(words(name.removesuffix("_set"))[-1:] == [word] for name in names for word in own)


def tally(field: str) -> str:
    return _EVENT(field) or _SERIAL(field)


def ordinal(field: str) -> str:
    """`orders` and `total_weight` are not."""
    return "" if COUNTING(field) or field.endswith("orders") else _ORDINAL(field)


def amount(field: str) -> str:
    return "" if "count" in words(field) else _AMOUNT(field)


def recount(function: str) -> str:
    return _RECOUNT(function) or (_REFRESH(function) and _TOTALS(function))


def script(path: str) -> str:
    """Code that somebody runs by hand now and then."""
    return next(filter(None, map(_SCRIPT_FOLDER, path.split("/")[:-1])), "") or test_code(path)


def runs_alone(path: str) -> str:
    return script(path) or _CRON(path)


def test_code(path: str) -> str:
    *folders, file = path.split("/")
    return next(filter(None, map(_TEST_FOLDER, folders)), "") or _TEST_FILE(file)
