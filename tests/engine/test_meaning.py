"""Findings follow what the code does, not how it is written or what its parts are called."""

import pytest
from engine_events import evidence_for
from engine_samples import django, sqlalchemy
from marks import assert_marks, lint

from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.events.writes import Write
from pagelint.flow.values.query import REQUEST


def counts(code):
    found = evidence_for(django(code)).all(Count)
    return [seen.event for seen in found if seen.event.site.path == "app/code.py"]


def codes(files, select):
    return [finding.code for finding in lint(files, select)]


@pytest.mark.parametrize("comments", [0, 5, 200])
def test_comments_do_not_make_a_function_long(comments):
    code = f"""
    def totals(user):
        title = user.name
        {"# Something worth saying about the next line." * comments}
        return Book.objects.filter(title=title).count()

    def middle(user):
        return totals(user)

    def view(request):
        return middle(request.user)
    """
    depths = [event.depth for event in counts(code)]
    assert sorted(depths) == [0, 1, 2]


@pytest.mark.parametrize("helper", ["apply_filters", "apply_scope"])
def test_a_library_that_may_hand_a_query_back(helper):
    code = f"""
    from scopes import {helper}

    def scoped(session, spec):
        return {helper}(session.query(Book), spec)

    def page(session, spec, offset):
        return scoped(session, spec).order_by(Book.id).offset(offset).limit(9)  # expect: PGL201

    def size(spec, session):
        return len({helper}(session.query(Book).all(), spec))
    """
    assert_marks(sqlalchemy(code), "PGL201,PGL105")


def test_what_a_library_makes_of_a_query_is_no_query_until_used_as_one():
    code = """
    from tools import convert

    def as_query():
        return convert(Book.objects.all()).count() > 0  # expect: PGL106

    def as_list(book):
        return convert(Book.objects.all()).count(book) > 0, len(convert(Book.objects.all()))
    """
    assert_marks(django(code), "PGL105,PGL106")


@pytest.mark.parametrize(
    ("refusal", "twin"),
    [
        ("abort(400)", "print(400)"),
        ("api.abort(400, 'too large')", "api.abort()"),
        ("sys.exit(1)", "sys.intern('a')"),
        ("refuse()", "warn(size)"),
        ("declared()", "abstract()"),
    ],
)
def test_a_call_that_never_returns_caps_a_size(refusal, twin):
    code = """
    import sys
    from typing import NoReturn
    from flask import abort
    from somewhere import api

    def refuse():
        print("refused")
        abort(400)

    def declared() -> NoReturn:
        api.leave()

    def warn(size):
        if api.strict:
            raise ValueError(size)

    def abstract():
        raise NotImplementedError

    def view(request):
        size = int(request.GET["size"])
        if size > 100:
            REFUSAL
        return list(Book.objects.order_by("id")[:size])
    """
    assert codes(django(code.replace("REFUSAL", refusal)), "PGL205") == []
    assert codes(django(code.replace("REFUSAL", twin)), "PGL205") == ["PGL205"]


@pytest.mark.parametrize(
    "default",
    [
        "own = window.model_copy(update={'sort': 'id'})",
        "own = replace(window, sort='id')",
        "own = window.model_copy(); own.sort = own.sort or 'id'",
        "own = window.model_copy()\n        if not own.sort: own.sort = 'id'",
    ],
)
def test_a_default_on_a_copy(default):
    code = f"""
    from dataclasses import replace
    from pydantic import BaseModel

    class Window(BaseModel):
        sort: str | None = None

    def cut(window, offset):
        rows = Book.objects.order_by("id") if window.sort else Book.objects.order_by("title")
        return rows[offset : offset + 9]

    def browse(window: Window, offset):
        {default}
        return cut(own, offset)
    """
    assert codes(django(code), "PGL203") == []
    assert codes(django(code.replace("'id'", "None")), "PGL203") == ["PGL203"]


@pytest.mark.parametrize("skip", ["1 if mark else 0", "int(bool(mark))", "0 * mark"])
def test_an_offset_of_zero_or_one(skip):
    code = f"""
    def rows(mark):
        skip = {skip}
        return list(Book.objects.order_by("id")[skip : skip + 9])
    """
    assert codes(django(code), "PGL201") == []
    assert codes(django(code.replace(skip, "mark if mark else 0")), "PGL201") == ["PGL201"]


@pytest.mark.parametrize(
    ("test", "columns"),
    [
        ("by not in ('title', 'status')", {"title", "status", "id"}),
        ("by not in LABELS", {"title", "id"}),
        ("not by.lstrip('-') in LABELS", {"title", "id"}),
    ],
)
def test_a_name_that_is_checked_against_a_list(test, columns):
    code = f"""
    LABELS = {{"title": "Title"}}

    def view(request):
        by = request.GET["by"]
        if {test}:
            by = "id"
        return Book.objects.order_by(by)[:9]
    """
    pages = evidence_for(django(code)).all(Page)
    assert {seen.action.query.order[0].column for seen in pages} == columns


@pytest.mark.parametrize(
    ("items", "loop"),
    [
        ("range(7)", None),
        ("range(0, 900, 50)", None),
        ("range(10, 100)", (90, 0)),
        ("[n + 1 for n in range(90)]", (90, 0)),
        ("range(int(request.GET['days']))", (None, REQUEST)),
        ("request.GET.getlist('day')", (None, REQUEST)),
    ],
)
def test_a_loop_knows_its_size_and_source(items, loop):
    code = f"""
    def view(request):
        return [Book.objects.filter(title=one).count() for one in {items}]
    """
    [found] = [event.loop for event in counts(code)]
    assert (found and (found.size, found.flags & REQUEST)) == loop


@pytest.mark.parametrize(
    "test", ["books", "not books", "bool(books)", "wanted and books", "books := Book.objects.all()"]
)
@pytest.mark.parametrize(("result", "shared"), [("1", False), ("list(books)", True)])
def test_a_query_that_is_tested_is_measured(test, result, shared):
    code = f"""
    def view(wanted):
        books = Book.objects.all()
        if {test}:
            return {result}
    """
    [seen] = evidence_for(django(code)).all(Measure)
    assert (seen.event.use, seen.action.query.shared) == ("zero", shared)


@pytest.mark.parametrize(
    "grouping",
    [
        "groups = defaultdict(list)\n        for b in rows: groups[b.status].append(b)",
        "groups = {}\n        for b in rows: groups.setdefault(b.status, []).append(b)",
    ],
)
def test_rows_stay_known_when_they_are_grouped(grouping):
    code = """
    from collections import defaultdict

    def totals(status):
        rows = Book.objects.{}
        {}
        return [book.reviews.count() for book in groups[status]]

    def elsewhere():
        return Book.objects.prefetch_related("reviews")
    """
    assert codes(django(code.format("all()", grouping)), "PGL101") == ["PGL101"]
    assert codes(django(code.format("prefetch_related('reviews')", grouping)), "PGL101") == []


@pytest.mark.parametrize("size", ["LIMIT", "500"])
def test_a_batch_is_known_by_its_size(size):
    code = f"""
    LIMIT = 200

    def run():
        pending = []
        for book in Book.objects.all():
            pending.append(book)
            if len(pending) >= {size}:
                print(Review.objects.count())
                pending = []
    """
    assert codes(django(code), "PGL101") == []
    assert codes(django(code.replace(f">= {size}", ">= 1")), "PGL101") == ["PGL101"]


def test_a_flag_stands_for_the_tests_that_set_it():
    code = """
    def save(book, created):
        rises = False
        if created:
            rises = True
        elif book.status:
            rises = True
        if rises:
            Book.objects.update(title="")
    """
    [seen] = evidence_for(django(code)).all(Write)
    first, second = seen.event.tests[0].test.definition.parts
    assert [one.path for one in first.parts] == [("created",)]
    assert [(one.op, one.path) for one in second.parts] == [
        ("not", ()),
        ("path", ("book", "status")),
    ]


@pytest.mark.parametrize("test", ["wanted", "wanted is not None"])
@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("Wanted", []),
        ("Wanted | None", ["PGL201"]),
        ("Optional[Wanted]", ["PGL201"]),
        ("'Wanted | None'", ["PGL201"]),
        ("Annotated[Wanted | None, 'a filter']", ["PGL201"]),
        ("Maybe", ["PGL201"]),
        ("Wanted = None", ["PGL201"]),
    ],
)
def test_a_filter_by_an_optional_argument_is_optional(declared, expected, test):
    code = f"""
    from typing import Annotated, Optional

    class Wanted:
        pass

    Maybe = Optional[Wanted]

    def listing(request, wanted: {declared}):
        books = Book.objects.order_by("id")
        if {test}:
            books = books.filter(pk=wanted.key)
        start = int(request.GET["start"])
        return list(books[start : start + 20])
    """
    assert codes(django(code), "PGL201") == expected
