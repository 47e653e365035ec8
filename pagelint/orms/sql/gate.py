"""How to get at a query's SQL, to tell whether two queries are the same."""

# Statements that set `sql` from `query`.
SQL_OF = """\
sql = repr(query)  # the statement with its parameters
"""
