"""How to get at a query's SQL, to tell whether two queries are the same."""

# Statements that set `sql` from `query`.
SQL_OF = """\
sql = query.sql(params_inline=True)
"""
