"""Signs of small stakes in a project with enough models to show them. Each has its twin."""

import pytest
from counter_projects import MODELS, check
from marks import lint

SCHEMA = """
from celery import shared_task
from django.contrib import admin
from django.core.cache import cache
from django.core.paginator import Paginator
from django.db import models
from django.db.models import Count, Max, Q
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

class User(models.Model):
    email = models.EmailField(unique=True)

class Shelf(models.Model):
    owner = models.ForeignKey(User, models.CASCADE, related_name="shelves")
    kind = models.CharField(max_length=9)

    def size(self):
        return self.books.count()

class Book(models.Model):
    shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="books")
    isbn = models.CharField(max_length=13, unique=True)
    title = models.TextField()
    opened = models.IntegerField(default=0)

class Bookmark(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    book = models.ForeignKey(Book, models.CASCADE, related_name="marks")
    pages = models.IntegerField(default=0)
    credit = models.IntegerField(default=0)

    class Meta:
        unique_together = [("user", "book")]

class Post(models.Model):
    book = models.ForeignKey(Book, models.CASCADE, related_name="posts")
    expires = models.DateTimeField()

class A(models.Model): pass
class B(models.Model): pass
class C(models.Model): pass
"""
VIEW = "def view(request: HttpRequest, pk):\n    "
EACH = VIEW + "for shelf in Shelf.objects.all():\n        "
OWN = VIEW + "for shelf in User.objects.get(pk=pk).shelves.all():\n        print(shelf.size())\n"
ADMIN = "class Shelves(admin.{}):\n    model = Shelf\n    {} = ['size']\n"
COLUMN = "@admin.register(Shelf)\n" + ADMIN.format("ModelAdmin", "list_display")
BULK = "\ndef upload(request):\n    return JsonResponse(Book.objects.bulk_create(read(request)))"
SOME = VIEW + "return {}.objects.count() > 2"
JOB = "@shared_task\ndef run(ids):\n    for shelf in Shelf.objects.{}:\n        print(shelf.size())"
PAGE = VIEW + "return Paginator({}.order_by('id'), 9).page(request.GET['page'])\n"
SIGN_UP = "def sign_up(request):\n    return JsonResponse({'id': User.objects.create().pk})"
BUMP = VIEW + "row = {0}.objects.get(pk=pk)\n    row.{1} += 1\n    row.save()"
BATCH = (
    "def run():\n    for row in Book.objects.all():\n        row.opened += 1\n        row.save()"
)
BOTH = VIEW + "return list(Book.objects.annotate(m=Count('marks'), p=Count('posts')).filter({}))"
LENGTH = VIEW + "return len(Book.objects.filter({}=request.GET.getlist('x')))"
TOTALS = PAGE.format("{}.objects.annotate(n=Count('comments'))")
GROUPS = """
class Edition(models.Model): pass

class Comment(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="comments")
    edition = models.ForeignKey(Edition, models.CASCADE, related_name="comments")
    written = models.DateTimeField()
"""
CAPPED = """
from rest_framework import pagination, viewsets

class Posts(viewsets.ReadOnlyModelViewSet):
    pagination_class = {}

    def get_queryset(self):
        return Post.objects.order_by("id")[: int(self.request.query_params["limit"])]

class Pages(pagination.PageNumberPagination):
    page_size = 9
"""


def only(code, text, **knowledge):
    (finding,) = lint({"app/models.py": SCHEMA + text}, code, **knowledge)
    return finding


@pytest.mark.parametrize(
    ("code", "small", "large", "reason"),
    [
        (
            "PGL101",
            EACH + "if shelf.kind == 'box':\n            print(shelf.size())",
            EACH + "if shelf.kind != 'box':\n            print(shelf.size())",
            "one value of `kind`",
        ),
        (
            "PGL101",
            EACH + "if shelf.kind != 'box':\n            continue\n        print(shelf.size())",
            EACH + "if shelf.kind == 'box':\n            continue\n        print(shelf.size())",
            "one value of `kind`",
        ),
        (
            "PGL101",
            VIEW + "for one in wanted():\n        print(Book.objects.filter(shelf=one).count())",
            EACH + "print(Book.objects.filter(shelf=shelf).count())",
            "their number is not known",
        ),
        ("PGL101", OWN + "    User.objects.filter(pk=pk).delete()", OWN, "making a change"),
        (
            "PGL101",
            OWN + "    Post.objects.create()",
            OWN + "    Post.objects.create()" + BULK,
            "change",
        ),
        ("PGL106", SOME.format("User"), SOME.format("Book") + BULK, "an account"),
        ("PGL101", JOB.format("all()"), JOB.format("all()") + BULK, "nothing suggests very many"),
        (
            "PGL108",
            VIEW
            + "return Book.objects.aggregate(n=Count('id', filter=Q(marks=None)), m=Max('marks'))",
            VIEW + "return Book.objects.aggregate(n=Count('pk'), m=Count('marks'))",
            "own filter",
        ),
        (
            "PGL101",
            JOB.format("filter(kind__in=ids)") + BULK,
            JOB.format("all()") + BULK,
            "no request waits",
        ),
        ("PGL105", LENGTH.format("isbn__in"), LENGTH.format("title__in"), "values given"),
        (
            "PGL105",
            VIEW + "return len(Book.objects.all()) > 1",
            VIEW + "return len(Book.objects.all()) + 1",
            "a small one",
        ),
        (
            "PGL105",
            VIEW + "if is_prefetched(pk):\n        return len(Book.objects.all())",
            VIEW + "if not is_prefetched(pk):\n        return len(Book.objects.all())",
            "prefetched",
        ),
        ("PGL108", BOTH.format("m=0, p=0"), BOTH.format("m=2, p=2"), "against zero"),
        (
            "PGL201",
            PAGE.format("User.objects"),
            PAGE.format("User.objects") + SIGN_UP,
            "sign up",
        ),
        (
            "PGL201",
            PAGE.format("Post.objects.filter(expires__gte=timezone.now())"),
            PAGE.format("Post.objects.filter(expires__lte=timezone.now())"),
            "recent `expires`",
        ),
        ("PGL112", TOTALS.format("Edition") + GROUPS, TOTALS.format("User") + GROUPS, "`Edition`"),
        ("PGL205", CAPPED.format("Pages"), CAPPED.format("None"), "a paginator follows"),
        ("PGL302", BUMP.format("Bookmark", "pages"), BUMP.format("Book", "opened"), "own record"),
        ("PGL302", BUMP.format("Bookmark", "pages"), BUMP.format("Bookmark", "credit"), "own"),
        ("PGL302", BATCH, "@shared_task\n" + BATCH, "no request or task"),
    ],
)
def test_advice_and_its_twin(code, small, large, reason):
    advised = only(code, small)
    assert (advised.level, reason in advised.reason) == ("advice", True), advised.reason
    assert only(code, large).level != "advice"


@pytest.mark.parametrize(
    ("part", "level"), [(":5", "advice"), (":50", "warning"), ("5:", "warning")]
)
def test_a_slice_in_a_template_bounds_the_loop(part, level):
    view = VIEW + "return render(request, 'a.html', {'rows': Shelf.objects.all()})"
    loop = f"{{% for row in rows|slice:'{part}' %}}{{{{ row.size }}}}{{% endfor %}}"
    files = {
        "app/models.py": SCHEMA + "from django.shortcuts import render\n" + view,
        "app/templates/a.html": loop,
    }
    assert [finding.level for finding in lint(files, "PGL101")] == [level]


def test_a_count_that_a_cache_calls_on_a_miss_is_not_per_row():
    assert only("PGL101", EACH + "show(Book.objects.filter(shelf=shelf).count)")
    cached = EACH + "cache.get_or_set('n', Book.objects.filter(shelf=shelf).count)"
    assert not lint({"app/models.py": SCHEMA + cached}, "PGL101")


def test_a_purge_of_rows_that_fell_from_the_counter_when_they_were_hidden():
    models = MODELS.replace("self.post_count = ", "")
    code = """
def reply(topic: Topic):
    topic.posts.create()
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + 1)

def withdraw(post: Post):
    post.delete()
    Topic.objects.filter(pk=post.topic_id).update(post_count=F("post_count") - 1)

def purge(topic: Topic):
    topic.posts.all().delete()  # {}: PGL301
"""
    check("PGL301", code.format("advice"), models + "    is_deleted = models.BooleanField()\n")
    check("PGL301", code.format("warning"), models + "    is_pinned = models.BooleanField()\n")


@pytest.mark.parametrize(("test", "level"), [("~Q(pk=p.pk)", "advice"), ("Q(pk=p.pk)", "warning")])
def test_only_an_inequality_leaves_the_row_out_of_an_early_recount(test, level):
    code = f"""
from django.db.models import Q

def act(p: Post):
    topic = p.topic
    topic.post_count = topic.posts.filter(Q(approved=True) | {test}).count()
    topic.save()
    p.delete()  # {level}: PGL304
"""
    check("PGL304", code, MODELS)


def test_the_admin_is_advice_unless_the_counted_table_is_known_to_grow():
    inline = ADMIN.format("TabularInline", "readonly_fields")
    assert "only staff" in only("PGL101", COLUMN + BULK).reason
    assert only("PGL101", COLUMN, growing=("Book",)).level == "warning"
    assert "an inline" in only("PGL101", inline, growing=("Book",)).reason


@pytest.mark.parametrize(("value", "level"), [("value", "advice"), ("True", "warning")])
def test_an_update_to_an_unknown_value_of_a_counter_that_is_kept_by_hand(value, level):
    code = f"""
def reply(topic: Topic):
    topic.posts.create(approved=True)
    topic.tidy()

def moderate(pk, value):
    Post.objects.filter(pk=pk).update(approved={value})  # {level}: PGL301
"""
    check("PGL301", code, MODELS)
