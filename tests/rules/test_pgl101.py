"""Which loops repeat a count for each row."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from marks import assert_marks, lint


def test_every_kind_of_loop():
    code = """
    async def asynchronous():
        async for author in Author.objects.all():
            await author.books.acount()  # expect: PGL101

    def generator():
        return sum(a.books.count() for a in Author.objects.all())  # expect: PGL101

    def condition():
        return [a for a in Author.objects.all() if a.book_total > 3]  # expect: PGL101, PGL106

    def in_place():
        authors = list(Author.objects.all())
        authors.sort(key=lambda a: a.books.count())  # expect: PGL101

    def by_index():
        authors = list(Author.objects.all())
        for index in range(len(authors)):
            authors[index].books.count()  # expect: PGL101

    def by_key():
        last = 0
        while author := Author.objects.filter(pk__gt=last).first():
            author.books.count()  # expect: PGL101
            last = author.pk

    def by_id(ids):
        for pk in ids:
            Book.objects.filter(author_id=pk).count()  # expect: PGL101

    def by_values():
        for pk in Author.objects.values_list("pk", flat=True):
            Book.objects.filter(author=pk).count()  # expect: PGL101

    def through_a_dictionary():
        rows = [{"author": author} for author in Author.objects.all()]
        for row in rows:
            row["author"].books.count()  # expect: PGL101

    def skipping():
        for author in Author.objects.all():
            if author.books.count() < 3:  # expect: PGL101, PGL106
                continue
            return author
    """
    assert_marks(django(code), COUNTS)


def test_loops_that_are_not_over_rows():
    code = """
    from itertools import batched
    from django.apps import apps

    STATES = ("draft", "out")

    def constants():
        return {state: Book.objects.filter(status=state).count() for state in STATES}

    def unknown_strings(states):
        return [Book.objects.filter(status=state).count() for state in states]

    def classes():
        return [model.objects.count() for model in (Author, Book, *apps.get_models())]

    def chunks(ids):
        return sum(Book.objects.filter(pk__in=part).count() for part in batched(ids, 500))

    def iterable(author):
        return [number for number in range(author.books.count())]

    def leaving():
        for author in Author.objects.all():
            if author.name == "x":
                return author.books.count()

    def draining():
        while Book.objects.filter(status="old").count() > 10:  # expect: PGL106
            Book.objects.filter(status="old").first().delete()

    def free_title(title):
        while Book.objects.filter(title=title).count() > 1:  # expect: PGL106
            title += "x"

    def lookalikes(frames):
        for author in Author.objects.all():
            author.name.count("a"), [1, 2].count(author.pk)
        for frame in frames:
            frame.price.count(), frame.count()
    """
    assert_marks(django(code), COUNTS)


def test_a_parameter_counts_unless_every_known_caller_prefetches():
    code = """
    def uncalled(authors):
        return [a.books.count() for a in authors]  # expect: PGL101

    def served(authors):
        return [a.books.count() for a in authors]

    def passes_on(authors):
        return served(authors)

    def partly_served(authors):
        return [a.books.count() for a in authors]  # expect: PGL101

    def view():
        passes_on(Author.objects.prefetch_related("books"))
        partly_served(Author.objects.prefetch_related("books"))
        partly_served(Author.objects.all())
    """
    assert_marks(django(code), COUNTS)


def test_figures_that_are_ready_on_the_row():
    code = """
    from django.db.models import Count, prefetch_related_objects

    def annotated():
        for author in Author.objects.annotate(n_books=Count("books")):
            author.ready_total(), author.safe_total()

    def bare():
        for author in Author.objects.all():
            author.ready_total()  # expect: PGL101
            author.safe_total()  # expect: PGL101

    def attached(totals):
        authors = list(Author.objects.all())
        for author in authors:
            author.n_books = totals[author.pk]
        return [author.ready_total() for author in authors]

    def prefetched_later():
        authors = list(Author.objects.all())
        prefetch_related_objects(authors, "books")
        return [author.book_total for author in authors]

    def prefetched_on_one_branch(counting):
        authors = Author.objects.all()
        if counting:
            authors = authors.prefetch_related("books")
        return [a.book_total if counting else 0 for a in authors]

    def nested():
        for author in Author.objects.prefetch_related("books__reviews"):
            [book.reviews.count() for book in author.books.all()]

    def names_out_of_sight(names):
        return [a.book_total for a in Author.objects.prefetch_related(*names)]
    """
    assert_marks(django(code), COUNTS)


def test_a_count_deep_inside_a_write_is_not_the_loops_fault():
    code = """
    def archive(author):
        author.name = str(author.book_total)
        author.save()

    def archive_all():
        for author in Author.objects.all():
            archive(author)

    def recount_all():
        for author in Author.objects.all():
            author.name = str(author.books.count())  # expect: PGL101
            author.save()
    """
    assert_marks(django(code), "PGL101")


def test_a_bounded_model_makes_a_short_loop():
    files = django("\n    [a.book_total for a in Author.objects.all()]")
    assert [f.code for f in lint(files, "PGL101")] == ["PGL101"]
    assert lint(files, "PGL101", bounded=("app.author",)) == []


def test_a_finding_leads_to_the_count_and_to_the_rows():
    code = """
    def overview():
        authors = Author.objects.all()
        for author in authors:
            print(author.book_total)
    """
    (finding,) = lint(django(code), "PGL101")
    places = [(r.location.path, r.location.row) for r in finding.related]
    assert places[:2] == [("app/models.py", 10), ("app/code.py", 4)]
    assert (finding.location.row, finding.location.column) == (6, 15)


def test_sqlalchemy_through_a_repository_and_async():
    code = """
    class Repository:
        async def total(self, session, author_id):
            counting = select(func.count()).select_from(Book).where(Book.author_id == author_id)
            return (await session.execute(counting)).scalar_one()

    repository = Repository()

    async def overview(session):
        for author in (await session.scalars(select(Author))).all():
            await repository.total(session, author.id)  # expect: PGL101

    def subquery(session):
        total = select(func.count()).where(Book.author_id == Author.id).scalar_subquery()
        return [(author.name, n) for author, n in session.execute(select(Author, total))]

    def pairs(session):
        for author, _ in session.query(Author, Book).join(Book):
            author.prize_total  # expect: PGL101
    """
    assert_marks(sqlalchemy(code), COUNTS)


def test_a_lone_file_gets_the_evident_findings():
    django_file = """
    from django.shortcuts import render
    from .models import Thread

    def inbox(request, conversations):
        for c in conversations:
            c.messages.count()  # expect: PGL101
        for thread in Thread.objects.filter(open=True):
            thread.posts.filter(spam=False).count()  # expect: PGL101
        for thread in Thread.objects.prefetch_related("posts"):
            thread.posts.count()
    """
    sqlalchemy_file = """
    from sqlalchemy import func
    from app.models import Post, Thread

    def inbox(session):
        for thread in session.query(Thread).all():
            session.query(Post).filter(Post.thread_id == thread.id).count()  # expect: PGL101
        return session.query(Post).order_by(Post.created.desc()).count()  # expect: PGL102
    """
    flask_file = """
    from flask import Blueprint
    from app.models import Thread

    def inbox():
        return [thread.posts.count() for thread in Thread.query.all()]  # expect: PGL101
    """
    other_file = """
    def report(frames):
        return [frame.price.count() for frame in frames]
    """
    for code in (django_file, sqlalchemy_file, flask_file, other_file):
        assert_marks(code, COUNTS)


def test_memoised_counts_and_loops_over_a_few_kinds():
    code = """
    from django.core.cache import cache

    def cached(author):
        total = cache.get(f"books:{author.pk}")
        if total is None:
            total = author.books.count()
            cache.set(f"books:{author.pk}", total)
        return total

    def view():
        totals = {}
        for book in Book.objects.all():
            cached(book.author)
            if book.status not in totals:
                totals[book.status] = Book.objects.filter(status=book.status).count()
        for status in Book.objects.values_list("status", flat=True).distinct():
            Book.objects.filter(status=status).count()
        for pk in Book.objects.values_list("author", flat=True).distinct():
            Book.objects.filter(author=pk).count()  # expect: PGL101
    """
    assert_marks(django(code), COUNTS)


@pytest.mark.parametrize(
    ("path", "rows", "body", "reason"),
    [
        ("app/views.py", "all()", "pass", None),
        ("app/views.py", "all()[:50]", "pass", None),
        ("app/views.py", "all()[:5]", "pass", "at most 5 rows"),
        ("app/migrations/0002_fill.py", "all()", "pass", "a migration runs once"),
        ("app/management/commands/fill.py", "all()", "pass", "a script"),
        ("app/views.py", "all()", "author.save()", None),
        ("app/views.py", "filter(pk__in=request.POST.getlist('id'))", "author.save()", "request"),
    ],
)
def test_small_stakes_make_it_advice(path, rows, body, reason):
    code = f"""
    from django.http import HttpRequest
    from app.models import Author

    def run(request: HttpRequest):
        for author in Author.objects.{rows}:
            print(author.books.count())
            {body}
    """
    (finding,) = lint(django("") | {path: code}, "PGL101")
    assert finding.level == ("advice" if reason else "warning")
    assert (reason or "`Author` rows") in finding.reason


def test_every_count_behind_one_site_is_named():
    code = """
    def both(author):
        return author.books.count(), Review.objects.filter(book__author=author).count()

    def overview():
        return [both(author) for author in Author.objects.all()]
    """
    (finding,) = lint(django(code), "PGL101")
    assert finding.message.startswith("2 COUNTs are sent for each `Author`")
    assert [r.message for r in finding.related].count("a COUNT runs here") == 2
    assert (finding.counts_per_row, finding.cost) == (2, "2 COUNTs for each row")


@pytest.mark.parametrize(("pages", "places"), [("ab", ["a", "b"]), ("abc", ["row"])])
def test_a_partial_of_many_loops_is_reported_once(pages, places):
    view = """
    def {0}(request):
        from django.shortcuts import render
        return render(request, "{0}.html", {{"authors": Author.objects.all()}})
    """
    page = '{% for author in authors %}{% include "row.html" %}{% endfor %}'
    templates = dict.fromkeys(pages, page) | {"row": "{{ author.books.count }}"}
    findings = lint(django("".join(map(view.format, pages)), **templates), "PGL101")
    assert [f.location.path for f in findings] == [f"app/templates/{p}.html" for p in places]
    assert sum(len(f.routes) for f in findings) == len(pages)


def test_loops_over_many_values():
    code = """
    from django.http import HttpRequest

    def many():
        return [Book.objects.filter(title=str(n)).count() for n in range(90)]  # expect: PGL101

    def few():
        return [Book.objects.filter(title=str(n)).count() for n in range(7)]

    def chosen(request: HttpRequest):
        for status in request.GET.getlist("status"):
            Book.objects.filter(status=status).count()  # expect: PGL101
    """
    assert_marks(django(code), "PGL101")


@pytest.mark.parametrize(("loops", "paths"), [(3, ["app/code.py"] * 3), (4, ["app/models.py"])])
def test_a_helper_of_many_loops_is_reported_once(loops, paths):
    view = "\n    def view_{}():\n        return [a.book_total for a in Author.objects.all()]\n"
    findings = lint(django("".join(map(view.format, range(loops)))), "PGL101")
    assert [f.location.path for f in findings] == paths


@pytest.mark.parametrize(("counts", "findings"), [(4, 4), (5, 1)])
def test_a_loop_full_of_counts_is_one_finding(counts, findings):
    lines = "".join(f"\n        author.books.filter(title='{n}').count()" for n in range(counts))
    found = lint(django(f"\n    for author in Author.objects.all():{lines}"), "PGL101")
    assert (len(found), sum(f.counts_per_row for f in found)) == (findings, counts)


PARTS = """
from django.db import models

class {parent}(models.Model):
    def summary(self):
        return [part.marks.count() for part in self.parts.all()]

class Part(models.Model):
    whole = models.ForeignKey({parent}, models.CASCADE, related_name="parts")

class Mark(models.Model):
    part = models.ForeignKey(Part, models.CASCADE, related_name="marks")

def detail():
    return {use}
"""


@pytest.mark.parametrize(
    ("parent", "is_used", "level"),
    [("Workshop", True, "warning"), ("Workshop", False, "advice"), ("Order", True, "advice")],
)
def test_the_few_parts_of_one_row_are_advice(parent, is_used, level):
    use = f"{parent}.objects.first().summary()" if is_used else "None"
    (finding,) = lint({"app/models.py": PARTS.format(parent=parent, use=use)}, "PGL101")
    assert finding.level == level


def test_counts_on_one_line_are_one_finding():
    code = """
    for author in Author.objects.all():
        print(author.books.count(), author.books.filter(status="out").count())
    """
    assert [finding.counts_per_row for finding in lint(django(code), "PGL101")] == [2]


def test_a_helper_that_counts_any_query_leaves_each_loop_its_finding():
    view = "\n    def view_{}():\n        return [size(a.books) for a in Author.objects.all()]\n"
    code = "\n    def size(rows):\n        return rows.count()\n" + "".join(
        map(view.format, "abcd")
    )
    assert len(lint(django(code), "PGL101")) == 4


@pytest.mark.parametrize(
    ("rows", "expected"), [("annotate(n=Count('books'))", []), ("all()", ["PGL101"])]
)
def test_a_counted_annotation_is_never_none(rows, expected):
    code = f"""
    from django.db.models import Count

    def total(author):
        ready = getattr(author, "n", None)
        return ready if ready is not None else author.book_total

    def listing():
        return [total(author) for author in Author.objects.{rows}]
    """
    assert [finding.code for finding in lint(django(code), "PGL101")] == expected


@pytest.mark.parametrize(("step", "each"), [(".distinct()", "distinct value"), ("", "`Book`")])
def test_the_message_names_what_the_loop_goes_over(step, each):
    code = f"""
    def totals():
        keys = Book.objects.values_list("author", flat=True){step}
        return [Book.objects.filter(author=key).count() for key in keys]
    """
    [finding] = lint(django(code), "PGL101")
    assert f"is sent for each {each}," in finding.message
