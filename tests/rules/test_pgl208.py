"""PGL208: a handler that loads a whole growing set."""

import pytest
from live import run_once
from marks import lint
from paging_projects import ROWS, assert_levels, project

ROUTE = """
from fastapi import FastAPI

app = FastAPI()

@app.get("/")
{}:
    return [1 for row in {}]
"""
# The handler, all rows, and five of them.
FORMS = {
    "django": ("def main()", "Post.objects.all()", "Post.objects.all()[:5]"),
    "sqlalchemy": (
        "def main(session)",
        "session.scalars(select(Post)).all()",
        "session.scalars(select(Post).limit(5)).all()",
    ),
    "peewee": ("def main()", "Post.select()", "Post.select().limit(5)"),
    "tortoise": ("async def main()", "await Post.all()", "await Post.all().limit(5)"),
    "sql": (
        "def main(conn)",
        'conn.execute("SELECT * FROM post").fetchall()',
        'conn.execute("SELECT * FROM post LIMIT 5").fetchall()',
    ),
}


@pytest.mark.parametrize("orm", FORMS)
def test_it_is_reported_where_every_row_is_loaded(orm):
    head, every, some = FORMS[orm]
    for rows, loaded in ((every, ROWS), (some, 5)):
        files = project(orm, ROUTE.format(head, rows))
        assert len(run_once(orm, files, "app.code.main").result) == loaded
        assert len(lint(files, "PGL208")) == (loaded == ROWS)


def test_loads_that_are_no_list():
    code = """
        from django.http import JsonResponse

        def listing(request):
            return JsonResponse([post.slug for post in Post.objects.all()])  # expect: PGL208

        def export_posts(request):
            return JsonResponse([post.slug for post in Post.objects.all()])  # advice: PGL208

        def streamed(request):
            return JsonResponse([post.slug for post in Post.objects.iterator()])

        def job():
            return [post.slug for post in Post.objects.all()]

        def chosen(request, keys):
            return JsonResponse([post.slug for post in Post.objects.filter(id__in=keys)])

        def sliced(request):
            return JsonResponse(list(Post.objects.all())[:5])
    """
    assert_levels(project("django", code), "PGL208")
