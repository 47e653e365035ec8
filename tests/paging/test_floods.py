"""Shapes in which one misreading would give a finding for every view of a project."""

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


def test_a_select_is_never_what_is_sliced():
    from sqlalchemy import literal, select

    with pytest.raises(TypeError):
        select(literal(1))[0:5]
    code = """
from sqlalchemy import select

def chunks(names):
    names = names or select(Post.slug)
    for start in range(0, len(names), 100):
        yield names[start : start + 100]
"""
    assert_marks(project("sqlalchemy", code), "PGL202")


def test_a_count_of_a_set_out_of_sight_is_not_the_total_of_the_page():
    code = """
from django.core.paginator import Paginator

def posts(request):
    page = Paginator(Post.objects.below(), 10).page(request.GET["page"])
    return page, Post.objects.above().count()
"""
    assert_marks(project("django", code), "PGL104")


def test_an_inclusive_bound_called_before_is_a_filter():
    code = """
def feed(request, before):
    return Post.objects.filter(score__lte=before).order_by("-score")[:10]

def older(request, before):
    return Post.objects.filter(score__lt=before).order_by("-score")[:10]  # expect: PGL206
"""
    assert_marks(project("django", code), "PGL206")


def test_a_joined_column_beside_unseen_ones_does_not_name_the_table():
    code = """
from flask import request
from sqlalchemy import select
from sqlalchemy.orm import Session
from elsewhere import COLUMNS

def history(session: Session):
    page = select(*COLUMNS, Post.slug).outerjoin(Post).offset(int(request.args["skip"]))
    return session.execute(page.limit(20)).all()
"""
    assert not any("`Post`" in found.message for found in lint(project("sqlalchemy", code), "PGL2"))


def test_a_seek_that_selects_only_its_column_loses_nothing():
    code = """
def scores(last_score):
    later = Post.objects.filter(score__gt=last_score).order_by("score")
    return list(later.values_list("score", flat=True)[:100])
"""
    assert_marks(project("django", code), "PGL206")


def test_a_caller_of_unknown_rows_does_not_move_the_blame_off_a_helper():
    code = """
from django.db import models

class Board(models.Model):
    def first_pin(self):
        return list(self.pins.filter(shown=True))[:1]  # expect: PGL204

class Pin(models.Model):
    board = models.ForeignKey(Board, models.CASCADE, related_name="pins")
    shown = models.BooleanField()

def known(pk):
    return Board.objects.get(pk=pk).first_pin()

def guessed(board):
    return board.first_pin()
"""
    assert_marks(code, "PGL204")


def test_a_capped_count_that_is_taken_anew_before_the_test():
    code = """
def size():
    number = len(Post.objects.all()[:20])
    if number == 20:
        number = Post.objects.count()
    return number > 20
"""
    assert_marks(project("django", code), "PGL107")


def test_an_order_that_is_chosen_after_the_limit():
    code = """
from sqlalchemy import select

def after(session, cursor, rising):
    page = select(Post).where(Post.id > cursor).limit(10)
    return session.scalars(page.order_by(Post.id.asc() if rising else Post.id.desc())).all()
"""
    assert_marks(project("sqlalchemy", code), "PGL203")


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
    return Metric.objects.first() or collect()
"""
    assert_marks(project("django", code), "PGL104")
