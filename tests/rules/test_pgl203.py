"""PGL203: which orders tie, and how often."""

import pytest
from marks import assert_marks, lint
from paging_projects import EVENTS, assert_levels, notes, project


@pytest.mark.parametrize(
    ("field", "order", "level"),
    [
        ("", '"name"', "advice"),
        ("", '"name", "-pk"', None),
        ("", "", "advice"),
        ("", 'Lower("name")', None),
        ("class Meta: unique_together = [('name',)]", '"name"', None),
        ("at = models.DateField(auto_now_add=True)", '"at"', "error"),
        ("at = models.DateTimeField()", '"at"', "advice"),
        ("at = models.DateTimeField(db_default=Now())", '"at"', "advice"),
        ("at = models.DateTimeField(auto_now_add=True)", '"at"', None),
        ("at = models.DateTimeField(default=timezone.now)", '"-at"', None),
        ("at = models.DateTimeField()\n        def save(self): self.at = now()", '"at"', None),
        ("at = models.DateTimeField(auto_now_add = True)", '"at"', None),
        ("done = models.BooleanField()", '"done"', "error"),
        ("seat = models.IntegerField(unique=True, null=True)", '"seat"', "warning"),
        ("seat = models.IntegerField(unique=True)", '"seat"', None),
        ("guid = models.CharField(max_length=36)", '"name", "guid"', "advice"),
        ("up = models.ForeignKey('self', models.CASCADE)", '"up__name"', "advice"),
        ("up = models.OneToOneField('self', models.CASCADE)", '"up"', None),
    ],
)
def test_orders_with_ties(field, order, level):
    assert [f.level for f in lint(notes(field, order), "PGL203")] == [level] * bool(level)
    assert lint(notes(field, ""), "PGL203")


def test_the_database_s_clock_ties_in_a_large_table():
    stamped = notes("at = models.DateTimeField(db_default=Now())", '"at"')
    assert [f.level for f in lint(stamped, "PGL203", growing=("Note",))] == ["warning"]


def test_clock_stamps_tie_on_mysql():
    stamped = "at = models.DateTimeField(auto_now_add=True)", '"at"'
    assert lint(notes(*stamped), "PGL203", dialect="mysql")


def test_a_time_stamped_on_a_change_of_state_does_not_tie_in_that_state():
    assert_marks(
        """
        from django.db import models
        from django.utils.timezone import now
        from django.views.generic import ListView

        class Mail(models.Model):
            state = models.CharField(max_length=9)
            sent = models.DateTimeField(null=True)

            def send(self):
                self.state = "sent"
                self.sent = now()

        class Sent(ListView):
            paginate_by = 20
            queryset = Mail.objects.filter(state="sent").order_by("sent")

        class Every(ListView):
            paginate_by = 20  # expect: PGL203
            queryset = Mail.objects.order_by("sent")
        """,
        "PGL203",
    )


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


def test_a_filter_on_related_rows_may_hold_the_rest_of_a_key():
    views = """
    from django.views.generic import ListView

    class OfTalks(ListView):
        paginate_by = 20

        def get_queryset(self):
            return Speaker.objects.filter(talks__in=self.kwargs["talks"]).order_by("code")

    class Everyone(ListView):
        paginate_by = 20  # expect: PGL203
        queryset = Speaker.objects.order_by("code")
    """
    assert_marks(EVENTS + views, "PGL203")


def test_a_seek_needs_its_order():
    code = """
        def seeks(score, key, last_id):
            later = Q(score__gt=score) | Q(id__gt=key)
            Post.objects.filter(later, score__gte=score).order_by("score")[:9]  # expect: PGL203
            Post.objects.filter(id__gt=last_id)[:9]  # expect: PGL203
            Post.objects.filter(id__gt=last_id).order_by("id")[:9]
    """
    assert_marks(project("django", code), "PGL203")


def test_an_order_that_is_chosen_after_the_limit():
    code = """
from sqlalchemy import select

def after(session, cursor, rising):
    page = select(Post).where(Post.id > cursor).limit(10)
    return session.scalars(page.order_by(Post.id.asc() if rising else Post.id.desc())).all()

def unordered(session, cursor):
    page = select(Post).where(Post.id > cursor).limit(10)  # expect: PGL203
    return session.scalars(page).all()
"""
    assert_marks(project("sqlalchemy", code), "PGL203")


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


def test_a_paginator_that_delegates_does_not_repeat_the_views_finding():
    views = """
    from rest_framework import generics, pagination

    class Either(pagination.PageNumberPagination):
        page_size = 20

        def paginate_queryset(self, queryset, request, view=None):
            if request.GET.get("offset"):
                return pagination.LimitOffsetPagination().paginate_queryset(queryset, request)
            return super().paginate_queryset(queryset, request, view)

    class Speakers(generics.ListAPIView):
        pagination_class = Either  # expect: PGL203
        queryset = Speaker.objects.order_by("name")
    """
    assert_marks(EVENTS + views, "PGL203")


@pytest.mark.parametrize("callers", [2, 3])
def test_a_helper_that_is_given_many_unstable_orders_is_the_place(callers):
    code = "def take(posts, page):\n    return posts[page * 9 : page * 9 + 9]\n"
    for column in ("id", "score", "topic", "rank")[: callers + 1]:
        code += f'def by_{column}(n):\n    return take(Post.objects.order_by("{column}"), n)\n'
    rows = [finding.location.row for finding in lint(project("django", code), "PGL203")]
    assert rows == {2: [8, 10], 3: [4]}[callers]


def test_keys_of_several_columns():
    code = """
        from django.core.paginator import Paginator
        from django.db import models

        class Seat(models.Model):
            pk = models.CompositePrimaryKey("hall", "row")
            hall = models.IntegerField()
            row = models.IntegerField()

        class Step(models.Model):
            after = models.ForeignKey("self", models.CASCADE)

            class Meta:
                order_with_respect_to = "after"

        def pages(page, after):
            Paginator(Seat.objects.order_by("hall", "row"), 9).page(page)
            Paginator(Seat.objects.order_by("hall"), 9).page(page)  # expect: PGL203
            Paginator(Step.objects.filter(after=after), 9).page(page)
    """
    assert_levels(code, "PGL203")


def test_an_object_that_may_sort_its_own_query():
    code = """
        class Search:
            def __init__(self):
                self.rows = Post.objects.all()

            def by_slug(self):
                self.rows = self.rows.order_by("slug")

        def found(start, how):
            search = Search()
            getattr(search, how)()
            return search.rows[start : start + 9]  # advice: PGL203

        def plain(start):
            return Post.objects.all()[start : start + 9]  # expect: PGL203
    """
    assert_levels(project("django", code), "PGL203")


def test_orders_that_matter_less():
    code = """
        from django.contrib.auth.decorators import permission_required

        def posts(start):
            Post.objects.order_by()[start : start + 9]  # advice: PGL203
            Post.objects.order_by("score")[start : start + 9]  # expect: PGL203

        @permission_required("app.change_post")
        def queue(start):
            Post.objects.all()[start : start + 9]  # expect: PGL203
            Post.objects.order_by("score")[start : start + 9]  # expect: PGL203
    """
    assert_levels(project("django", code), "PGL203")


def test_any_column_that_the_client_names():
    code = """
        def posts(request, start):
            rows = Post.objects.all()
            rows.order_by(request.GET["by"])[start : start + 9]  # advice: PGL203
            rows.order_by(request.GET["by"], "id")[start : start + 9]
    """
    assert_levels(project("django", code), "PGL203")


@pytest.mark.parametrize(("fields", "level"), [('["score"]', "warning"), ('"__all__"', "advice")])
def test_orders_that_a_client_has_to_ask_for(fields, level):
    code = f"""
        from rest_framework import filters, generics, pagination

        class Posts(generics.ListAPIView):
            queryset = Post.objects.order_by("id")
            pagination_class = pagination.LimitOffsetPagination
            filter_backends = [filters.OrderingFilter]
            ordering_fields = {fields}
    """
    assert [finding.level for finding in lint(project("django", code), "PGL203")] == [level]


def test_one_parent_s_rows_of_a_modest_table_fit_on_a_page():
    code = """
        from django.db import models

        class Album(models.Model):
            pass

        class Invite(models.Model):
            album = models.ForeignKey(Album, models.CASCADE)

        def pages(album, start):
            Invite.objects.all()[start : start + 9]  # expect: PGL203
            Invite.objects.filter(album=album)[start : start + 9]  # advice: PGL203
    """
    assert_levels(code, "PGL203")


@pytest.mark.parametrize(("result", "count"), [("rows.order_by(key)", 0), ("rows", 1)])
def test_a_decorator_may_sort_what_a_function_returns(result, count):
    code = f"""
        def sorted_by(key):
            def decorate(function):
                def wrapper():
                    rows = function()
                    return {result}
                return wrapper
            return decorate

        @sorted_by("id")
        def posts():
            return Post.objects.all()

        def page(start):
            return posts()[start : start + 9]
    """
    assert len(lint(project("django", code), "PGL203")) == count


@pytest.mark.parametrize(("view", "level"), [("typeahead", "advice"), ("teams", "warning")])
def test_a_search_among_modest_rows_is_seldom_paged(view, level):
    code = f"""
        from django.db import models

        class Team(models.Model):
            size = models.IntegerField()

        def {view}(request):
            start = int(request.GET["start"])
            return Team.objects.order_by("size")[start : start + 9]
    """
    assert [finding.level for finding in lint(code, "PGL203")] == [level]
