"""SQLAlchemy's part of a reconciliation."""

from __future__ import annotations

from pagelint.fixes.recount import Recount, Spelling, by_operator
from pagelint.flow.query import Condition
from pagelint.project.schema import Model


def spell(recount: Recount) -> Spelling:
    def column(model: Model, name: str) -> str:
        # A `Table` is held by a variable, and its columns may have any name.
        is_class = model.name[:1].isupper()
        return f"{recount.name(model)}.{name}" if is_class else f"{recount.name(model)}.c[{name!r}]"

    def comparison(condition: Condition) -> str:
        compared = column(recount.child, recount.own_column(condition))
        return by_operator(condition, compared, (".is_(None)", ".is_not(None)"))

    parent, link = recount.name(recount.parent), column(recount.child, recount.link)
    key, field = column(recount.parent, recount.key), column(recount.parent, recount.field)
    summed = recount.definition.summed
    figure = f"func.sum({column(recount.child, summed)})" if summed else "func.count()"
    steps = "".join(f"rows = rows.where({one})\n" for one in recount.conditions(comparison))
    return Spelling(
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
            f"rows = select({link}, {figure}).select_from({recount.name(recount.child)})\n"
            f"{steps}rows = rows.where({link}.in_(ids)).group_by({link})\n"
            "return dict(session.execute(rows).all())"
        ),
        store=f"session.execute(update({parent}).where({key} == key).values({{{field}: new}}))",
        commit="session.commit()",
    )
