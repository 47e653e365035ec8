"""Parses one statement with sqlglot, within limits and without a word from it."""

from __future__ import annotations

import logging
from functools import lru_cache
from itertools import accumulate

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError

from pagelint.orms.sql.tokens import MAX_TOKENS
from pagelint.source.limits import is_owned, room_to_recurse

MAX_LENGTH = 50_000
MAX_NESTING = 30
_DIALECTS = ("postgres", "sqlite", "mysql")
# The parser goes back and tries again, on some input exponentially often.
_NODES_PER_TOKEN = 20
_STEPS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_STEPS |= {TokenType.L_BRACKET: 1, TokenType.R_BRACKET: -1}


@lru_cache(maxsize=512)
def parse(sql: str, dialect: str) -> exp.Expr | str:
    """The tree, which nobody may change; or the reason why there is none.

    What the project's dialect rejects is tried in the others: few projects set it, and many
    speak to more than one database.
    """
    if len(sql) > MAX_LENGTH:
        return f"it is longer than {MAX_LENGTH} characters"
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    reasons = []
    try:
        for name in dict.fromkeys((dialect, *_DIALECTS)):
            found = _attempt(sql, Dialect.get_or_raise(name))
            if not isinstance(found, str):
                return found
            reasons.append(found)
    finally:
        logger.disabled = was_disabled
    return reasons[0]


def _attempt(sql: str, dialect: Dialect) -> exp.Expr | str:
    try:
        tokens = dialect.tokenize(sql)
        if len(tokens) > MAX_TOKENS:
            return f"it has more than {MAX_TOKENS} tokens"
        if max(accumulate(_STEPS.get(token.token_type, 0) for token in tokens)) > MAX_NESTING:
            return f"it is nested more than {MAX_NESTING} levels deep"
        parser = dialect.parser(max_nodes=100 + _NODES_PER_TOKEN * len(tokens))
        with room_to_recurse():
            tree = parser.parse(tokens, sql)[0]
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        return f"syntax error near {near[:40]!r}" if near else "syntax error"
    except Exception as error:  # on odd input the parser fails with errors of every kind
        if isinstance(error, MemoryError) or (isinstance(error, RecursionError) and not is_owned()):
            raise  # not the fault of the SQL, so no result may be cached
        return "syntax error"
    return "syntax error" if tree is None or isinstance(tree, exp.Command) else tree
