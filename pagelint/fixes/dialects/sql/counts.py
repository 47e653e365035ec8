"""The count rules' advice for raw SQL: the user's own statement, rewritten.

It is shown in its string if the code around it can stay as it is. Otherwise the help quotes it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.counts.dialect import COUNTER_CACHE, CountDialect
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.pages.windows import words
from pagelint.flow.events.reads import Aggregate, Count, Measure, Read
from pagelint.flow.values.query import ROW, Annotation, Query
from pagelint.orms.sql.tokens import Token, Words, tokenize, unparse
from pagelint.project.schema import Model
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_AFTER_ORDER = ("LIMIT", "OFFSET", "FETCH", "FOR")
_PLAIN_COUNT = re.compile(
    r"(?P<margin>\s*)SELECT\s+COUNT\(\s*[*1]\s*\)(?P<alias>\s+AS\s+\w+)?(?=\s+FROM\b)", re.I
)
_NOT_ONE_NUMBER = ("GROUP", "HAVING", "ORDER", "UNION", "INTERSECT", "EXCEPT", *_AFTER_ORDER)
_LONGEST_QUOTE = 200
# Gives new SQL for a string, its value and its tokens.
Rewrite = Callable[[NodeRef, str, list[Token]], str]


def _tokens(evidence: Evidence, query: Query) -> list[Token]:
    return list(tokenize(query.text, evidence.knowledge.dialect))


def _split(tokens: list[Token]) -> tuple[str, str] | None:
    """What a plain SELECT selects, and the rest from its FROM on."""
    words = Words.of(tokens)
    if words.key(0) != "SELECT" or not (after := words.after("FROM")):
        return None
    place = tokens.index(words.tokens[after - 1])
    return unparse(tokens[1:place]), unparse(tokens[place:])


def _orders(tokens: list[Token]) -> Iterator[tuple[int, range]]:
    """Each ORDER BY of a SELECT, with its depth in parentheses. A window's is not one."""
    # For each open parenthesis: whether it holds a SELECT, and where its ORDER BY began.
    levels: list[tuple[bool, int | None]] = [(True, None)]
    for place, key in enumerate([*(token.key for token in tokens), ")"]):
        if not levels:
            return
        selects, began = levels[-1]
        if began is not None and key in (")", *_AFTER_ORDER):
            yield len(levels) - 1, range(began, place)
            levels[-1] = selects, None
        if key == "(":
            levels.append((False, None))
        elif key == ")":
            levels.pop()
        elif key == "SELECT" or (key == "ORDER" and selects):
            levels[-1] = True, place if key == "ORDER" else None


def _unordered(tokens: list[Token]) -> list[Token]:
    """Without the statement's own ORDER BY."""
    order = next((span for level, span in _orders(tokens) if not level), range(0))
    return [token for place, token in enumerate(tokens) if place not in order]


def _is_plain(query: Query) -> bool:
    return not (query.distinct or query.group or query.combined or query.sliced)


def _for_all_rows(evidence: Evidence, query: Query, grouped: bool) -> tuple[str, str]:
    """The column that ties the statement to the loop's row, and the statement for many rows."""
    keys = [c for c in query.filters if c.op == "=" and c.operand and c.operand.flags & ROW]
    tokens = _unordered(_tokens(evidence, query)) if grouped else _tokens(evidence, query)
    if len(keys) != 1 or query.inner or not _is_plain(query):
        return "", ""
    key, _, name = keys[0].column.rpartition(":")
    field = evidence.schema[key or query.model].fields.get(name)
    column = field.column if field else name
    found = [
        place
        for place in range(1, len(tokens) - 2)
        if tokens[place].name.lower() == column.lower() and tokens[place + 1].key == "="
        if tokens[place + 2].kind == "placeholder"
    ]
    outermost = Words.of(tokens)
    if len(found) != 1 or tokens[found[0]] not in outermost.tokens or outermost.after("HAVING"):
        return column, ""
    place = found[0]
    first = place - 2 if tokens[place - 1].key == "." else place
    spelled, value = unparse(tokens[first : place + 1]), tokens[place + 2]
    sql = f"{unparse(tokens[: place + 1])} IN ({value.text}, ...) {unparse(tokens[place + 3 :])}"
    return column, _with_key(sql, spelled, grouped, evidence)


def _with_key(sql: str, column: str, grouped: bool, evidence: Evidence) -> str:
    parts = _split(list(tokenize(sql, evidence.knowledge.dialect)))
    if parts is None:
        return ""
    selected = parts[0] if parts[0] == "*" else f"{column}, {parts[0]}"
    return f"SELECT {selected}\n{parts[1]}" + (f"\nGROUP BY {column}" if grouped else "")


def _subquery(evidence: Evidence, parent: Model, annotation: Annotation) -> str:
    key, _, name = annotation.path.rpartition(":")
    child = evidence.schema[key]
    link = next((field for field in child.fields.values() if field.target == parent.key), None)
    if link is None or name not in child.fields or len(parent.primary_key) != 1:
        return ""
    argument = "DISTINCT " * annotation.distinct + child.fields[name].column
    own = f"{parent.table}.{parent.fields[parent.primary_key[0]].column}"
    alias = "" if annotation.name == annotation.function else f" AS {annotation.name}"
    return (
        f"(SELECT {annotation.function.upper()}({argument}) FROM {child.table} "
        f"WHERE {child.table}.{link.column} = {own}){alias}"
    )


def _is_one(case: Case[Any]) -> bool:
    """A statement that code puts together was read for one caller or branch, of perhaps many."""
    queries = [case.query, *(seen.action.query for seen in case.everyone)]
    return len({query.text for query in queries}) == 1


def _as_in(case: Case[Any], sql: str) -> str:
    """The end of a help line that quotes the new statement."""
    line = " ".join(sql.split())
    fits = 0 < len(line) <= _LONGEST_QUOTE and line.isprintable() and "`" not in line
    return f", as in `{line}`" if fits and _is_one(case) and _is_written_out(case) else ""


def _in_string(case: Case[Any], message: str, rewrite: Rewrite) -> Fix | None:
    def build(snippet: Snippet) -> None:
        require(_is_one(case))
        edit_string(snippet, case.query, rewrite)

    return show(case.evidence, message, build, "the query is raw")


def edit_string(draft: Draft, query: Query, rewrite: Rewrite) -> None:
    """`rewrite` gets the one plain string that is the whole statement and serves nothing else."""
    evidence = draft.evidence
    sent = nodes.around(evidence.index, query.origin)
    require(sent.functions)
    wanted = [token.text for token in _tokens(evidence, query)]
    for ref in (variables.sole_value(one) or one for one in variables.below(sent)):
        sql = ref.node.value if isinstance(ref.node, facts.Constant) else None
        if isinstance(sql, str) and sql in ref.text and not re.search(r"--|/\*", sql):
            tokens = [t for t in tokenize(sql, evidence.knowledge.dialect) if t.key != ";"]
            if [token.text for token in tokens] == wanted:
                return draft.edit(ref.site, ref.text.replace(sql, rewrite(ref, sql, tokens), 1))
    raise Unfixable


def plain_count(sql: str, tokens: list[Token]) -> re.Match[str]:
    """The head of a statement that selects the number of its rows and nothing else."""
    found = _PLAIN_COUNT.match(sql)
    if found is None or not {token.key for token in tokens}.isdisjoint(_NOT_ONE_NUMBER):
        raise Unfixable
    return found


def _as_exists(string: NodeRef, sql: str, tokens: list[Token]) -> str:
    found = plain_count(sql, tokens)
    # Without an alias the column is named after its function.
    inside = (one.node for one in variables.below(variables.function_of(string)))
    said = (getattr(node, "name", None) or getattr(node, "value", None) for node in inside)
    require(
        found["alias"] or not any(str(one).lower().partition("(")[0] == "count" for one in said)
    )
    end = tokens[-1].end
    inner = f"SELECT 1{sql[found.end() : end]}"
    return f"{found['margin']}SELECT EXISTS ({inner}){found['alias'] or ''}{sql[end:]}"


def _is_written_out(case: Case[Any]) -> bool:
    """Whether the function that sends the statement has all its words, in strings or constants."""
    index = case.evidence.index
    try:
        ref = nodes.around(index, case.query.origin)
        scope = variables.function_of(ref) if ref.functions else ref.statement
    except Unfixable:
        return False
    given = (index.constant(ref.module, one.node) for one in variables.below(scope))
    said = " ".join(text for text in given if isinstance(text, str))
    return words(re.sub(r"\{.*?\}", "", case.query.text).lower()) <= words(said.lower())


class SqlCounts(CountDialect):
    def per_row_count(self, case: Case[Count]) -> Advice:
        column, sql = _for_all_rows(case.evidence, case.query, grouped=True)
        grouped = _as_in(case, sql) or (f", grouped by `{column}`" if column else "")
        return Advice(
            f"Count for all rows in one statement before the loop{grouped}, and look the number "
            f"up here; {COUNTER_CACHE}",
            None,
        )

    def per_row_query(self, case: Case[Read]) -> Advice:
        query = case.query
        column, sql = _for_all_rows(case.evidence, query, grouped=query.shape == "aggregate")
        keyed = _as_in(case, sql) or (f", with `{column} IN (...)` or a join" if column else "")
        return Advice(f"Select for all rows in one statement before the loop{keyed}", None)

    def ordered_count(self, case: Case[Count]) -> Advice:
        def unordered(string: NodeRef, sql: str, tokens: list[Token]) -> str:
            orders = [span for _, span in _orders(tokens)]
            require(len(orders) == 1)
            first, last = orders[0][0], orders[0][-1]
            require(all(tokens[place].kind != "placeholder" for place in orders[0]))
            return sql[: tokens[first - 1].end] + sql[tokens[last].end :]

        return Advice(
            "Leave ORDER BY out of the statement that counts",
            _in_string(case, "Count without the order", unordered),
        )

    def count_by_loading(self, case: Case[Measure]) -> Advice:
        tokens = _unordered(_tokens(case.evidence, case.query))
        parts = _split(tokens) if _is_plain(case.query) else None
        rows = parts[1] if parts else f"FROM ({unparse(tokens)}) AS counted"
        if case.event.use == "zero":
            advice, sql = "SELECT EXISTS (...)", f"SELECT EXISTS (SELECT 1 {rows})"
        else:
            advice, sql = "SELECT COUNT(*)", f"SELECT COUNT(*) {rows}"
        quoted = _as_in(case, sql if tokens else "")
        return Advice(
            f"Send `{advice}` in place of fetching the rows for "
            f"{case.evidence.quote(case.site)}{quoted}",
            None,
        )

    def count_as_exists(self, case: Case[Count]) -> Advice:
        is_test = case.event.use == "zero" and len(case.everyone) == len(case.group)
        return Advice(
            "Send `SELECT EXISTS (SELECT 1 ...)` in place of the COUNT",
            _in_string(case, "Test for existence", _as_exists) if is_test else None,
        )

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        parent = case.evidence.schema[case.query.model]
        plain = [one for one in case.query.annotations if one.function != "other"]
        found = [_subquery(case.evidence, parent, one) for one in plain if not one.filtered]
        quoted = _as_in(case, ", ".join(filter(None, found)))
        return Advice(
            f"Select each aggregate as a subquery of its own{quoted}, and drop the joins", None
        )
