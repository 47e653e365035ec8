"""Bumps, recounts and reconciliations of a counter, in SQLAlchemy."""

from __future__ import annotations

from pagelint.fixes.counters.definition import Program, Recount, by_operator
from pagelint.fixes.counters.dialect import CounterDialect
from pagelint.fixes.counters.target import CounterColumn, is_path
from pagelint.fixes.dialects import conditions
from pagelint.fixes.dialects.sqlalchemy.names import is_modern
from pagelint.fixes.draft import require
from pagelint.flow.values.query import Condition
from pagelint.judge.counters.model import Definition
from pagelint.project import hints
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import Unfixable

_RUNNERS = ("execute", "exec", "scalar", "scalars", "query", "commit", "flush")


def _session(target: CounterColumn) -> str:
    """What the code near by runs its statement on."""
    for link in target.near.links() if target.near else ():
        call = link.method_call
        if call and (call[1] in _RUNNERS or call[1].startswith("bulk_")) and is_path(call[0].node):
            return call[0].text
        owner = link.node.value if isinstance(link.node, facts.Attribute) else None
        if last_name(link.node) == "query" and last_name(owner)[:1].isupper():
            return f"{link.text}.session"
    if target.ref is not None or target.near is None:
        raise Unfixable
    inside = variables.below(variables.function_of(target.near)) if target.near.functions else ()
    for receiver, method in filter(None, (ref.method_call for ref in inside)):
        name = last_name(receiver.node)
        if (
            is_path(receiver.node)
            and hints.SESSION(name)
            and method in (*_RUNNERS, "add", "add_all", "refresh", "merge")  # no login session
            and receiver.node.end <= target.near.node.end
        ):
            return receiver.text
    if "db" in target.near.module.names and "db.session." in target.near.source:
        return "db.session"
    require(target.row)
    if target.is_async:
        return f"{target.library('async_object_session', 'sqlalchemy.ext.asyncio')}({target.row})"
    return f"{target.library('object_session', 'sqlalchemy.orm')}({target.row})"


class SQLAlchemyCounters(CounterDialect):
    non_null = ("nullable=False",)
    is_new = "{row}.{key} is None"
    unit_of_work = True

    def stored(self, target: CounterColumn) -> str:
        return f"{target.model(target.parent)}.{target.field}"

    def at_least(self, target: CounterColumn, value: str, floor: str) -> str:
        """SQLite has no GREATEST."""
        require(is_modern(target.draft.evidence))
        case = target.library("case", "sqlalchemy", "sqlmodel")
        return f"{case}(({value} > {floor}, {value}), else_={floor})"

    def or_else(self, target: CounterColumn, value: str, stand_in: int) -> str:
        return f"{target.library('func', 'sqlalchemy', 'sqlmodel')}.coalesce({value}, {stand_in})"

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        parent = target.model(target.parent)
        wanted = f"{parent}.{target.key}" + (f".in_({key})" if many else f" == {key}")
        if key and not is_modern(target.draft.evidence):
            # Before 1.4 only a `Query` brings the session's objects up to date.
            rows = f"{_session(target)}.query({parent}).filter({wanted})"
            given = f"{{{self.stored(target)}: {value}}}"
            return f"{rows}.update(\n    {given}, synchronize_session={target.literal('fetch')}\n)"
        where = f"    .where({wanted})\n" if key else ""
        value = value.replace("\n", "\n        ")
        given = f"{target.field}={value}"
        given = f"\n        {given}\n    " if "\n" in value else given
        return (
            f"{'await ' * target.is_async}{_session(target)}.execute(\n"
            f"    {target.library('update', 'sqlalchemy', 'sqlmodel')}({parent})\n"
            f"{where}    .values({given})\n)"
        )

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        child = target.child(definition)
        require(is_modern(target.draft.evidence))
        require(definition.link in ("key", "many") and definition.key in child.fields)
        name, func = target.model(child), target.library("func", "sqlalchemy", "sqlmodel")
        if target.draft.evidence.index.find_class(child.key) is None:
            name = f"{name}.c"  # a plain `Table`
        wanted = [f"{name}.{definition.key} == {target.model(target.parent)}.{target.key}"]
        for one in definition.conditions:
            wanted.append(conditions.expression(target, child, one, ("is_(None)", "is_not(None)")))
        value = f"{func}.count({name}.{definition.key})"
        if definition.distinct:
            value = f"{func}.count({name}.{definition.distinct}.distinct())"
        if definition.summed:
            value = f"{func}.coalesce({func}.sum({name}.{definition.summed}), 0)"
        select = target.library("select", "sqlalchemy", "sqlmodel")
        query = f"{select}({value})\n.where({', '.join(wanted)})\n.scalar_subquery()"
        return self.assign(target, key, query, many)

    def migration(self, sql: str) -> str:
        return f"op.execute(\n    {sql!r}\n)"

    def program(self, recount: Recount) -> Program:
        def column(model: Model, name: str) -> str:
            # A `Table` is held by a variable, and its columns may have any name.
            is_class = model.name[:1].isupper()
            return (
                f"{recount.name(model)}.{name}"
                if is_class
                else f"{recount.name(model)}.c[{name!r}]"
            )

        def comparison(condition: Condition) -> str:
            compared = column(recount.child, recount.own_column(condition))
            return by_operator(condition, compared, (".is_(None)", ".is_not(None)"))

        parent, link = recount.name(recount.parent), column(recount.child, recount.link)
        key, field = column(recount.parent, recount.key), column(recount.parent, recount.field)
        summed = recount.definition.summed
        aggregate = f"func.sum({column(recount.child, summed)})" if summed else "func.count()"
        if distinct := recount.definition.distinct:
            aggregate = f"func.count({column(recount.child, distinct)}.distinct())"
        steps = "".join(f"rows = rows.where({one})\n" for one in recount.conditions(comparison))
        return Program(
            ["from sqlalchemy import func, select, update"],
            "reconcile(session)  # or: await async_session.run_sync(reconcile)",
            "session",
            batch=(
                f"rows = select({key}, {field}).order_by({key})\n"
                "if last is not None:\n"
                f"    rows = rows.where({key} > last)\n"
                "return dict(session.execute(rows.limit(size)).all())"
            ),
            locked=(
                f"rows = select({key}, {field}).where({key}.in_(ids)).order_by({key})\n"
                "return dict(session.execute(rows.with_for_update()).all())"
            ),
            actual=(
                f"rows = select({link}, {aggregate}).select_from({recount.name(recount.child)})\n"
                f"{steps}rows = rows.where({link}.in_(ids)).group_by({link})\n"
                "return dict(session.execute(rows).all())"
            ),
            store=f"session.execute(update({parent}).where({key} == key).values({{{field}: new}}))",
            commit="session.commit()",
        )
