"""Pages and totals in less usual spellings, and code that only looks like them."""

import pytest
from live import running
from marks import assert_marks, lint
from paging_projects import ROWS, project

TABLE = """
    import django_tables2 as tables
    from django.test import RequestFactory

    class Posts(tables.Table):
        slug = tables.Column()

    {}

    def main():
        return len(list(table(RequestFactory().get("/", {{"page": 2}})).paginated_rows))
"""
VIEW = """class Listing(tables.SingleTableView):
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
        (VIEW.format(""), True),
        (VIEW.format("paginate_by = 5"), True),
        (VIEW.format("table_pagination = {'per_page': 5}"), True),
        (VIEW.format("table_pagination = False"), False),
        (VIEW.format("def get_table_pagination(self, table): return False"), False),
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


def test_views_that_never_show_the_list():
    code = """
        from django.views.generic import ListView

        class Posts(ListView):
            queryset = Post.objects.order_by("id")
            paginate_by = 9  # expect: PGL201

        class Purge(Posts):
            queryset = Post.objects.filter(score=0)
            template_name = "app/confirm_purge.html"

        class Pin(Posts):
            queryset = Post.objects.filter(score=1)
            http_method_names = ["post"]

        class Confirmed(Posts):  # expect: PGL203
            queryset = Post.objects.filter(score=2)
            template_name = "app/confirmed.html"
    """
    assert_marks(project("django", code), "PGL2")


def test_an_inherited_order_is_one_mistake():
    code = """
        from django.views.generic import ListView

        class Posts(ListView):
            paginate_by = 9  # expect: PGL203

            def get_queryset(self):
                return self.rows().order_by("score")

            def rows(self):
                return Post.objects.all()

        class Pinned(Posts):
            def rows(self):
                return Post.objects.filter(pinned=True)

        class Ranked(Posts):  # expect: PGL203
            def get_queryset(self):
                return self.rows().order_by("rank")
    """
    assert_marks(project("django", code), "PGL203")


def test_an_extra_action_answers_for_its_own_order():
    code = """
        from rest_framework import decorators, pagination, viewsets

        class Posts(viewsets.ReadOnlyModelViewSet):
            queryset = Post.objects.order_by("id")
            pagination_class = pagination.LimitOffsetPagination  # expect: PGL201

            @decorators.action(detail=False)
            def best(self, request):
                return self.paginate_queryset(Post.objects.order_by("score"))  # expect: PGL203
    """
    assert_marks(project("django", code), "PGL201,PGL203")


@pytest.mark.parametrize(
    ("orm", "rows"),
    [("django", 'Post.objects.order_by("?")'), ("flask", "Post.query.order_by(db.func.random())")],
)
def test_chance(orm, rows):
    code = f"""
        import random

        def shuffled(start):
            return {rows}[start : start + 9]  # expect: PGL201, PGL203

        def some():
            return {rows}[:9]

        def sample(n):
            start = random.randint(0, n)
            return {rows}[start : start + 9]
    """
    findings = assert_marks(project(orm, code), "PGL2")
    assert any("shuffles `Post` rows anew" in finding.message for finding in findings)


def test_walks_by_flask_s_pages():
    code = """
        def by_next():
            page = Post.query.order_by(Post.id).paginate(page=1, per_page=5)
            while page.items:
                page = page.next()  # expect: PGL202

        def by_number():
            number = 1
            while number:
                page = Post.query.order_by(Post.id).paginate(page=number, per_page=5)  # expect: PGL202
                number = page.next_num
    """  # noqa: E501
    assert_marks(project("flask", code), "PGL2")


def test_totals_of_context_processors_and_aggregates():
    processors = """
        from django.db.models import Count, Sum
        from app.models import Post

        def posts(request):
            return {"posts": Post.objects.count()}  # expect: PGL104

        def aggregated(request):
            return Post.objects.aggregate(posts=Count("id"))  # expect: PGL104

        def summed(request):
            return Post.objects.aggregate(posts=Count("id"), score=Sum("score"))

        def for_a_job():
            return Post.objects.count()
    """
    assert_marks(project("django", "", context_processors=processors), "PGL104")


def test_caps_on_a_sum_and_on_a_value_that_is_read_twice():
    code = """
        def window(request):
            start = int(request.GET["start"])
            if start + 20 > 1000:
                raise ValueError
            return Post.objects.order_by("id")[start : start + 20]

        def twice(request):
            if int(request.GET.get("limit", 9)) > 100:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]

        def another(request):
            if int(request.GET["age"]) > 100:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]  # expect: PGL205

        def from_below(request):
            if int(request.GET["limit"]) < 1:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]  # expect: PGL205
    """
    assert_marks(project("django", code), "PGL2")


def test_a_stock_view_in_a_urlconf():
    code = """
        from django.views.generic import ListView

        first = ListView.as_view(model=Post, paginate_by=9)  # expect: PGL201, PGL203
        second = ListView.as_view(model=Post, paginate_by=9, ordering="id")  # expect: PGL201
        third = ListView.as_view(model=Post)
    """
    assert_marks(project("django", code), "PGL2")


def test_graphene_s_own_connection_loads_every_row():
    code = """
        import graphene

        class Node(graphene.ObjectType):
            slug = graphene.String()

        class Posts(graphene.relay.Connection):
            class Meta:
                node = Node

        class Query(graphene.ObjectType):
            posts = graphene.relay.ConnectionField(Posts)  # expect: PGL204
            total = graphene.Int()

            def resolve_posts(root, info, **asked):
                return Post.objects.order_by("id")

            def resolve_total(root, info):
                return Post.objects.count()  # expect: PGL104

        def main():
            return graphene.Schema(Query).execute("{ posts(first: 2) { edges { cursor } } }").data
    """
    files = project("django", code)
    with running("django", files) as live:
        live.run("app.seed.seed")
        run = live.run("app.code.main")
    assert len(run.result["posts"]["edges"]) == 2
    assert ["LIMIT" in sql for sql in run.sql] == [False]
    assert_marks(files, "PGL104,PGL2")


def test_a_seek_on_the_key_of_rows_in_another_order():
    code = """
        def pages(after, newest):
            Post.objects.filter(id__gt=after).order_by("score", "id")[:9]  # expect: PGL206
            Post.objects.filter(id__gt=newest).order_by("score", "id")[:9]
            Post.objects.filter(id__gt=after, topic=1).order_by("topic", "id")[:9]
    """
    (finding,) = assert_marks(project("django", code), "PGL206")
    assert "score__gte" in finding.fix.code


def test_totals_on_demand():
    code = """
        from fastapi import FastAPI

        app = FastAPI()

        @app.get("/")
        def posts(stop: int, with_total: bool = False, count: bool = True):
            if stop < 0:
                stop += Post.objects.count()
            else:
                print(Post.objects.count())  # expect: PGL104
            print(Post.objects.count() if with_total else None)
            print(Post.objects.count() if count else None)  # expect: PGL104
    """
    assert_marks(project("django", code), "PGL104")


def test_sql_that_reads_no_table():
    code = """
        def pages(conn, start):
            conn.execute("SELECT * FROM generate_series(1, 99) LIMIT 9 OFFSET ?", (start,))
            conn.execute("SELECT * FROM information_schema.tables LIMIT 9 OFFSET ?", (start,))
            conn.execute("SELECT * FROM other LIMIT 9 OFFSET ?", (start,))  # expect: PGL201
    """
    assert_marks(project("sql", code), "PGL201")


def test_islice_loads_a_whole_queryset():
    code = """
        from itertools import islice

        def main(start):
            rows = Post.objects.order_by("id")
            page = list(islice(rows, start, start + 5))  # expect: PGL204
            return len(page), len(rows._result_cache)

        def newest():
            return list(islice(Post.objects.order_by("-id"), 5))  # expect: PGL204

        def streamed():
            return list(islice(Post.objects.iterator(), 5))

        def limited():
            return list(islice(Post.objects.all()[:50], 5))
    """
    files = project("django", code)
    with running("django", files) as live:
        live.run("app.seed.seed")
        assert live.run("app.code.main", 5).result == (5, ROWS)
    findings = assert_marks(files, "PGL2")
    assert {finding.fix.level for finding in findings} == {"shown"}
