"""PGL102: a count that sorts."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from marks import assert_marks, lint


def test_an_ordered_count_stands_in_the_helper_if_any_caller_is_wrong():
    code = """
    def always(session, rows):
        return session.scalar(select(func.count()).select_from(rows.subquery()))  # expect: PGL102

    def sometimes(session, rows):
        return session.scalar(select(func.count()).select_from(rows.subquery()))  # expect: PGL102

    def view(session):
        always(session, select(Book).order_by(Book.id))
        sometimes(session, select(Book))
        sometimes(session, select(Book).order_by(Book.id))

    def flag_tested_twice(session, counting):
        books = session.query(Book)
        if not counting:
            books = books.order_by(Book.id)
        return books.count() if counting else books.all()
    """
    assert_marks(sqlalchemy(code), COUNTS)


def test_an_order_that_the_database_rejects_is_an_error():
    code = """
    def total(session):
        session.query(func.count(Book.id)).order_by(Book.id).scalar()
        session.query(Book).order_by(Book.id).count()
    """
    assert [f.level for f in lint(sqlalchemy(code), "PGL102")] == ["error", "warning"]


@pytest.mark.parametrize(
    ("order", "levels"), [("'author_id'", []), ("'author_id', '-title'", ["advice"])]
)
def test_distinct_on_needs_the_sort_by_its_own_keys(order, levels):
    def found(step):
        return lint(django(f"\n    Book.objects.order_by({order}){step}.count()"), "PGL102")

    assert [finding.level for finding in found(".distinct('author_id')")] == levels
    assert [finding.code for finding in found("[:9]")] == ["PGL102"]
