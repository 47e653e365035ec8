"""Past its limits flow keeps what the alternatives share."""

import pytest
from engine_events import evidence_for
from engine_samples import django
from marks import lint

from pagelint.flow.events.pages import Page
from pagelint.flow.values.domain import WIDENED_STEP
from pagelint.flow.values.query import REQUEST


def sorts(number, statement):
    lines = [f"        if by == {n}:\n            {statement.format(n)}" for n in range(number)]
    return "\n".join(lines)


@pytest.mark.parametrize("number", [2, 7, 40])
def test_a_query_with_many_orders_is_still_paged(number):
    code = f"""
    def view(request, by):
        rows = Book.objects.all()
{sorts(number, "rows = rows.order_by('title', 'c{}')")}
        if by.other:
            rows = Review.objects.order_by("id")
        if by.paged:
            rows = rows[int(request.GET["offset"]) :]
        return rows[:20]
    """
    queries = [seen.action.query for seen in evidence_for(django(code)).all(Page)]
    paged = [q for q in queries if q.limit and q.offset and q.offset.flags & REQUEST]
    assert {query.model.rpartition(":")[2] for query in paged} == {"Book", "Review"}
    assert any(WIDENED_STEP in query.steps for query in queries) == (number > 2)


@pytest.mark.parametrize("number", [2, 7, 40])
@pytest.mark.parametrize(
    "paging",
    [
        'if offset: sql += " LIMIT 20 OFFSET %s"',
        'tail = " LIMIT 20 OFFSET %s" if offset else ""; sql = f"{sql}{tail}"',
    ],
)
def test_sql_with_many_optional_clauses_is_still_paged(number, paging):
    code = f"""
    from django.db import connection

    def view(by, offset):
        sql = "SELECT id FROM app_book WHERE id > 0"
{sorts(number, "sql += ' AND c{} = 1'")}
        {paging}
        connection.cursor().execute(sql, [offset])
    """
    assert [finding.code for finding in lint(django(code), "PGL201")] == ["PGL201"]
