"""PGL106: a count that is only tested."""

import pytest
from count_projects import project
from engine_samples import COUNTS, django
from marks import assert_marks, lint


def test_counts_tested_against_zero():
    code = """
    def tests(author):
        books = Book.objects.filter(author=author)
        a = books.count() > 0  # expect: PGL106
        b = 0 == books.count()  # expect: PGL106
        c = not books.count()  # expect: PGL106
        d = books.count() >= 1  # expect: PGL106
        total = books.count()  # expect: PGL106
        if total and author:
            return a, b, c, d

    def through_a_property():
        return Author.objects.get(pk=1).book_total == 0  # expect: PGL106

    def numbers(author):
        books = Book.objects.filter(author=author)
        total = books.count()
        if total > 0:
            return total
        return books.count() > 100, books.count() or "none"

    def in_memory():
        books = Book.objects.all()
        for book in books:
            print(book)
        return books.count() > 0
    """
    assert_marks(django(code), COUNTS)


def test_a_small_number_matters_only_on_a_large_set():
    code = """
    def several(author):
        return author.books.count() > 1, Book.objects.count() > 1, Review.objects.count() > 11
    """
    assert [f.level for f in lint(django(code), "PGL106")] == ["advice", "warning"]


def test_no_fix_hides_that_a_count_runs_for_each_row():
    code = """
    def tests(author: Author):
        author.books.count() > 0
        return [a.books.count() > 0 for a in Author.objects.all()]
    """
    once, repeated = lint(django(code), "PGL106")
    assert once.fix.level == "safe"
    assert repeated.fix is None and "for each row" in repeated.help


@pytest.mark.parametrize(
    ("header", "condition", "reason"),
    [
        ("def any_of(given):", "author=given", "does not need"),
        ("def any_of(given):", "pk=given", "at most one row"),
        ("def any_of(given):", "title=given", "one value of `title`"),
        ("@app.command()\n    def any_of(given):", "author=given", "run by hand"),
        ("class Shelf:\n     def save(self, given):", "author=given", "saved or deleted"),
    ],
)
def test_a_test_that_saves_next_to_nothing_is_advice(header, condition, reason):
    code = f"\n    {header}\n        return Book.objects.filter({condition}).count() > 0"
    (finding,) = lint(django(code), "PGL106")
    assert reason in finding.reason
    assert (finding.level == "warning") == (reason == "does not need")


@pytest.mark.parametrize("waits", ["await ", ""])
def test_shown_code_awaits_what_the_count_awaited(waits):
    code = f"""
    async def run(session):
        statement = select(func.count(Topic.id)).where(Topic.views > 1)
        result = {waits}session.execute(statement)
        number = result.scalar_one()
        return number > 0
    """
    (finding,) = lint(project("sqlalchemy", code), "PGL106")
    assert finding.fix.code.splitlines()[-1].strip().startswith(f"number = {waits}session.scalar(")
