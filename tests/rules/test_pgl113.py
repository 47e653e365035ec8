"""PGL113: a total that lacks a filter of its list."""

import pytest
from live import run_once
from marks import lint
from paging_projects import ROWS, assert_levels, project

# The function's head, all rows, the pinned ones, and how to page and to count `{}`.
FORMS = {
    "django": (
        "def main(start):",
        "Post.objects.all()",
        "Post.objects.filter(pinned=True)",
        'list({}.order_by("id")[start : start + 50])',
        "{}.count()",
    ),
    "sqlalchemy": (
        "def main(session, start):",
        "session.query(Post)",
        "session.query(Post).filter(Post.pinned == True)",
        "{}.order_by(Post.id).offset(start).limit(50).all()",
        "{}.count()",
    ),
    "peewee": (
        "def main(start):",
        "Post.select()",
        "Post.select().where(Post.pinned == True)",
        "list({}.order_by(Post.id).offset(start).limit(50))",
        "{}.count()",
    ),
    "tortoise": (
        "async def main(start):",
        "Post.all()",
        "Post.filter(pinned=True)",
        'await {}.order_by("id").offset(start).limit(50)',
        "await {}.count()",
    ),
    "sql": (
        "def main(conn, start):",
        "post",
        "post WHERE pinned = true",
        'conn.execute("SELECT * FROM {} ORDER BY id LIMIT 50 OFFSET ?", (start,)).fetchall()',
        'conn.execute("SELECT count(*) FROM {}").fetchone()[0]',
    ),
}


@pytest.mark.parametrize("orm", FORMS)
def test_it_is_reported_where_the_total_is_wrong(orm):
    head, every, pinned, page, count = FORMS[orm]
    for counted, total in ((every, ROWS), (pinned, ROWS // 4)):
        code = f"""{head}
            rows = {page.format(pinned)}
            return {{"ids": [1 for row in rows], "total": {count.format(counted)}}}"""
        files = project(orm, code)
        assert run_once(orm, files, "app.code.main", 0).result == {"ids": [1] * 10, "total": total}
        assert [f.level for f in lint(files, "PGL113")] == ["error"] * (total == ROWS)


def test_other_numbers_beside_a_page():
    code = """
        from django.core.paginator import Paginator

        def late_filter(start, text):
            posts = Post.objects.order_by("id")
            total = posts.count()  # expect: PGL113
            if text:
                posts = posts.filter(slug__contains=text)
            return list(posts[start : start + 9]), total

        def with_a_grand_total(start, text):
            posts = Post.objects.order_by("id")
            total = posts.count()
            posts = posts.filter(slug__contains=text)
            return list(posts[start : start + 9]), total, posts.count()

        def seeking(start, after):
            posts = Post.objects.order_by("id")
            total = posts.count()
            return list(posts.filter(id__gt=after)[start : start + 9]), total

        def of_other_rows(start):
            total = Post.objects.filter(topic=1).count()
            return list(Post.objects.filter(pinned=True)[start : start + 9]), total

        def named(start):
            total_posts = Post.objects.count()  # advice: PGL113
            return list(Post.objects.filter(pinned=True)[start : start + 9]), total_posts

        def by_a_paginator(page):
            total = Post.objects.count()
            return Paginator(Post.objects.filter(pinned=True), 9).page(page), total
    """
    assert_levels(project("django", code), "PGL113")
