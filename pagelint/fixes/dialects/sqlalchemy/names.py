"""How a file says SQLAlchemy's names."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pagelint.fixes.draft import Draft
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# The methods of a session that run a statement for its rows.
RUNNING = ("execute", "scalars", "exec")
_SINCE_1_4 = re.compile(
    r"\b(DeclarativeBase|mapped_column|AsyncSession|sqlmodel|scalar_subquery|scalar_one)\b"
    r"|\.scalars\(|from sqlalchemy\.orm import [^\n]*\bdeclarative_base\b"
    r"|(?<![\w.])(?:(?:db|sa|sqlalchemy)\.)?select\(\s*(?:[A-Z]\w*[.,)]|(?:\w+\.)?func\.)"
)
_SESSION_USE = re.compile(
    r"(?<![\w.])((?:\w+\.)*\w*(?:session|db))"
    r"\.(?:execute|exec|scalars?|query|add|commit|flush)\("
)


def is_modern(evidence: Evidence) -> bool:
    """Whether the project shows that it runs on SQLAlchemy 1.4 or later."""
    return evidence.derived(_is_modern)


def _is_modern(evidence: Evidence) -> bool:
    sources = evidence.index.sources
    paths = {path for name in ("sqlalchemy", "sqlmodel", "db.") for path in sources.saying(name)}
    return any(_SINCE_1_4.search(sources.text(path).text) for path in paths)


def word(draft: Draft, ref: NodeRef, name: str) -> str:
    """`select`, `func` and the like, which Flask-SQLAlchemy and SQLModel pass on.

    Before 1.4 `select` took a list, so it is `Unfixable` unless the project shows a later version.
    """
    if name == "select" and not is_modern(draft.evidence):
        raise Unfixable
    if f"db.{name}" in ref.source and "db" in ref.module.names:
        return f"db.{name}"
    packages = ("sqlalchemy", "sqlmodel")
    from_sqlmodel = "sqlmodel" in ref.module.packages and "sqlalchemy" not in ref.module.packages
    return draft.library(ref, name, *(packages[::-1] if from_sqlmodel else packages))


def session_in(ref: NodeRef) -> str:
    """The session that the function around the node uses. Raises `Unfixable` if there is none."""
    for function in ref.functions:
        if use := _SESSION_USE.search(ref.source, function.start, function.body.get()[-1].end):
            return use[1]
    if "db" in ref.module.names and "db.session" in ref.source:
        return "db.session"
    if ref.functions and "session" in [one.name for one in ref.functions[0].parameters]:
        return "session"
    raise Unfixable


def session_of(query: NodeRef) -> str | None:
    """An expression for a `Query`'s session that costs nothing to evaluate again."""
    for link in query.links():
        call = link.method_call
        if call and call[1] == "with_session":
            return None
        if call and call[1] == "query":
            return path_of(call[0].node) or None
    *_, first = links = list(query.links())
    is_of_model = len(links) > 1 and getattr(links[-2].node, "name", "") == "query"
    if is_of_model and isinstance(first.node, facts.Name):
        has_db = "db" in query.module.names and "db.session" in query.source
        return "db.session" if has_db else f"{links[-2].text}.session"
    return f"{query.text}.session" if path_of(query.node) else None


def scalar_subquery(
    draft: Draft, ref: NodeRef, selected: str, clauses: list[str], label: str = ""
) -> list[str]:
    """The lines of a correlated subquery, in a form that the project's version runs."""
    named = [f".label({draft.string(ref, label)})"] * bool(label)
    if is_modern(draft.evidence):
        return [f"{word(draft, ref, 'select')}({selected})", *clauses, ".scalar_subquery()", *named]
    # A label makes a `Query` a scalar subquery in every version.
    clauses = [re.sub(r"^\.where\(", ".filter(", clause) for clause in clauses]
    query = draft.library(ref, "Query", "sqlalchemy.orm")
    return [f"{query}({selected})", *clauses, *(named or [".label(None)"])]
