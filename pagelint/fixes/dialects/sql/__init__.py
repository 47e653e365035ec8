"""How fixes are written for raw SQL."""

from pagelint.fixes.dialects import Dialect
from pagelint.fixes.dialects.sql.counters import SqlCounters
from pagelint.fixes.dialects.sql.counts import SqlCounts
from pagelint.fixes.dialects.sql.pages import SqlPages

DIALECT = Dialect(
    SqlCounts(),
    SqlPages(),
    SqlCounters(),
    sql_of="sql = repr(query)  # the statement with its parameters\n",
)
