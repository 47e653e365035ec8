"""How fixes are written for SQLAlchemy."""

from pagelint.fixes.dialects import Dialect
from pagelint.fixes.dialects.sqlalchemy.counters import SQLAlchemyCounters
from pagelint.fixes.dialects.sqlalchemy.counts import SQLAlchemyCounts
from pagelint.fixes.dialects.sqlalchemy.pages import SQLAlchemyPages

DIALECT = Dialect(
    SQLAlchemyCounts(),
    SQLAlchemyPages(),
    SQLAlchemyCounters(),
    sql_of="""\
compiled = getattr(query, "statement", query).compile()
sql = repr((str(compiled), compiled.params))
""",
)
