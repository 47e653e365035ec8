"""A capped total in raw SQL: the user's own statement, edited in its string."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.fixes.dialects.sql.counts import edit_string, plain_count
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.flow.events.reads import Count
from pagelint.orms.sql.tokens import Token
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import values
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence

_GIVING_A_VALUE = ("scalar", "scalar_one", "fetchval", "fetch_val", "int")


class SqlPages(PageDialect):
    editable = False

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        number = values.unwrapped(draft.at(seen.event.site))
        taken = number.node.value if isinstance(number.node, facts.Await) else number.node
        # Anything else may be a cursor or a whole row.
        require(isinstance(taken, facts.Subscript) or last_name(taken) in _GIVING_A_VALUE)
        limit = most.replace("_", "")
        require(limit.isdecimal())

        def capped(string: NodeRef, sql: str, tokens: list[Token]) -> str:
            require(number.site.holds(string.site))
            head, end = plain_count(sql, tokens).end(), tokens[-1].end
            return (
                f"{sql[:head]} FROM (SELECT 1{sql[head:end]} LIMIT {limit}) AS counted{sql[end:]}"
            )

        edit_string(draft, seen.action.query, capped)
