"""Sound code that looks like a fault, each beside the fault that it looks like."""

import pytest
from marks import lint

LIBRARY = """
    from sqlalchemy import Column, ForeignKey, Integer, Table, func
    from sqlalchemy.orm import declarative_base, relationship

    Base = declarative_base()
    link = Table(
        "link", Base.metadata,
        Column("book", Integer, ForeignKey("book.id")),
        Column("tag", Integer, ForeignKey("tag.id")),
    )

    class Book(Base):
        __tablename__ = "book"
        id = Column(Integer, primary_key=True)
        tags = relationship("Tag", secondary=link, backref="books")

    class Tag(Base):
        __tablename__ = "tag"
        id = Column(Integer, primary_key=True)
"""


@pytest.mark.parametrize("counted", ["", "'*'", "'link.book'", "1"])
def test_a_count_of_the_joined_rows_is_not_multiplied(counted):
    code = f"""
    def cloud(session):
        return session.query(Tag, func.count({counted})).join(link).join(Book).group_by(Tag.id)
    """
    assert lint(LIBRARY + code, "PGL108") == []
    parents = code.replace(f"Tag, func.count({counted})", "Tag, func.sum(Tag.id)")
    assert len(lint(LIBRARY + parents, "PGL108")) == 1


@pytest.mark.parametrize("use", ["b['tags'][0].id", "b.tags[0].id"])
def test_jinja_uses_a_relation_by_subscript(use):
    view = """
    from flask import render_template

    def books(session):
        return render_template("books.html", books=session.query(Book).all())
    """
    page = "{% for b in books %}{{ b['tags']|length }} {{ USE }}{% endfor %}"
    for shown, codes in ((use, []), ("b['id']", ["PGL105"])):
        template = {"app/templates/books.html": page.replace("USE", shown)}
        findings = lint({"app/code.py": LIBRARY + view, **template}, "PGL105")
        assert [finding.code for finding in findings] == codes


def sized(body, most="settings.MOST"):
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    return f"""
from django.conf import settings
from shop.models import Order

def size_of(request):
    most, asked = {most}, int(request.GET["size"])
{lines}

def orders(request):
    return Order.objects.order_by("id")[: size_of(request)]
"""


@pytest.mark.parametrize(
    "body",
    [
        "if most:\n    asked = min(asked, most)\nreturn asked",
        "if most is not None:\n    return min(asked, most)\nreturn asked",
        "if m := most:\n    n = min(m, asked)\nelse:\n    n = int(request.GET['size'])\nreturn n",
        "return min(asked, most) if most else asked",
    ],
)
def test_a_maximum_that_settings_may_turn_off_is_a_cap(body):
    assert lint(sized(body), "PGL205") == []
    for no_maximum in ("None", "int(request.GET['most'])"):
        assert lint(sized(body, no_maximum), "PGL205")


def test_a_cap_under_another_condition_is_not_one():
    assert lint(sized("if settings.DEBUG:\n    asked = min(asked, most)\nreturn asked"), "PGL205")
