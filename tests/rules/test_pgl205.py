"""PGL205: page sizes that nothing limits."""

import pytest
from marks import assert_marks, lint
from paging_projects import project

PAGINATOR = """
from rest_framework import generics, pagination
from elsewhere import setting

class Limited(pagination.LimitOffsetPagination):
    def paginate_queryset(self, queryset, request, view=None):
        self.limit = self.get_limit(request)
        self.offset = self.get_offset(request)
        return list(queryset[self.offset : self.offset + self.limit]){mark}

    def get_limit(self, request):
        limit = int(request.query_params[self.limit_query_param])
        most = setting("MOST")
        {cap}
        return limit

class Posts(generics.ListAPIView):
    queryset = Post.objects.order_by("id")
    pagination_class = Limited

class Pinned(generics.ListAPIView):
    queryset = Post.objects.filter(pinned=True).order_by("id")
    pagination_class = Limited

class One(generics.ListAPIView):
    queryset = Post.objects.filter(pk=1)
    pagination_class = Limited
"""


@pytest.mark.parametrize(
    "cap",
    [
        "if most:\n  if limit == 0:\n    return most\n  else:\n    return min(limit, most)",
        "if most is not None:\n  if limit > most:\n    raise ValueError",
    ],
)
def test_a_maximum_that_the_operator_may_unset(cap):
    code = PAGINATOR.format(mark="", cap=cap.replace("\n", "\n        "))
    assert_marks(project("django", code), "PGL205")
    assert lint(project("django", PAGINATOR.format(mark="", cap="")), "PGL205")


def test_an_uncapped_paginator_class_is_reported_once():
    assert_marks(project("django", PAGINATOR.format(mark=" # expect: PGL205", cap="")), "PGL205")


def test_a_parameter_that_a_function_of_the_project_declares():
    code = """
from fastapi import APIRouter, Body, Depends, Query
from sqlalchemy import select
from sqlalchemy.orm import Session
router = APIRouter()

def Limit():
    def check(limit: int = Body(10)):
        return min(limit, 100)
    return Depends(check)

@router.get("/a")
def checked(session: Session, limit: int = Limit()):
    return session.scalars(select(Post).limit(limit)).all()

@router.get("/b")
def free(session: Session, limit: int = Query(10)):  # expect: PGL205
    return session.scalars(select(Post).limit(limit)).all()
"""
    assert_marks(project("sqlalchemy", code), "PGL205")


def test_caps_on_a_sum_and_on_a_value_that_is_read_twice():
    code = """
        def window(request):
            start = int(request.GET["start"])
            if start + 20 > 1000:
                raise ValueError
            return Post.objects.order_by("id")[start : start + 20]

        def twice(request):
            if int(request.GET.get("limit", 9)) > 100:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]

        def another(request):
            if int(request.GET["age"]) > 100:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]  # expect: PGL205

        def from_below(request):
            if int(request.GET["limit"]) < 1:
                raise ValueError
            return Post.objects.all()[: int(request.GET["limit"])]  # expect: PGL205
    """
    assert_marks(project("django", code), "PGL2")


def test_one_limit_with_an_offset_or_none_is_one_finding():
    code = """
        def part(start, size):
            rows = Post.query.order_by(Post.id)
            if start is not None:
                rows = rows.offset(start)
            if size is not None:
                rows = rows.limit(size)
            return rows

        @Blueprint("posts", __name__).route("/")
        def posts():
            start, size = request.args.get("start"), request.args.get("limit", 100)
            link = url_for("posts", limit=request.args.get("limit"))
            return link, part(start and int(start), int(size)).all()
    """
    assert len(lint(project("flask", code), "PGL205")) == 1
