"""How fixes are written for Peewee."""

from pagelint.fixes.dialects import Dialect
from pagelint.fixes.dialects.peewee.counters import PeeweeCounters
from pagelint.fixes.dialects.peewee.counts import PeeweeCounts
from pagelint.fixes.dialects.peewee.pages import PeeweePages

DIALECT = Dialect(
    PeeweeCounts(),
    PeeweePages(),
    PeeweeCounters(),
    sql_of="sql = repr(query.sql())\n",
)
