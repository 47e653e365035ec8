"""PGL206: seeks that scan or lose rows."""

import pytest
from marks import assert_marks, lint
from paging_projects import assert_levels, project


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


def test_a_seek_on_the_key_of_rows_in_another_order():
    code = """
        def pages(after, newest):
            Post.objects.filter(id__gt=after).order_by("score", "id")[:9]  # expect: PGL206
            Post.objects.filter(id__gt=newest).order_by("score", "id")[:9]
            Post.objects.filter(id__gt=after, topic=1).order_by("topic", "id")[:9]
    """
    assert_marks(project("django", code), "PGL206")


def test_an_inclusive_bound_called_before_is_a_filter():
    code = """
def feed(request, before):
    return Post.objects.filter(score__lte=before).order_by("-score")[:10]

def older(request, before):
    return Post.objects.filter(score__lt=before).order_by("-score")[:10]  # expect: PGL206
"""
    assert_marks(project("django", code), "PGL206")


def test_a_seek_that_selects_only_its_column_loses_nothing():
    code = """
def scores(last_score):
    later = Post.objects.filter(score__gt=last_score).order_by("score")
    return list(later.values_list("score", flat=True)[:100])

def slugs(last_score):
    later = Post.objects.filter(score__gt=last_score).order_by("score")  # expect: PGL206
    return list(later.values_list("slug", flat=True)[:100])
"""
    assert_marks(project("django", code), "PGL206")


@pytest.mark.parametrize(("unique", "mark"), [(True, ""), (False, "# expect: PGL206")])
def test_a_unique_index_beside_a_table(unique, mark):
    code = f"""
import sqlalchemy as sa

steps = sa.Table(
    "steps", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text), sa.Column("number", sa.Integer),
)
sa.Index("by_job", steps.c.job, steps.c.number, unique={unique})

def after(connection, job, cursor):
    own = sa.select(steps).where(steps.c.job == job).order_by(steps.c.number)
    return connection.execute(own.where(steps.c.number > cursor).limit(10)).all()  {mark}
"""
    assert_marks(code, "PGL206")
    assert lint(code.replace("unique=True", "unique=False"), "PGL206")


def test_a_cursor_is_known_by_where_it_comes_from():
    code = """
        import base64

        def decoded(given):
            mark = base64.urlsafe_b64decode(given)
            return Post.objects.filter(score__gte=mark).order_by("score")[:9]  # expect: PGL206

        def from_a_page(rows):
            mark = rows[-1].score
            return Post.objects.filter(score__gt=mark).order_by("score")[:9]  # expect: PGL206

        def named(cursor):
            return Post.objects.filter(score__gt=cursor).order_by("score")[:9]  # expect: PGL206

        def plain(mark):
            return Post.objects.filter(score__gt=mark).order_by("score")[:9]
    """
    findings = assert_levels(project("django", code), "PGL206")
    assert [finding.level for finding in findings] == ["error", "error", "warning"]
