"""How to get at a query's SQL, to tell whether two queries are the same."""

# Statements that set `sql` from `query`.
SQL_OF = """\
compiled = getattr(query, "statement", query).compile()
sql = repr((str(compiled), compiled.params))
"""
