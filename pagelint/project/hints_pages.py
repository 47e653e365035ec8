"""What names suggest about the size of a table, a page's offset and a total."""

from __future__ import annotations

from pagelint.project.hints import Hint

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
IDENTIFIER = Hint(
    "guid uuid token external_id public_id slug code email username hash",
    "that no two rows have the same value",
    "last",
)
RISING = Hint("seq sequence number time timestamp date created at", "a value that rises with time")
HEADING = Hint("title slug", "something that people write", "whole")
PASSWORD = Hint("password", "people")
REFERENCE = Hint("id uuid pk", "a reference to another row", "last")
REMOVED = Hint(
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
