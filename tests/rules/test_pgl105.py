"""PGL105: rows loaded only for their number."""

import paging_projects
import pytest
from engine_samples import COUNTS, django, sqlalchemy
from live import run_once, running
from marks import assert_marks, lint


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


def test_a_sqlalchemy_query_has_no_length():
    code = """
    def size(session):
        return len(session.query(Book))

    def loaded(session):
        return len(session.query(Book).all())  # expect: PGL105
    """
    files = sqlalchemy(code)
    assert_marks(files, COUNTS)
    with running("sqlalchemy", files) as live, pytest.raises(TypeError):
        live.run("app.code.size")


def test_rows_loaded_to_choose_a_branch():
    code = """
    def tested():
        if Book.objects.filter(status="out"):  # expect: PGL105
            return 1

    def used():
        if books := Book.objects.filter(status="out"):
            return [book.title for book in books]
    """
    (finding,) = assert_marks(django(code), COUNTS)
    assert (finding.level, finding.fix.level) == ("warning", "safe")


@pytest.mark.parametrize(("other", "level"), [("Book.objects.all()", "warning"), ("[]", "advice")])
def test_a_list_on_another_path_makes_it_advice(other, level):
    code = f"""
    def size(flag):
        books = Book.objects.filter(status="out") if flag else {other}
        return len(books)
    """
    assert [f.level for f in lint(django(code), "PGL105")] == [level]


@pytest.mark.parametrize(
    ("page", "also", "found"),
    [
        ("Paginator(rows, 3).page(at)", "None", True),
        ("paginate(at, rows=rows)", "None", True),
        ("rows[at : at + 3]", "None", True),
        ("Paginator(rows, 3).page(at)", "rows", False),
        ("paginate_and_list(at, rows)", "None", False),
    ],
)
def test_the_length_of_a_query_that_is_also_paged(page, also, found):
    code = f"""
        from django.core.paginator import Paginator

        def paginate(at, rows):
            return Paginator(rows, 3).page(at)

        def paginate_and_list(at, rows):
            return [*paginate(at, rows), *(row for row in rows if row.pinned)]

        def main(at):
            rows = Post.objects.order_by("id")
            page = {page}
            return len(rows), [post.id for post in page], {also}
    """
    files = paging_projects.project("django", code)
    assert [f.level for f in lint(files, "PGL105")] == ["warning"] * found
    sent = run_once("django", files, "app.code.main", 1).sql
    assert any("LIMIT" not in sql and "COUNT" not in sql for sql in sent)
