"""How to get at a query's SQL, to tell whether two queries are the same."""

# Statements that set `sql` from `query`.
SQL_OF = """\
try:
    sql = repr(query.query.sql_with_params())
except EmptyResultSet:
    sql = "no rows"
"""
IMPORTS = ("from django.core.exceptions import EmptyResultSet",)
