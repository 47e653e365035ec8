"""Pages and totals in less usual spellings, and code that only looks like them."""

import pytest
from live import running
from marks import assert_marks, lint
from paging_projects import project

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
