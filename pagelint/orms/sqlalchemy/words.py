"""How a file says SQLAlchemy's names."""

from __future__ import annotations

import re

from pagelint.fixes.draft import Draft
from pagelint.fixes.spots import Spot
from pagelint.flow.syntax import path_of
from pagelint.source import facts

# The methods of a session that run a statement for its rows.
RUNNING = ("execute", "scalars", "exec")
_SESSION_USE = re.compile(
    r"(?<![\w.])((?:\w+\.)*\w*(?:session|db))"
    r"\.(?:execute|exec|scalars?|query|add|commit|flush)\("
)


def word(draft: Draft, spot: Spot, name: str) -> str:
    """`select`, `func` and the like, which Flask-SQLAlchemy and SQLModel pass on."""
    if f"db.{name}" in spot.source and "db" in spot.module.names:
        return f"db.{name}"
    packages = ("sqlalchemy", "sqlmodel")
    from_sqlmodel = "sqlmodel" in spot.module.packages and "sqlalchemy" not in spot.module.packages
    return draft.library(spot, name, *(packages[::-1] if from_sqlmodel else packages))


def session_near(spot: Spot | None) -> str:
    """For shown code: what the function around the spot calls its session, or else the file."""
    if spot is None:
        return "session"
    scopes = [spot.source[function.start : function.end] for function in spot.functions]
    uses = (_SESSION_USE.search(text) for text in (*scopes, spot.source))
    return next((use[1] for use in uses if use), "session")


def session_of(query: Spot) -> str | None:
    """An expression for a `Query`'s session that costs nothing to evaluate again."""
    for link in query.links():
        call = link.method_call
        if call and call[1] == "query":
            return path_of(call[0].node) or None
    *_, first = links = list(query.links())
    is_of_model = len(links) > 1 and getattr(links[-2].node, "name", "") == "query"
    if is_of_model and isinstance(first.node, facts.Name):
        has_db = "db" in query.module.names and "db.session" in query.source
        return "db.session" if has_db else f"{links[-2].text}.session"
    return f"{query.text}.session" if path_of(query.node) else None
