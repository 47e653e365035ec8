"""The one toolkit for the code around a site.

`nodes` finds a node and what encloses it, `variables` the assignments that reach a name, `values`
where a value goes, `conditions` the tests that lead to a node, and `calls` what a call runs.
`usage` is an index of one body, for the questions that flow asks of every expression.
"""
