"""Which sets grow, which orders tie, and which totals and seeks are at fault."""

import pytest
from marks import assert_marks, lint
from paging_projects import project

TAGS = """
    from django.db import models

    class Tag(models.Model):
        name = models.CharField(max_length=20)
        {}
"""
VIEW = """
    from django.views.generic import ListView
    from app.models import Tag

    class Tags(ListView):
        queryset = Tag.objects.order_by({})
        paginate_by = 20
"""
STOCK = "from django.contrib import admin\nfrom app.models import Tag\nadmin.site.register(Tag)"
FORM = "from django import forms\nclass TagForm(forms.ModelForm):\n  class Meta:\n    model = Tag"
API = "from rest_framework.serializers import *\nclass S(ModelSerializer):\n  class Meta:\n    model = Tag"  # noqa: E501
CODE = "from app.models import Tag\ndef add():\n  Tag.objects.create()"
BULK = "from app.models import Tag\ndef add(tags):\n  Tag.objects.bulk_create(tags)"
PUBLIC = "code outside the admin creates rows"


def tags(field="", order='"id"', **more):
    files = {"app/models.py": TAGS.format(field), "app/views.py": VIEW.format(order)}
    return files | {f"app/{name}.py": text for name, text in more.items()}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (tags(), "nothing in sight bounds it"),
        (tags("position = models.IntegerField()"), None),
        (tags(admin=STOCK), None),
        (tags(admin=STOCK, seed=CODE), None),
        (tags(admin=STOCK, services=CODE), PUBLIC),
        (tags(admin=STOCK, forms=FORM), PUBLIC),
        (tags(admin=STOCK, api=API), PUBLIC),
        (tags(dashboard_forms=FORM), None),
        (tags(dashboard_forms=FORM, api=API), None),
        (tags(dashboard_forms=FORM, dashboard=BULK), "its rows are created in bulk"),
        (tags(dashboard="", forms=f"from app.dashboard import Base\n{FORM}"), None),
        (tags(admin=STOCK, services=CODE.replace("add", "copy_tags")), None),
        (tags(dashboard_forms=FORM, services=CODE), None),
        (tags(dashboard_forms=FORM, services=f"{CODE}\ndef job(): add()"), PUBLIC),
        (tags(dashboard=CODE), "nothing in sight bounds it"),
    ],
)
def test_who_creates_the_rows_decides_whether_they_grow(files, reason):
    helps = [finding.help for finding in lint(files, "PGL201")]
    assert len(helps) == (reason is not None)
    assert all(f"because {reason};" in text and 'add "Tag" to `bounded`' in text for text in helps)


def test_one_owner_s_settings_are_few():
    models = """
        from django.db import models

        class Address(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)

        class Membership(models.Model):
            member = models.ForeignKey("auth.User", models.CASCADE)
            group = models.ForeignKey("auth.Group", models.CASCADE)

        class Entry(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)
            key = models.CharField(max_length=20)

            class Meta:
                unique_together = [("owner", "key")]
    """
    code = """
        from app.models import Address, Entry, Membership

        def pages(owner, start):
            Address.objects.filter(owner=owner)[start : start + 9]
            Address.objects.all()[start : start + 9]  # expect: PGL201
            Membership.objects.filter(member=owner)[start : start + 9]
            Membership.objects.filter(group=owner)[start : start + 9]  # expect: PGL201
            Entry.objects.filter(owner=owner)[start : start + 9]
            Entry.objects.all()[start : start + 9]  # expect: PGL201
    """
    assert_marks({"app/models.py": models, "app/code.py": code}, "PGL201")


def test_a_declared_model_is_bounded():
    assert lint(tags(), "PGL2", bounded=("Tag",)) == []


@pytest.mark.parametrize(
    ("field", "order", "ties"),
    [
        ("", '"name"', True),
        ("", '"name", "-pk"', False),
        ("", "", True),
        ("", 'Lower("name")', False),
        ("class Meta: unique_together = [('name',)]", '"name"', False),
        ("at = models.DateField(auto_now_add=True)", '"at"', True),
        ("at = models.DateTimeField()", '"at"', True),
        ("at = models.DateTimeField(db_default=Now())", '"at"', True),
        ("at = models.DateTimeField(auto_now_add=True)", '"at"', False),
        ("at = models.DateTimeField(default=timezone.now)", '"-at"', False),
        ("at = models.DateTimeField()\n        def save(self): self.at = now()", '"at"', False),
        ("guid = models.CharField(max_length=36)", '"name", "guid"', False),
        ("up = models.ForeignKey('self', models.CASCADE)", '"up__name"', True),
        ("up = models.OneToOneField('self', models.CASCADE)", '"up"', False),
    ],
)
def test_orders_with_ties(field, order, ties):
    assert bool(lint(tags(field, order), "PGL203")) == ties


def test_clock_stamps_tie_on_mysql():
    stamped = "at = models.DateTimeField(auto_now_add=True)", '"at"'
    assert lint(tags(*stamped), "PGL203", dialect="mysql")


def test_keys_with_filters_and_groups():
    models = """
        from django.db import models

        class Post(models.Model):
            topic = models.IntegerField()
            number = models.IntegerField()

            class Meta:
                constraints = [models.UniqueConstraint(fields=["topic", "number"], name="one")]
    """
    code = """
        from django.db.models import Count
        from app.models import Post

        def pages(topic, keys, start):
            Post.objects.filter(topic=topic).order_by("number")[start : start + 9]  # expect: PGL201
            Post.objects.order_by("number")[start : start + 9]  # expect: PGL201, PGL203
            Post.objects.filter(id__in=keys)[start : start + 9]
            groups = Post.objects.values("topic").annotate(n=Count("id"))
            groups.order_by("-n", "topic")[start : start + 9]  # expect: PGL201
            others = Post.objects.values("topic").annotate(n=Count("id"))
            others.order_by("-n")[start : start + 9]  # expect: PGL201, PGL203
    """
    assert_marks({"app/models.py": models, "app/code.py": code}, "PGL2")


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


def test_seeks():
    code = """
        def seeks(score, key, after, since, last):
            posts = Post.objects.order_by("score", "id")
            posts.filter(Q(score__gt=score) | Q(id__gt=key), score__gte=score)[:9]
            posts.filter(Q(score__gt=score) | Q(score=score, id__gt=key))[:9]  # expect: PGL206
            posts.filter(Q(score__gt=score) | Q(id__gt=key))[:9]  # expect: PGL206
            posts.filter(score__gte=score, id__gt=key)[:9]  # expect: PGL206
            posts.filter(score__gt=after)[:9]  # expect: PGL206
            posts.filter(score__gt=last.score)[:9]  # expect: PGL206
            posts.filter(score__gt=since)[:9]
            Post.objects.order_by("slug").filter(slug__gt=after)[:9]
            nulls = Q(rank__gt=score) | Q(rank=score, id__gt=key) | Q(rank__isnull=True)
            Post.objects.order_by("rank", "id").filter(nulls)[:9]
    """
    assert_marks(project("django", code), "PGL206")


def test_a_seek_needs_its_order():
    code = """
        def seeks(score, key, last_id):
            later = Q(score__gt=score) | Q(id__gt=key)
            Post.objects.filter(later, score__gte=score).order_by("score")[:9]  # expect: PGL203
            Post.objects.filter(id__gt=last_id)[:9]  # expect: PGL203
            Post.objects.filter(id__gt=last_id).order_by("id")[:9]
    """
    assert_marks(project("django", code), "PGL203")


def test_counting_a_page_s_set_leaves_the_page_as_it_is():
    code = """
        def posts(session, start):
            page = select(Post).order_by(Post.id).offset(start).limit(20)  # expect: PGL201
            whole = page.order_by(None).limit(None).offset(None)
            return session.scalars(page), session.scalar(whole.with_only_columns(func.count()))
    """
    assert_marks(project("sqlalchemy", code), "PGL103,PGL2")


def test_offsets_that_grow_by_way_of_other_names():
    code = """
        class Export:
            offset = 0

            def run(self):
                posts = Post.objects.order_by("id")
                while list(posts[self.offset : self.offset + 100]):  # expect: PGL202
                    self.offset += 100

        def export():
            start, end = 0, 100
            while Post.objects.order_by("id")[start:end]:  # expect: PGL202
                start = end
                end += 100
    """
    assert_marks(project("django", code), "PGL2")


def test_tortoise_counts_past_its_limit():
    code = """
        from fastapi import FastAPI

        app = FastAPI()

        @app.get("/")
        async def home():
            return await Post.all().limit(1001).count()  # expect: PGL104
    """
    assert_marks(project("tortoise", code), "PGL104")


def test_lists_in_memory():
    code = """
        def lists(start, size):
            everything = list(Post.objects.order_by("id"))
            print(everything[:3], everything)
            best = sorted(Post.objects.all(), key=str)
            print(best[:3])
            print(best[start : start + size])  # expect: PGL204
            print(list(Post.objects.order_by("id"))[:-1])
            print(list(Post.objects.order_by("id")[:100])[start : start + size])
            keys = list(Post.objects.values_list("id", flat=True))
            for first in range(0, len(keys), 100):
                print(keys[first : first + 100])
    """
    assert_marks(project("django", code), "PGL202,PGL204")


def test_a_queryset_that_has_run_is_sliced_in_memory():
    code = """
        from app.far import posts

        def near(start):
            rows = Post.objects.order_by("id")
            if rows:
                return rows[start : start + 9]  # expect: PGL204

        def far(start):
            return posts()[start : start + 9]
    """
    far = """
        from app.models import Post

        def posts():
            rows = Post.objects.order_by("id")
            print(len(rows))
            return rows
    """
    assert_marks(project("django", code, far=far), "PGL204")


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
