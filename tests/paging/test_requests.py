"""Numbers from a request, and the ways in which code caps them."""

import pytest
from marks import assert_marks, lint
from paging_projects import project


def view(body):
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    return project("django", f"MOST = 100\n\ndef posts(request):\n{lines}\n")


SIZE = 'size = int(request.GET.get("size", 20))\n'
START = 'start = int(request.GET["o"])\n'
PAGE = '\nreturn Post.objects.order_by("id")[:size]'


@pytest.mark.parametrize(
    "cap",
    [
        "size = min(size, MOST)",
        "size = max(1, min(size, 100))",
        "size = size if size < MOST else MOST",
        "if size > MOST:\n    size = MOST",
        "if size > MOST:\n    raise ValueError",
        "if not 0 < size <= MOST:\n    return None",
        "if size < 1 or size > MOST:\n    return None",
        "if size not in (10, 50):\n    size = 10",
        "assert size <= MOST",
        "from elsewhere import clamp\nsize = clamp(size)",
        "def check(n):\n    if n > MOST:\n        raise ValueError\ncheck(size)",
        "size = Post.objects.get(id=size).score",
    ],
)
def test_a_capped_size(cap):
    assert lint(view(SIZE + cap + PAGE), "PGL205") == []
    assert len(lint(view(SIZE + PAGE), "PGL205")) == 1


@pytest.mark.parametrize(
    "step",
    ["pass", "size = max(size, 1)", "if size < 1:\n    size = 1", "size = size or 20", "size += 1"],
)
def test_an_uncapped_size_is_reported_where_it_is_read(step):
    (finding,) = lint(view(SIZE + step + PAGE), "PGL205")
    assert finding.location.row == 6
    assert 'size = min(int(request.GET.get("size", 20)), 100)' in finding.fix.code


@pytest.mark.parametrize(
    "part",
    [
        "return posts[start : start + size]",
        "return posts[start : size + start + 1]",
        "return posts[(start - 1) * size : start * size]",
        "low = (start - 1) * size\nhigh = low + size\nreturn posts[low:high]",
        "low = (start - 1) * size\nhigh = start * size\nreturn posts[low:high]",
        "return posts[start:][:size]",
    ],
)
@pytest.mark.parametrize(("size", "codes"), [("size = 20\n", []), (SIZE, ["PGL205"])])
def test_the_size_of_a_slice_is_told_from_its_offset(part, size, codes):
    found = lint(view(f'{size}{START}posts = Post.objects.order_by("id")\n{part}'), "PGL2")
    assert sorted(finding.code for finding in found) == ["PGL201", *codes]


@pytest.mark.parametrize(
    ("step", "reported"),
    [
        ("start = min(start, 50)", False),
        ("if start > MOST:\n    raise ValueError", False),
        ("if start < 1:\n    start = 1", True),
        ("start = min(start, Post.objects.count() // 20)", True),
        ("start *= min(int(request.GET['size']), 100)", True),
    ],
)
def test_an_offset_below_a_constant_is_bounded(step, reported):
    page = '\nreturn Post.objects.order_by("id")[start : start + 20]'
    assert bool(lint(view(START + step + page), "PGL201")) == reported
    assert lint(view(START + page), "PGL201")


def test_a_size_in_a_json_body():
    assert lint(view(f'import json\nsize = json.loads(request.body)["limit"]{PAGE}'), "PGL205")


def test_fastapi_parameters_and_dependencies():
    code = """
        from typing import Annotated
        from fastapi import APIRouter, Depends, Query
        from pydantic import BaseModel, Field

        router = APIRouter()
        Small = Annotated[int, Query(le=100)]

        def newest(session, size):
            return session.scalars(select(Post).order_by(Post.id).limit(size)).all()

        @router.get("/a")
        def a(session, limit: int = 20):  # expect: PGL205
            return newest(session, limit)

        @router.get("/b")
        def b(session, limit: Small, more: int = Query(20, le=50)):
            return newest(session, limit + more)

        def window(skip: int = 0, limit: int = 20):  # expect: PGL205
            return {"skip": skip, "limit": limit}

        @router.get("/c")
        def c(session, given: dict = Depends(window)):
            posts = select(Post).order_by(Post.id).limit(given["limit"])
            return session.scalars(posts.offset(given["skip"]))  # expect: PGL201

        class Window:
            def __init__(self, at: int = 0, limit: int = 20):
                self.at, self.limit = at, min(limit, 100)

        @router.get("/d")
        def d(session, given: Annotated[Window, Depends()]):
            posts = select(Post).order_by(Post.id)
            return session.scalars(posts.slice(given.at, given.at + given.limit))  # expect: PGL201

        class Body(BaseModel):
            size: int = 20  # expect: PGL205
            few: int = Field(20, le=100)

        @router.post("/e")
        def e(session, body: Body):
            return newest(session, body.size), newest(session, body.few)

        @router.post("/f")
        def f(session, body: Body):
            if body.size > 100:
                raise ValueError
            return newest(session, body.size)
    """
    assert_marks(project("sqlalchemy", code), "PGL2")


def test_offsets_that_are_not_pages():
    code = """
        import random

        def prune(keep):
            return Post.objects.order_by("-id")[keep:]

        def runners_up():
            return Post.objects.order_by("-score")[3:10]

        def any_one(request):
            start = random.randrange(100)
            return Post.objects.all()[start : start + 1]

        def walk():
            for start in range(0, 1_000_000, 500):
                print(Post.objects.order_by("id")[start : start + 500])  # expect: PGL202

        def columns():
            return [Post.objects.order_by("id")[n * 5 : n * 5 + 5] for n in range(3)]
    """
    assert_marks(project("django", code), "PGL2")
