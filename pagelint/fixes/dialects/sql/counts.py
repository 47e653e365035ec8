"""The count rules' advice for raw SQL: the user's own statement, rewritten. It is only shown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.counts.dialect import COUNTER_CACHE, CountDialect, shown
from pagelint.fixes.pages.windows import words
from pagelint.flow.events.reads import Aggregate, Count, Measure, Read
from pagelint.flow.values.query import ROW, Annotation, Query
from pagelint.orms.sql.tokens import Token, Words, tokenize, unparse
from pagelint.project.schema import Model
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_AFTER_ORDER = ("LIMIT", "OFFSET", "FETCH", "FOR")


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


def _unordered(tokens: list[Token], depth: int) -> list[Token]:
    """Without the first ORDER BY at that depth."""
    order = next((span for level, span in _orders(tokens) if level == depth), range(0))
    kept = [token for place, token in enumerate(tokens) if place not in order]
    if order and order.stop < len(tokens) and tokens[order.stop].key == ")":
        kept[order.start] = kept[order.start]._replace(start=kept[order.start - 1].end)
    return kept


def _is_plain(query: Query) -> bool:
    return not (query.distinct or query.group or query.combined or query.sliced)


def _for_all_rows(evidence: Evidence, query: Query, grouped: bool) -> tuple[str, str]:
    """The column that ties the statement to the loop's row, and the statement for many rows."""
    keys = [c for c in query.filters if c.op == "=" and c.operand and c.operand.flags & ROW]
    tokens = _unordered(_tokens(evidence, query), 0) if grouped else _tokens(evidence, query)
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


def _restated(case: Case[Any], message: str, sql: str) -> Fix | None:
    """A statement that code puts together was read for one caller or branch, of perhaps many."""
    queries = [case.query, *(seen.action.query for seen in case.everyone)]
    is_one = len({query.text for query in queries}) == 1
    return shown(message, sql) if is_one and _is_written_out(case) else None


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
        grouped = f", grouped by `{column}`" if column else ""
        return Advice(
            f"Count for all rows in one statement before the loop{grouped}, and look the number "
            f"up here; {COUNTER_CACHE}",
            _restated(case, "Count for all rows at once; a key with no result has 0", sql),
        )

    def per_row_query(self, case: Case[Read]) -> Advice:
        query = case.query
        column, sql = _for_all_rows(case.evidence, query, grouped=query.shape == "aggregate")
        keyed = f", with `{column} IN (...)` or a join" if column else ""
        return Advice(
            f"Select for all rows in one statement before the loop{keyed}",
            _restated(case, "Select for all rows at once", sql),
        )

    def ordered_count(self, case: Case[Count]) -> Advice:
        tokens = _tokens(case.evidence, case.query)
        cleared = _unordered(tokens, 0 if case.action.order == "invalid" else 1)
        orders = list(_orders(tokens))
        return Advice(
            "Leave ORDER BY out of the statement that counts",
            _restated(
                case, "Count without the order", unparse(cleared) if len(orders) == 1 else ""
            ),
        )

    def count_by_loading(self, case: Case[Measure]) -> Advice:
        tokens = _unordered(_tokens(case.evidence, case.query), 0)
        parts = _split(tokens) if _is_plain(case.query) else None
        rows = parts[1] if parts else f"FROM ({unparse(tokens)}) AS counted"
        if case.event.use == "zero":
            advice, sql = "SELECT EXISTS (...)", f"SELECT EXISTS (SELECT 1 {rows})"
        else:
            advice, sql = "SELECT COUNT(*)", f"SELECT COUNT(*) {rows}"
        return Advice(
            f"Send `{advice}` in place of fetching the rows for {case.evidence.quote(case.site)}",
            _restated(case, "Let the database count", sql if tokens else ""),
        )

    def count_as_exists(self, case: Case[Count]) -> Advice:
        parts = _split(_unordered(_tokens(case.evidence, case.query), 0))
        return Advice(
            "Send `SELECT EXISTS (SELECT 1 ...)` in place of the COUNT",
            _restated(
                case, "Test for existence", f"SELECT EXISTS (SELECT 1 {parts[1]})" if parts else ""
            ),
        )

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        parent = case.evidence.schema[case.query.model]
        plain = [one for one in case.query.annotations if one.function != "other"]
        found = [_subquery(case.evidence, parent, one) for one in plain if not one.filtered]
        return Advice(
            "Select each aggregate as a subquery of its own, and drop the joins",
            shown("Select these in place of the joins", ",\n".join(filter(None, found))),
        )
