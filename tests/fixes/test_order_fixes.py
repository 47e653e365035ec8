"""PGL102 and PGL111: the same number, with no ORDER BY."""

import pytest
from count_projects import pasted, project, same, shown
from live import ON_POSTGRES, fix, run_once

COUNTED = "session.scalar(select(func.count()).select_from({}))"
HELPER = """
def total(query):
    return query.count()

def run(session):
    return total(session.query(Topic).order_by(Topic.views)), total(session.query(Forum)){}
"""


@pytest.mark.parametrize(
    ("orm", "code", "level"),
    [
        ("django", "return Topic.objects.all()[:3].count()", "safe"),
        ("django", "return Topic.objects.order_by('-views')[2:30].count()", "safe"),
        ("django", "some = Topic.objects.order_by('forum__name')[:3]\nreturn some.count()", "safe"),
        ("django", "return await Topic.objects.filter(closed=True)[:30].acount()", "safe"),
        (
            "django",
            "rows = Topic.objects.order_by('-id')\nreturn rows[:3].count(), [t.id for t in rows]",
            "safe",
        ),
        ("django", "return Topic.objects.distinct()[:30].count()", "unsafe"),
        ("sqlalchemy", "return session.query(Topic).order_by(Topic.views.desc()).count()", "safe"),
        ("sqlalchemy", "return session.query(Topic).order_by(Topic.id).limit(3).count()", "safe"),
        (
            "sqlalchemy",
            """
            rows = session.query(Topic).order_by(Topic.id.desc())
            return (
                rows.filter(Topic.views > 0)  # seen
                .offset(1)
                .count()
            ), [topic.id for topic in rows]
            """,
            "safe",
        ),
        (
            "sqlalchemy",
            "rows = select(Topic).order_by(Topic.views).limit(3)\n"
            f"return await {COUNTED.format('rows.subquery()')}",
            "safe",
        ),
        (
            "sqlalchemy",
            f"sub = select(Topic).order_by(Topic.id).subquery()\nreturn {COUNTED.format('sub')}",
            "safe",
        ),
        ("sqlalchemy", HELPER.format(""), "safe"),
        (
            "sqlalchemy",
            HELPER.replace("query.count", "query.filter_by(id=1).count").format(
                "\n\nELSEWHERE = [total]"
            ),
            "unsafe",
        ),
        (
            "sqlalchemy",
            "return session.query(Topic.views).group_by(Topic.views).order_by(Topic.views).count()",
            "unsafe",
        ),
    ],
)
def test_the_count_no_longer_sorts(orm, code, level):
    proof = same(orm, code, "PGL102", level)
    assert any("ORDER BY" in sql for sql in proof.before.sql if "count(" in sql.lower())
    assert not any("ORDER BY" in sql for sql in proof.after.sql if "count(" in sql.lower())


def test_an_order_beside_the_aggregate_is_cleared():
    code = "return session.query(func.count(Topic.id)).order_by(Topic.views).scalar()"
    files = project("sqlalchemy", code)
    if ON_POSTGRES:
        with pytest.raises(Exception, match="GROUP BY"):
            run_once("sqlalchemy", files, "app.code.run")
    fixed = fix(files, "PGL102", unsafe=False)
    assert fixed.findings and not fixed.remaining
    assert run_once("sqlalchemy", fixed.files, "app.code.run").result == 8


@pytest.mark.parametrize(
    ("orm", "code"),
    [
        ("django", "return Forum.objects.order_by('topics__views')[:50].count()"),
        ("django", "return Topic.objects.select_for_update().order_by('id')[:5].count()"),
        ("sqlalchemy", HELPER.format(", total(session.query(Forum).limit(2))")),
        (
            "sqlalchemy",
            "top = select(Topic).order_by(Topic.views).limit(3).subquery()\n"
            f"return {COUNTED.format('top')}, session.scalars(select(top.c.id)).all()",
        ),
        (
            "sqlalchemy",
            "top = select(Topic).order_by(Topic.views).limit(3).subquery()\n"
            "return session.scalar(select(func.count()).select_from(top).where(top.c.closed))",
        ),
    ],
)
def test_an_order_that_something_needs_stays(orm, code):
    assert shown(orm, code, "PGL102") == "" or "select_for_update" in code


def test_a_page_that_is_also_listed_gets_shown_code():
    code = "page = Topic.objects.order_by('-id')[:3]\nreturn page.count(), [t.pk for t in page]"
    _, run = pasted("django", code, "PGL102")
    assert run.result == (3, [8, 7, 6])
    assert "ORDER BY" not in run.sql[0]


@pytest.mark.parametrize(
    ("code", "becomes"),
    [
        ("return Topic.objects.order_by('views').count()", "Topic.objects.count()"),
        (
            "return (\n    Topic.objects\n    .order_by('id')\n    .filter(closed=True).count()\n)",
            "Topic.objects\n        .filter(closed=True).count()",
        ),
        ("return Forum.objects.first().topics.order_by('-id').count()", ".topics.count()"),
        (
            """
            from django.db.models import Prefetch
            some = Prefetch("topics", Topic.objects.filter(closed=True))
            forum = Forum.objects.prefetch_related(some).get(name="a")
            return forum.topics.order_by("id").count()
            """,
            "forum.topics.order_by().count()",
        ),
    ],
)
def test_a_dead_order_is_removed(code, becomes):
    proof = same("django", code, "PGL111", "safe")
    assert becomes in proof.files["app/code.py"]
    assert proof.after.sql == proof.before.sql


def test_arguments_that_run_code_are_not_removed():
    assert not shown("django", "return Topic.objects.order_by(str('id')).count()", "PGL111")
    same("django", "key = 'id'\nreturn Topic.objects.order_by(key).count()", "PGL111", "unsafe")


def test_distinct_on_counts_the_same_without_its_order():
    code = "return Topic.objects.order_by('forum_id', '-views').distinct('forum_id').count()"
    fixed = fix(project("django", code), "PGL102", unsafe=False)
    assert ".distinct('forum_id').order_by().count()" in fixed.files["app/code.py"]
    if ON_POSTGRES:  # SQLite has no DISTINCT ON
        assert same("django", code, "PGL102", "safe").after.result == 3


def test_a_paginator_keeps_the_order_of_its_rows():
    code = """
    from django.core.paginator import Paginator
    pages = Paginator(Topic.objects.order_by("-id")[:5], 2)
    return pages.count, list(pages.page(1))
    """
    files = project("django", code)
    assert fix(files, "PGL102,PGL111").files == files
    twin = project("django", 'return Topic.objects.order_by("-id")[:5].count()')
    assert fix(twin, "PGL102,PGL111").files != twin


def test_a_subquery_that_the_same_statement_also_lists_keeps_its_order():
    code = """
    rows = select(Topic).order_by(Topic.views).subquery()
    return session.scalar(select(func.count()).select_from(rows)), session.execute(select(rows))
    """
    assert shown("sqlalchemy", code, "PGL102") == ""
