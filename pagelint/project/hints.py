"""What names suggest. A name is a hint where the code shows nothing else, and never outranks it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from pagelint.project.schema import snake_case

_WORD = re.compile(r"[^\W_]+")
_PLURAL = re.compile(r"(?<=ss)es$|(?<=x)es$|(?<=[cs]h)es$|(?<!s)s$")


def words(name: str) -> list[str]:
    """The words of a name, in the singular."""
    return [
        _PLURAL.sub("", re.sub("ies$", "y", part)) if part[-1] == "s" else part
        for part in _WORD.findall(snake_case(name))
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

    @cached_property
    def _answers(self) -> Callable[[str], str]:
        return lru_cache(maxsize=4096)(self._answer)

    def __call__(self, name: str) -> str:
        """The reason to show the user if the name matches, else ""."""
        return self._answers(name)

    def _answer(self, name: str) -> str:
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
FUNDS = Hint("balance credit stock amount quantity qty", "money or stock")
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
_SUITE = Hint("unit_test unittest testsuite integration_test functional_test", "test code", "whole")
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
    return next(filter(None, map(_TEST_FOLDER, folders)), "") or _TEST_FILE(file) or suite(path)


def suite(path: str) -> str:
    """Tests in a folder that the default `exclude` does not name."""
    return next(filter(None, map(_SUITE, path.split("/")[:-1])), "")


# Models

LOG = Hint("log audit history journal changelog", "a log")
LOG_ENTRY = Hint(
    "event activity ping metric measurement reading trace span run execution delivery attempt"
    " visit hit transaction sample",
    "a log",
    "last",
)
STREAM = Hint(
    "post comment message status topic thread reply submission order payment issue alert"
    " notification revision vote run execution job",
    "rows that every use of the site adds to",
    "last",
)
PERSON = Hint("user profile member person people customer subscriber", "people", "last")
LOGIN = Hint("email username", "people")
SIGN_UP = Hint("register registration signup sign_up", "that people sign up")
TENANT = Hint(
    "tenant organization organisation org workspace company site project store"
    " shop forum board channel",
    "a parent that holds much of the table",
    "last",
)
CONFIGURATION = Hint(
    "setting preference config configuration variable flag role permission rule policy layout"
    " template webhook credential integration provider plugin theme language locale country"
    " currency category type tag label admin administrator",
    "a short list",
    "last",
)
CONTAINER = Hint(
    "group team organization organisation tenant workspace project site key token invite"
    " invitation application client address device",
    "a modest table",
    "last",
)
FRAMEWORK_TABLE = Hint(
    "group permission contenttype content_type site flatpage flat_page",
    "a table that only administrators fill",
    "whole",
)

# Columns and their values

POSITION = Hint(
    "position order ordering sort sort_order sortorder sort_key sortkey sort_index display_order"
    " order_index menu_order sort_position",
    "rows that people arrange by hand",
    "whole",
)
SERIAL = Hint(
    "position order ordering index idx number no seq sequence serial version revision line",
    "a serial number",
)
UNIQUE_VALUE = Hint(
    "guid uuid token external_id public_id slug code email username hash",
    "that no two rows have the same value",
    "last",
)
RISING = Hint("seq sequence number time timestamp date created at", "a value that rises with time")
HEADING = Hint("title slug", "something that people write", "whole")
PASSWORD = Hint("password", "people")
REFERENCE = Hint("id uuid pk", "a reference to another row", "last")
SET_ASIDE = Hint(
    "deleted removed hidden banned archived spam trashed disabled blocked suspended private draft",
    "rows that are set aside",
)
SHOWN = Hint("active published public visible enabled approved live listed", "ordinary rows")
SETTLED = Hint(
    "resolved approved processed handled reviewed moderated read seen done closed completed"
    " complete finished sent",
    "work that is over",
)
WAITING = Hint(
    "pending open unread queued running waiting failed draft new unapproved",
    "rows that wait to be handled",
)

# Paths, classes and decorators

STAFF = Hint(
    "admin administration dashboard management manage backoffice staff superuser panel"
    " moderator moderation mod",
    "code for staff",
)
STAFF_CHECK = Hint("admin administrator staff superuser moderator", "code for staff")
PRESENT = Hint("timedelta now today", "a time near the present", "whole")
LOOKUP = Hint("search autocomplete select2 typeahead suggest suggestion", "a search")
SELDOM = Hint(
    "stat statistic about metric status health info telemetry monitor debug setup",
    "a page that is seldom opened",
)
EXPORT = Hint("export download csv xlsx dump backup sitemap stream", "an export")
SCRIPT = Hint("cli command script tool", "a command that is run by hand")
PERMISSION = Hint("permission_required", "code for staff", "whole")
SEEDING = Hint(
    "migration alembic fixture populate seed factory demo install setup bootstrap testutils"
    " testing fake faker mock dummy example sampledata",
    "code that fills a new database",
)
CREATING = Hint("create add new", "code that creates rows")
CREATING_AFFIX = Hint("create add new view form", "code that creates rows", "whole")
STORING = Hint(
    "save asave add append extend merge commit flush create acreate insert store persist",
    "a call that stores a row",
)
COPYING = Hint("copy clone duplicate", "a copy")
CACHING = Hint("cache redis", "a cache")

# Variables and keys

OFFSET = Hint("page pageno pagenum offset off skip start begin bottom first from", "an offset")
TOTAL = Hint("total", "the total of a list")
PAGES = Hint("num_pages page_count n_pages total_pages max_page last_page", "a total", "whole")
COUNT = Hint("count", "a count", "last")
OF_THE_PAGE = Hint("page shown returned current batch chunk fetched loaded", "one page's rows")
CURSOR = Hint("cursor marker page_token continuation last_seen", "a cursor")
EDGE = Hint("after before", "a cursor", "whole")
LAST = Hint("last prev previous", "the last row of a page", "first")
LAST_VALUE = Hint(
    "last prev previous last_row last_item last_value prev_value",
    "the last row of a page",
    "whole",
)
NEWEST = Hint("last latest newest", "the newest row", "first")
LIST_TOTAL = Hint(
    "total count num number n item row record result page filtered", "a list's total", "whole"
)


# Scripts

SCRIPT_FOLDER = Hint(
    "script command cli bin tool seed fixture demo example", "a script that is run by hand", "whole"
)
SCRIPT_ENTRY = Hint("command manage cli", "a command that is run by hand", "whole")


# Decorators, request parameters and modules

MEMOISING = Hint(
    "cache cached cachedmethod cachedproperty alru memo memoize memoized memoise memoised reify"
    " lazy lazyproperty",
    "that the function's result is kept",
)
# `@never_cache` and `@cache_control` set headers; `@clear_cache` runs the function every time.
NOT_MEMOISING = Hint(
    "never no control clear invalidate reset flush expire bust",
    "that the function runs on every call",
)
PAGE_SIZE = Hint(
    "limit size per_page perpage pagesize pagelen pagelength count row length take top first max"
    " maximum maxresult n num",
    "a number of rows",
)
IDENTIFIER = Hint("id name", "that it identifies something", "last")
CONFIRMATION = Hint("confirm confirmation", "a page that only asks for confirmation")
SORTING = Hint("order ordering sort sorting", "that it sorts the rows")
EAGER_LOADING = Hint(
    "prefetch prefetching optimize optimized optimizer optimization eager flex_fields",
    "that it adds the eager loads which the serializer needs",
)
GENERATED_MODULE = Hint(
    "version local secret generated pb2 grpc", "a module that is made at install time"
)
CURRENT_USER = Hint(
    "current_user active_user authenticated_user verified_user logged_in_user current_account",
    "the signed-in user",
)


# Flow

BATCH_SIZE = Hint("batch chunk batchsize chunksize", "the size of a batch")
CLASS_LOADER = Hint("class import_string", "that it loads a class by its dotted name")
PREFETCHED = Hint("prefetch prefetched", "what an eager load has put on the row")
SAVING = Hint("save asave delete adelete", "that a row saves or deletes itself", "last")


# Query methods

GIVES_NO_QUERY = Hint(
    "get create add make new update delete remove bulk has is can count total sum rebuild move "
    "insert save set normalize",
    "a method that gives no query",
    "first",
)
ORM_SESSION = Hint("session sess db database dbsession", "a database session")
TABLELESS_BASE = Hint("base abstract mixin model", "a base class without a table")
PAGE_ARGUMENT = Hint("page pagenum pageno", "a page's number")


# Caches and indexes

STORE = Hint("cache redis", "a cache", "last")
REDIS = Hint("redis", "a Redis client")
MEANS = Hint(
    "db conn connection cursor using session db_session refresh force_refresh force",
    "a means of running the query, and no part of its scope",
    "whole",
)
TIME = Hint("now now_dt today ttl timeout max_age", "the time, which an expiry covers", "whole")
AGE = Hint(
    "now utcnow today time monotonic version generation stamp timestamp modified updated ttl",
    "that the code minds the entry's age",
)
# Sort options reach queries through forms, tables and settings, where flow can't follow them.
SEARCH = Hint(
    "order ordering sort sortable filter filterset where exclude having latest earliest "
    "list_display q max min",
    "a search or a sort",
)
