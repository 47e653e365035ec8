"""PGL201: which offsets a caller chooses, and where the finding stands."""

import pytest
from live import running
from marks import assert_marks, lint
from paging_projects import EVENTS, LIBRARY, assert_levels, project

TABLE = """
    import django_tables2 as tables
    from django.test import RequestFactory

    class Posts(tables.Table):
        slug = tables.Column()

    {}

    def main():
        return len(list(table(RequestFactory().get("/", {{"page": 2}})).paginated_rows))
"""


TABLE_VIEW = """class Listing(tables.SingleTableView):
        queryset = Post.objects.order_by("id")
        table_class = Posts
        {}

    def table(request):
        return Listing.as_view()(request).context_data["table"]"""


FUNCTION = """def table(request):
        posts = Posts(Post.objects.order_by("id"))
        {}
        return posts"""


@pytest.mark.parametrize(
    ("code", "skips"),
    [
        (TABLE_VIEW.format(""), True),
        (TABLE_VIEW.format("paginate_by = 5"), True),
        (TABLE_VIEW.format("table_pagination = {'per_page': 5}"), True),
        (TABLE_VIEW.format("table_pagination = False"), False),
        (TABLE_VIEW.format("def get_table_pagination(self, table): return False"), False),
        (FUNCTION.format("tables.RequestConfig(request).configure(posts)"), True),
        (FUNCTION.format("tables.RequestConfig(request, {'per_page': 5}).configure(posts)"), True),
        (FUNCTION.format("tables.RequestConfig(request, paginate=False).configure(posts)"), False),
        (FUNCTION.format("posts.paginate(page=request.GET['page'])"), True),
        (FUNCTION.format("posts.paginate(per_page=5)"), False),
    ],
    ids=range(10),
)
def test_django_tables2(code, skips):
    files = project("django", TABLE.format(code))
    with running("django", files) as live:
        live.run("app.seed.seed")
        assert any("OFFSET" in sql for sql in live.run("app.code.main").sql) == skips
    assert len(lint(files, "PGL2")) == skips
    assert lint(project("django", TABLE.format(TABLE_VIEW.format(""))), "PGL2")


def test_views_that_never_show_the_list():
    code = """
        from django.views.generic import ListView

        class Posts(ListView):
            queryset = Post.objects.order_by("id")
            paginate_by = 9  # expect: PGL201

        class Purge(Posts):  # advice: PGL203
            queryset = Post.objects.filter(score=0)
            template_name = "app/confirm_purge.html"

        class Pin(Posts):
            queryset = Post.objects.filter(score=1)
            http_method_names = ["post"]

        class Confirmed(Posts):  # expect: PGL203
            queryset = Post.objects.filter(score=2)
            template_name = "app/confirmed.html"
    """
    assert_levels(project("django", code), "PGL2")


def test_a_view_that_inherits_a_reported_page_is_not_reported_again():
    views = """
    from django.views.generic import ListView

    class Paged:
        paginate_by = 20  # expect: PGL201

    class Few(Paged, ListView):
        queryset = Speaker.objects.filter(pk__in=[1, 2])

    class Speakers(Paged, ListView):
        queryset = Speaker.objects.order_by("id")

    class Confirm(Speakers):
        template_name = "confirm.html"

    class Talks(Speakers):
        queryset = Talk.objects.order_by("id")
    """
    (finding,) = assert_marks(EVENTS + views, "PGL201")
    assert [route.entry_point.name for route in finding.routes] == ["Speakers", "Talks"]


@pytest.mark.parametrize("rule", ['"/<int:n>", view_func=books', '"/<int:n>", "books", books'])
def test_a_function_routed_by_a_call_answers_requests(rule):
    views = f"""
    from flask import Flask

    app = Flask(__name__)

    def books(n):
        return app.session.query(Book).offset(n).limit(20).all()  # expect: PGL201

    def trimmed(n):
        return app.session.query(Book).offset(n).limit(20).all()  # advice: PGL201

    app.add_url_rule({rule})
    """
    assert_levels(LIBRARY + views, "PGL201")


def test_a_helpers_other_query_does_not_move_its_finding_to_the_callers():
    views = """
    from flask import Flask

    app = Flask(__name__)

    def take(books, off):
        return books.offset(off).limit(20).all()  # expect: PGL201

    def fill(session, n):
        session.query(Tag).limit(3).all()
        return take(session.query(Book), n * 20)

    def by_tag(n):
        return fill(app.session, n)

    @app.route("/<int:n>")
    def newest(n):
        return fill(app.session, n)
    """
    assert_marks(LIBRARY + views, "PGL201")


def test_a_stock_view_in_a_urlconf():
    code = """
        from django.views.generic import ListView

        first = ListView.as_view(model=Post, paginate_by=9)  # expect: PGL201, PGL203
        second = ListView.as_view(model=Post, paginate_by=9, ordering="id")  # expect: PGL201
        third = ListView.as_view(model=Post)
    """
    assert_marks(project("django", code), "PGL2")


def test_a_statement_is_judged_as_it_ends_up():
    code = """
        def late(session, start):
            posts = select(Post).offset(start)  # expect: PGL201
            posts = posts.limit(20).order_by(Post.id)
            return session.scalars(posts)

        def picked(session, start, by):
            column = Post.id if by else Post.score
            posts = select(Post).order_by(column.desc()).limit(20)
            return session.scalars(posts.offset(start))  # expect: PGL201, PGL203

        def chosen_out_of_sight(session, start, by):
            posts = select(Post)
            if by:
                posts = posts.order_by(getattr(Post, by))
            return session.scalars(posts.offset(start).limit(20))  # expect: PGL201
    """
    assert_marks(project("sqlalchemy", code), "PGL2")


def test_counting_a_page_s_set_leaves_the_page_as_it_is():
    code = """
        def posts(session, start):
            page = select(Post).order_by(Post.id).offset(start).limit(20)  # expect: PGL201
            whole = page.order_by(None).limit(None).offset(None)
            return session.scalars(page), session.scalar(whole.with_only_columns(func.count()))
    """
    assert_marks(project("sqlalchemy", code), "PGL103,PGL2")


def test_raw_sql():
    code = """
        from flask import Flask, request

        app = Flask(__name__)

        @app.route("/")
        def posts(conn):
            size = request.args["size"]  # expect: PGL205
            given = size, request.args["start"]
            conn.execute("SELECT * FROM post ORDER BY score LIMIT ? OFFSET ?", given)  # expect: PGL201, PGL203
            conn.execute("SELECT COUNT(*) FROM post").fetchone()  # expect: PGL104

        def seek(conn, score, key):
            conn.execute("SELECT * FROM post WHERE (score, id) > (?, ?) ORDER BY score, id LIMIT 9", (score, key))
            conn.execute("SELECT * FROM post WHERE score > ? OR (score = ? AND id > ?) ORDER BY score, id LIMIT 9", (score, score, key))  # expect: PGL206
    """  # noqa: E501
    assert_marks(project("sql", code), "PGL104,PGL2")


def test_sql_that_reads_no_table():
    code = """
        def pages(conn, start):
            conn.execute("SELECT * FROM generate_series(1, 99) LIMIT 9 OFFSET ?", (start,))
            conn.execute("SELECT * FROM information_schema.tables LIMIT 9 OFFSET ?", (start,))
            conn.execute("SELECT * FROM other LIMIT 9 OFFSET ?", (start,))  # expect: PGL201
    """
    assert_marks(project("sql", code), "PGL201")


def test_a_joined_column_beside_unseen_ones_does_not_name_the_table():
    code = """
from flask import request
from sqlalchemy import select
from sqlalchemy.orm import Session
from elsewhere import COLUMNS

def history(session: Session):
    page = select(*COLUMNS, Post.slug).outerjoin(Post).offset(int(request.args["skip"]))
    return session.execute(page.limit(20)).all()
"""
    assert not any("`Post`" in found.message for found in lint(project("sqlalchemy", code), "PGL2"))
    own = code.replace("*COLUMNS, Post.slug).outerjoin(Post", "Post.slug")
    assert any("`Post`" in found.message for found in lint(project("sqlalchemy", own), "PGL2"))


def test_a_helper_is_reported_once_with_its_callers():
    code = """
        def take(posts, page):
            return posts[page * 20 : page * 20 + 20]  # expect: PGL201

        def own(request, topic):
            return take(Post.objects.filter(topic=topic).order_by("id"), int(request.GET["page"]))

        def every(request):
            return take(Post.objects.order_by("id"), int(request.GET["page"]))

        def first(request):
            return take(Post.objects.order_by("id"), 0)
    """
    (finding,) = assert_levels(project("django", code), "PGL201")
    routes = [(route.entry_point.name, route.grade.level) for route in finding.routes]
    assert routes == [("every", "warning"), ("own", "advice")]
    assert [len(finding.callers(route)) for route in finding.routes] == [1, 1]


def test_the_direct_call_of_a_helper_is_a_related_place():
    code = """
        def take(posts, page):
            return posts[page * 20 : page * 20 + 20]

        def listing(posts, page):
            return take(posts, page)

        def every(request):
            return listing(Post.objects.order_by("id"), int(request.GET["page"]))
    """
    (finding,) = lint(project("django", code), "PGL201")
    assert sorted(place.row for place in finding.callers(finding.routes[0]))[:2] == [8, 11]


def test_a_paginator_class_of_several_views_is_reported_in_itself():
    code = """
        from rest_framework import generics, pagination

        class Shared(pagination.PageNumberPagination):  # expect: PGL201
            page_size = 9

        class Single(Shared):
            pass

        class Posts(generics.ListAPIView):
            queryset = Post.objects.order_by("id")
            pagination_class = Shared

        class Pinned(generics.ListAPIView):
            queryset = Post.objects.filter(pinned=True).order_by("id")
            pagination_class = Shared

        class Best(generics.ListAPIView):
            queryset = Post.objects.order_by("score")
            pagination_class = Single  # expect: PGL201
    """
    assert_levels(project("django", code), "PGL201")


def test_who_opens_the_page():
    code = """
        from django.contrib.admin.views.decorators import staff_member_required
        from django.core.paginator import Paginator

        def posts(request):
            return Paginator(Post.objects.all(), 9).page(request.GET["page"])  # expect: PGL201

        @staff_member_required
        def queue(request):
            return Paginator(Post.objects.all(), 9).page(request.GET["page"])  # advice: PGL201

        def autocomplete(request):
            return Paginator(Post.objects.all(), 9).page(request.GET["page"])  # advice: PGL201
    """
    files = project("django", code)
    assert_levels(files, "PGL201")
    assert {finding.level for finding in lint(files, "PGL201", growing=("Post",))} == {"warning"}


@pytest.mark.parametrize(("lists", "level"), [("AB", "advice"), ("ABC", "warning")])
def test_a_helper_that_serves_many_modest_lists(lists, level):
    code = """
from django.db import models
from django.http import JsonResponse

def take(rows, request):
    start, size = int(request.GET["start"]), int(request.GET["size"])
    return list(rows.order_by("id")[start : start + size])
"""
    for name in lists:
        code += f"""
class {name}Team(models.Model):
    pass

def list_{name}(request):
    return JsonResponse(take({name}Team.objects.all(), request))
"""
    levels = {finding.code: finding.level for finding in lint(code, "PGL201,PGL205")}
    assert levels == {"PGL201": "advice", "PGL205": level}


def test_branches_that_page_one_model_are_one_finding():
    code = """
        def posts(start, pinned):
            if pinned:
                return Post.objects.filter(pinned=True)[start : start + 9]  # expect: PGL201
            else:
                return Post.objects.all()[start : start + 9]
    """
    (finding,) = assert_levels(project("django", code), "PGL201")
    assert len(finding.routes) == 2


@pytest.mark.parametrize(("other", "level"), [("Cursor", "advice"), ("LimitOffset", "warning")])
def test_a_default_beside_lists_that_have_a_cursor(other, level):
    settings = """
        REST_FRAMEWORK = {
            "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
            "PAGE_SIZE": 9,
        }
    """
    code = f"""
        from rest_framework import generics, pagination

        class Posts(generics.ListAPIView):
            queryset = Post.objects.order_by("id")

        class Feed(Posts):
            pagination_class = pagination.{other}Pagination
    """
    findings = lint(project("django", code, settings=settings), "PGL201")
    assert [f.level for f in findings if f.location.path == "app/settings.py"] == [level]


@pytest.mark.parametrize(("growing", "level"), [((), "advice"), (("ATeam",), "warning")])
def test_a_default_paginator_is_as_serious_as_its_largest_list(growing, level):
    code = "from django.db import models\nfrom rest_framework import generics\n"
    for name in "ABC":
        code += f"class {name}Team(models.Model):\n    pass\n"
        code += f"class {name}(generics.ListAPIView):\n    queryset = {name}Team.objects.all()\n"
    paginator = "rest_framework.pagination.LimitOffsetPagination"
    settings = f"REST_FRAMEWORK = {{'DEFAULT_PAGINATION_CLASS': '{paginator}', 'PAGE_SIZE': 9}}"
    found = lint({"app/api.py": code, "app/settings.py": settings}, "PGL201", growing=growing)
    assert [finding.level for finding in found] == [level]
