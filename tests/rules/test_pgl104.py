"""PGL104: which totals cost the whole set."""

from marks import assert_marks, lint
from paging_projects import LIBRARY, assert_levels, project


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


def test_totals():
    code = """
        from django.core.cache import cache
        from django.http import JsonResponse

        def whole(request):
            return JsonResponse({"posts": Post.objects.count()})  # expect: PGL104

        def of_one_topic(request, topic):
            return JsonResponse({"posts": Post.objects.filter(topic=topic).count()})

        def beside_a_page(request, topic):
            posts, start = Post.objects.filter(topic=topic), int(request.GET["start"])
            page = list(posts[start : start + 20])
            return JsonResponse({"total": posts.count(), "page": page})  # expect: PGL104

        def beside_a_seek(request, topic):
            posts = Post.objects.filter(topic=topic).order_by("id")
            page = list(posts.filter(id__gt=request.GET["after"])[:20])
            return JsonResponse({"total": posts.count(), "page": page})  # expect: PGL104

        def cached(request):
            return JsonResponse({"posts": cache.get_or_set("n", lambda: Post.objects.count())})

        def any_at_all(request):
            return JsonResponse({"some": Post.objects.count() > 0})

        def job():
            print(Post.objects.count())

        def after_paging(start):
            page = Post.objects.order_by("id")[start : start + 20]
            rows = list(page)
            return {"count": len(rows), "total": len(rows)}  # expect: PGL103

        def of_the_page(start):
            page = Post.objects.order_by("id")[start : start + 20]
            on_page_count = page.count()
            return on_page_count, page.count() < 20

        def capped():
            total = Post.objects.all()[:1000].count()
            return total, total >= 1000

        def never_more(size):
            rows = list(Post.objects.order_by("id")[:size])
            return rows, len(rows) > size  # expect: PGL107

        def with_a_spare(size):
            rows = list(Post.objects.order_by("id")[: size + 1])
            return rows[:size], len(rows) > size
    """
    assert_marks(project("django", code), "PGL103,PGL104,PGL107,PGL204")


def test_tortoise_counts_past_its_limit():
    code = """
        from fastapi import FastAPI

        app = FastAPI()

        @app.get("/")
        async def home():
            return await Post.all().limit(1001).count()  # expect: PGL104
    """
    assert_marks(project("tortoise", code), "PGL104")


def test_a_paging_helpers_total_is_one_finding_though_a_caller_wants_page_one():
    views = """
    from flask import Flask

    app = Flask(__name__)

    def fill(session, page):
        books = session.query(Book).filter(Book.id > 0).order_by(Book.id)
        total = books.count()  # expect: PGL104
        return total, books.offset(page * 20).limit(20).all()

    @app.route("/")
    def home():
        return fill(app.session, 0)

    @app.route("/<int:page>")
    def later(page):
        return fill(app.session, page)
    """
    assert_marks(LIBRARY + views, "PGL104")


def test_a_count_of_a_set_out_of_sight_is_not_the_total_of_the_page():
    code = """
from django.core.paginator import Paginator

def posts(request):
    page = Paginator(Post.objects.below(), 10).page(request.GET["page"])
    return page, Post.objects.above().count()

def same(request):
    below = Post.objects.filter(score__lt=0)
    page = Paginator(below, 10).page(request.GET["page"])
    return page, below.count()  # expect: PGL104
"""
    assert_marks(project("django", code), "PGL104")


def test_a_total_that_is_only_taken_to_store_it():
    code = """
from django.db import models

class Metric(models.Model):
    posts = models.IntegerField()

def collect():
    return Metric.objects.create(posts=total())

def total():
    return Post.objects.count()

def about(request):
    return JsonResponse(Metric.objects.first() or collect())
"""
    assert_marks(project("django", code), "PGL104")
    assert lint(project("django", code.replace("or collect()", "or total()")), "PGL104")


def test_totals_of_nearly_the_whole_table():
    code = """
        from django.db import models
        from django.http import JsonResponse

        class Ad(models.Model):
            hidden = models.BooleanField(default=False)
            paid = models.BooleanField(default=False)

        def home(request):
            print(Ad.objects.filter(hidden=False).count())  # expect: PGL104
            print(Ad.objects.exclude(paid=True).count())  # expect: PGL104
            print(Ad.objects.filter(hidden=True).count())
            return JsonResponse(Ad.objects.filter(paid=True).count())

        def sign_up(request, quota):
            return JsonResponse(Ad.objects.count() < quota)  # advice: PGL104

        def purge(request):
            Ad.objects.filter(hidden=True).delete()
            return JsonResponse(Ad.objects.count())  # advice: PGL104

        def statistics(request):
            return JsonResponse(Ad.objects.count())  # advice: PGL104
    """
    assert_levels(code, "PGL104")


def test_only_a_decorator_that_caches_spares_the_count():
    code = """
        from django.http import JsonResponse
        from django.views.decorators.cache import cache_page
        from elsewhere import memorial_only

        @cache_page(60)
        def cached(request):
            return JsonResponse(Post.objects.count())

        @memorial_only
        def guarded(request):
            return JsonResponse(Post.objects.count())  # expect: PGL104
    """
    assert_levels(project("django", code), "PGL104")


def test_a_total_beside_numbered_pages_defers_to_their_offset():
    code = """
        def posts(request):
            rows, start = Post.objects.order_by("id"), int(request.GET["start"])
            return list(rows[start : start + 9]), rows.count()  # advice: PGL104
    """
    assert_levels(project("django", code), "PGL104")
    assert [f.level for f in lint(project("django", code), "PGL104", growing=("Post",))] == [
        "warning"
    ]
