"""A query that many `if`s build up. Each assignment reaches all later ones, by 2^n ways."""

import pytest
from marks import lint

from pagelint.syntax import variables

BRANCHES = 30
DJANGO = """
from django.core.paginator import Paginator
from django.db import models

class Shelf(models.Model):
    name = models.TextField()

class Book(models.Model):
    shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="books")

class Repository:
    def filter(self): ...

def narrow(rows):
    return rows.filter(name="")

def view(request):
    start = int(request.GET["start"])
    rows = Shelf.objects.order_by("name")
"""
SQLALCHEMY = """
from sqlalchemy import Column, ForeignKey, Integer, String, func, select
from sqlalchemy.orm import Session, declarative_base, relationship
Base = declarative_base()

class Shelf(Base):
    __tablename__ = "shelf"
    id = Column(Integer, primary_key=True)
    name = Column(String)
    books = relationship("Book", lazy="dynamic")

class Book(Base):
    __tablename__ = "book"
    id = Column(Integer, primary_key=True)
    shelf_id = Column(ForeignKey("shelf.id"), index=True)

def narrow(rows):
    return rows.filter(Shelf.name == "")

def view(request, session: Session, start):
    rows = {start}.order_by(Shelf.name)
"""
SELECT, QUERY = (SQLALCHEMY.format(start=s) for s in ("select(Shelf)", "session.query(Shelf)"))
TOTAL = "session.scalar(select(func.count()).select_from({}.subquery()))"
PAGE = "rows.offset(start).limit(10)"
USES = [
    (DJANGO, "[row.books.count() for row in rows]", "PGL101"),
    (DJANGO, "rows[:100].count()", "PGL102"),
    (DJANGO, "dict(total=rows[start : start + 10].count())", "PGL103"),
    (DJANGO, "len(rows)", "PGL105"),
    (DJANGO, "rows.count() > 0", "PGL106"),
    (DJANGO, "Paginator(rows, 10).page(start)", "PGL203"),
    (DJANGO, "list(rows)[start : start + 10]", "PGL204"),
    (SELECT, "[row.books.count() for row in session.scalars(rows)]", "PGL101"),
    (SELECT, TOTAL.format("rows"), "PGL102"),
    (SELECT, f"dict(total={TOTAL.format(PAGE)})", "PGL103"),
    (SELECT, "len(session.scalars(rows).all())", "PGL105"),
    (SELECT, f"session.scalars({PAGE})", "PGL203"),
    (QUERY, "rows.count()", "PGL102"),
    (QUERY, "rows.count() > 0", "PGL106"),
]


@pytest.mark.parametrize("step", ["rows.filter()", "narrow(rows)", "rows if start else rows"])
@pytest.mark.parametrize(("head", "use", "code"), USES, ids=[use for _, use, _ in USES])
def test_the_work_does_not_double_with_each_branch(head, use, code, step, monkeypatch):
    reaching, calls = variables.reaching, []

    def counted(ref, name):
        calls.append(name)
        if len(calls) > 100 * BRANCHES:
            pytest.fail("the same assignments are traced again and again")
        return reaching(ref, name)

    monkeypatch.setattr(variables, "reaching", counted)
    branches = [
        f"    if request.GET.get('f{n}'):\n        rows = {step}\n" for n in range(BRANCHES)
    ]
    codes = {found.code for found in lint(f"{head}{''.join(branches)}    return {use}\n")}
    # Rows that other code has seen may be used there too.
    assert code in codes or (code == "PGL105" and step != "rows.filter()")
    assert "PGL001" not in codes


def test_a_variable_is_not_looked_up_anew_for_each_assignment(monkeypatch):
    mentions, calls = variables.mentions, []
    monkeypatch.setattr(variables, "mentions", lambda *given: calls.append(1) or mentions(*given))
    branches = "    if start:\n        rows = rows.exclude()\n" * 200
    (found,) = lint(f"{DJANGO}{branches}    return [row.books.count() for row in rows]\n", "PGL101")
    assert found.fix.edits
    assert len(calls) < 50
