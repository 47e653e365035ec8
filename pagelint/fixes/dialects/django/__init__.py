"""How fixes are written for Django."""

from pagelint.fixes.dialects import Dialect
from pagelint.fixes.dialects.django.counters import DjangoCounters
from pagelint.fixes.dialects.django.counts import DjangoCounts
from pagelint.fixes.dialects.django.pages import DjangoPages

DIALECT = Dialect(
    DjangoCounts(),
    DjangoPages(),
    DjangoCounters(),
    sql_of="""\
try:
    sql = repr(query.query.sql_with_params())
except EmptyResultSet:
    sql = "no rows"
""",
    sql_imports=("from django.core.exceptions import EmptyResultSet",),
)
