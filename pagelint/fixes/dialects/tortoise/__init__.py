"""How fixes are written for Tortoise."""

from pagelint.fixes.dialects import Dialect
from pagelint.fixes.dialects.tortoise.counters import TortoiseCounters
from pagelint.fixes.dialects.tortoise.counts import TortoiseCounts
from pagelint.fixes.dialects.tortoise.pages import TortoisePages

DIALECT = Dialect(
    TortoiseCounts(),
    TortoisePages(),
    TortoiseCounters(),
    sql_of="sql = query.sql(params_inline=True)\n",
)
