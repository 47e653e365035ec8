"""How SQLAlchemy recounts a counter, and changes one in the database."""

from __future__ import annotations

from pagelint.counters.model import Definition
from pagelint.fixes.draft import require
from pagelint.fixes.figures import Figure, is_path
from pagelint.orms import recounts
from pagelint.orms.sqlalchemy.words import session_near
from pagelint.project.symbols import last_name
from pagelint.source import facts

# Keywords that make a column non-null and zero at first.
ZERO = ("nullable=False", "default=0")
NEW_ROW = {"override": "is_new"}
IS_NEW = "self.id is None"
_RUNNERS = ("execute", "exec", "scalar", "scalars", "query", "commit", "flush")


def _session(figure: Figure) -> str:
    """What the code near by runs its statement on."""
    for link in figure.near.links() if figure.near else ():
        call = link.method_call
        if call and (call[1] in _RUNNERS or call[1].startswith("bulk_")) and is_path(call[0].node):
            return call[0].text
        owner = link.node.value if isinstance(link.node, facts.Attribute) else None
        if last_name(link.node) == "query" and last_name(owner)[:1].isupper():
            return f"{link.text}.session"
    require(figure.spot is None)
    return session_near(figure.near)


def stored(figure: Figure) -> str:
    """The column's value in the database."""
    return f"{figure.model(figure.parent)}.{figure.field}"


def at_least(figure: Figure, value: str, floor: str) -> str:
    """SQLite has no GREATEST."""
    case = figure.library("case", "sqlalchemy", "sqlmodel")
    return f"{case}(({value} > {floor}, {value}), else_={floor})"


def assign(figure: Figure, key: str, value: str, many: bool = False) -> str:
    parent = figure.model(figure.parent)
    wanted = f"{parent}.{figure.key}" + (f".in_({key})" if many else f" == {key}")
    value = value.replace("\n", "\n        ")
    given = f"{figure.field}={value}"
    given = f"\n        {given}\n    " if "\n" in value else given
    return (
        f"{'await ' * figure.is_async}{_session(figure)}.execute(\n"
        f"    {figure.library('update', 'sqlalchemy', 'sqlmodel')}({parent})\n"
        f"    .where({wanted})\n    .values({given})\n)"
    )


def recount(figure: Figure, definition: Definition, key: str, many: bool) -> str:
    child = figure.child(definition)
    require(definition.link in ("key", "many") and definition.key in child.fields)
    name, func = figure.model(child), figure.library("func", "sqlalchemy", "sqlmodel")
    if figure.draft.evidence.index.find_class(child.key) is None:
        name = f"{name}.c"  # a plain `Table`
    wanted = [f"{name}.{definition.key} == {figure.model(figure.parent)}.{figure.key}"]
    for one in definition.conditions:
        wanted.append(recounts.expression(figure, child, one, ("is_(None)", "is_not(None)")))
    value = f"{func}.count({name}.{definition.key})"
    if definition.summed:
        value = f"{func}.coalesce({func}.sum({name}.{definition.summed}), 0)"
    select = figure.library("select", "sqlalchemy", "sqlmodel")
    query = f"{select}({value})\n.where({', '.join(wanted)})\n.scalar_subquery()"
    return assign(figure, key, query, many)


def migration(sql: str) -> str:
    return f"op.execute(\n    {sql!r}\n)"
