"""What the rules about a single count report, and where."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from live import running
from marks import assert_marks


def test_rows_loaded_for_their_number():
    code = """
    def direct():
        return len(Book.objects.filter(status="out"))  # expect: PGL105

    def listed():
        books = list(Book.objects.all())
        return len(books)  # expect: PGL105

    def narrowed_too():
        books = Book.objects.all()
        return len(books), books.filter(status="out")  # expect: PGL105

    def also_used():
        books = Book.objects.all()
        return len(books), [book.title for book in books]

    def handed_on(show):
        books = Book.objects.all()
        show(books)
        return len(books)

    def helper(books):
        return len(books)

    def caller():
        books = Book.objects.all()
        return helper(books), books

    def capped():
        return len(Book.objects.all()[:10])

    class Keeper:
        def load(self):
            self.books = Book.objects.all()
            return len(self.books)
    """
    assert_marks(django(code), COUNTS)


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


MULTIPLIED = """
    from django.db.models import Count, Max

    def seed():
        author = Author.objects.create()
        for book in [Book.objects.create(author=author) for _ in range(2)]:
            Review.objects.bulk_create([Review(book=book)] * 1 + [Review(book=book)])

    def nested():
        books, reviews = Count("books"), Count("books__reviews")
        return Author.objects.annotate(n=books, m=reviews)  # expect: PGL108

    def in_two_steps():
        authors = Author.objects.annotate(n=Count("books"))
        return authors.annotate(m=Max("books__reviews__id"))  # expect: PGL108

    def distinct():
        return Author.objects.annotate(n=Count("books", distinct=True), m=Count("books__reviews"))

    def one_join():
        return Author.objects.annotate(n=Count("books"), m=Max("books__title"))
"""


def test_multiplied_counts_are_those_that_come_out_wrong():
    files = django(MULTIPLIED)
    assert_marks(files, COUNTS)
    with running("django", files) as live:
        live.run("app.code.seed")
        names = ("nested", "in_two_steps", "distinct", "one_join")
        assert [live.run(f"app.code.{name}").result.get().n for name in names] == [4, 4, 2, 2]


def test_multiplied_joins_in_sqlalchemy():
    code = """
    def seed(session):
        author = Author(name="a", books=[Book(), Book()])
        author.prizes.extend([Prize(), Prize(), Prize()])
        session.add(author)

    def both(session):
        rows = select(Author.id, func.count(Book.id)).join(Author.books)  # expect: PGL108
        return session.execute(rows.join(Author.prizes).group_by(Author.id)).one()[1]

    def distinct(session):
        rows = select(Author.id, func.count(Book.id.distinct())).join(Author.books).join(Prize)
        return session.execute(rows.group_by(Author.id)).one()[1]
    """
    files = sqlalchemy(code)
    assert_marks(files, COUNTS)
    with running("sqlalchemy", files) as live:
        live.run("app.code.seed")
        assert [live.run(f"app.code.{name}").result for name in ("both", "distinct")] == [6, 2]


def test_a_sqlalchemy_query_has_no_length():
    files = sqlalchemy("\n    def size(session):\n        return len(session.query(Book))")
    assert_marks(files, COUNTS)
    with running("sqlalchemy", files) as live, pytest.raises(TypeError):
        live.run("app.code.size")


def test_a_caller_out_of_sight_does_not_move_a_finding_out_of_its_helper():
    code = """
    def size(author):
        return len(author.books.all())  # expect: PGL105

    def known():
        return size(Author.objects.first())

    def doubtful(load):
        author: Author = load(Author.objects.prefetch_related("books"))
        return size(author)
    """
    assert_marks(django(code), COUNTS)
