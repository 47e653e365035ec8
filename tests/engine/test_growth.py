"""A per-row rule fires exactly where the real ORM sends more queries for more rows."""

import pytest
from live import running
from marks import lint

PER_ROW = "PGL101,PGL109,PGL110"
DJANGO = """
from functools import cached_property, lru_cache
from django.db import models
from django.db.models import prefetch_related_objects
from django.template.loader import render_to_string

class Town(models.Model):
    name = models.CharField(max_length=9)

class Club(models.Model):
    town = models.ForeignKey(Town, models.CASCADE)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")

    @cached_property
    def size(self):
        return self.members.count()

    def __str__(self):
        return f"{self.members.count()} members"

class Member(models.Model):
    club = models.ForeignKey(Club, models.CASCADE, related_name="members")

class Badge(models.Model):
    club = models.OneToOneField(Club, models.CASCADE)

def seed(n):
    town = Town.objects.create()
    first = Club.objects.create(town=town)
    Badge.objects.create(club=first)
    for _ in range(n):
        Member.objects.create(club=first)
        Badge.objects.create(club=Club.objects.create(town=town))
        Badge.objects.create(club=Club.objects.create(town=town, parent=first))
"""
SQLALCHEMY = """
from sqlalchemy import ForeignKey, select
from sqlalchemy.ext.asyncio import AsyncAttrs
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

class Base(AsyncAttrs, DeclarativeBase):
    pass

class Club(Base):
    __tablename__ = "club"
    id: Mapped[int] = mapped_column(primary_key=True)

class Member(Base):
    __tablename__ = "member"
    id: Mapped[int] = mapped_column(primary_key=True)
    club_id: Mapped[int] = mapped_column(ForeignKey("club.id"))
    club: Mapped[Club] = relationship()

def seed(session, n):
    first = Club(id=1)
    session.add_all([Member(club=first) for _ in range(n)])
    session.add_all([Member(club=Club(id=2 + i)) for i in range(n)])
"""


def each_club(body, before="pass"):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    return f"def run():\n    {before}\n    for n, club in enumerate(Club.objects.all()):\n{lines}"


def helper(body, decorator=""):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    parameter, call = ("", "") if "property" in decorator else (", key", "(c.town_id)")
    return f"""
class Report:
    kept = None

    def __init__(self):
        self.memo = {{}}
        self.towns = Town.objects.all()

    {decorator}
    def figure(self{parameter}):
{lines}
    def show(self):
        return [self.figure{call} for c in Club.objects.all()]

def run():
    Report().show()
"""


def given(body, figure):
    return (
        f"def show(club, n=None):\n    {body}\n"
        f"def run():\n    [show(club, {figure}) for club in Club.objects.all()]"
    )


def view(serializer, body="", rows="Club.objects.all()", extra=""):
    return f"""
from rest_framework import permissions, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response

class Plain(serializers.Serializer):
    pk = serializers.IntegerField()

class Counting(serializers.Serializer):
    n = serializers.IntegerField(source="members.count")
{extra}
class Clubs(viewsets.ReadOnlyModelViewSet):
    queryset = {rows}
    {body}

    def get_serializer_class(self):
        return {serializer}

def run(request):
    Clubs.as_view({{"get": "list"}})(request)
"""


COUNT = "Member.objects.count()"
BY_ACTION = """
class Choosy(serializers.Serializer):
    n = serializers.SerializerMethodField()

    def get_n(self, club):
        return club.members.count() if self.context["view"].action == "{}" else 0
"""
BATCHED = """
class Batch(serializers.ListSerializer):
    def to_representation(self, data):
        clubs = list(data)
        prefetch_related_objects(clubs, "members")
        return super().to_representation(clubs)

class Batched(Counting):
    class Meta:
        list_serializer_class = Batch
"""
BACKEND = """
class Load:
    def filter_queryset(self, request, queryset, view):
        return queryset.prefetch_related("members")
"""
PICKED = """
from rest_framework import serializers

class Picky(serializers.Serializer):
    pk = serializers.IntegerField()
    n = serializers.IntegerField(source="members.count")

    def __init__(self, *args, fields=(), **kwargs):
        super().__init__(*args, **kwargs)
        for name in set(self.fields) - set(fields):
            self.fields.pop(name)

def run():
    Picky(Club.objects.all(), many=True, fields=["{}"]).data
"""
ADDED = """
from rest_framework import serializers

class Late(serializers.ModelSerializer):
    class Meta:
        model = Club
        fields = ["id"]

    def get_fields(self):
        fields = super().get_fields()
        fields["n"] = serializers.IntegerField(source="{}")
        return fields

def run():
    Late(Club.objects.all(), many=True).data
"""
FALLBACK = """
def label(known, otherwise):
    if known:
        return known
    return otherwise()

def run():
    return [label(club.pk, lambda: club.members.count()) for club in Club.objects.all()]
"""
CHOICES = """
from django import forms

class ClubField(forms.ModelChoiceField):
    def label_from_instance(self, club):
        return club.members.count()

def run():
    return list(ClubField(queryset={}).choices)
"""
SITEMAP = """
from types import SimpleNamespace
from django.contrib.sitemaps import Sitemap

class Clubs(Sitemap):
    def items(self):
        return {}.order_by("pk")

    def location(self, club):
        return f"/{{club.members.count()}}"

def run():
    Clubs().get_urls(site=SimpleNamespace(domain="example.org"))
"""
ALL, PREFETCHED = "Club.objects.all()", "Club.objects.prefetch_related('members')"

# The code of each, and whether its queries grow with the rows.
ON_DJANGO = {
    "no guard": (each_club(COUNT), True),
    "a test of the row": (each_club(f"if club.pk:\n    {COUNT}"), True),
    "set on first use": (
        each_club(f"if total is None:\n    total = {COUNT}", "total = None"),
        False,
    ),
    "reset on each turn": (
        each_club(f"total = club.parent_id\nif not total:\n    total = {COUNT}"),
        True,
    ),
    "a flag": (each_club(f"if first:\n    {COUNT}\n    first = False", "first = True"), False),
    "the first turn": (each_club(f"if n == 0:\n    {COUNT}"), False),
    "all later turns": (each_club(f"if n != 0:\n    {COUNT}"), True),
    "progress": (each_club(f"if n % 500 == 0:\n    {COUNT}"), False),
    "every other turn": (each_club(f"if n % 2 == 0:\n    {COUNT}"), True),
    "a full batch": (
        each_club(
            f"held.append(club)\nif len(held) >= batch_size:\n    {COUNT}\n    held.clear()",
            "held, batch_size = [], 100",
        ),
        False,
    ),
    "gathered from none": (
        "def run():\n    [c.size for c in Club.objects.none() | Club.objects.all()]",
        True,
    ),
    "and": (each_club(f"n == 0 and {COUNT}"), False),
    "a change of key": (
        each_club(f"if club.town_id != last:\n    last = club.town_id\n    {COUNT}", "last = None"),
        False,
    ),
    "a dictionary": (
        each_club(
            f"v = memo.get(club.town_id)\nif v is None:\n    v = memo[club.town_id] = {COUNT}",
            "memo = {}",
        ),
        False,
    ),
    "kept on the row": (each_club(f"if not hasattr(club, '_n'):\n    club._n = {COUNT}"), True),
    "the row's cached property": (each_club("club.size"), True),
    "a kept queryset": (
        each_club("club.town_id in ids", "ids = Town.objects.values_list('pk')"),
        False,
    ),
    "a fresh queryset": (each_club("list(towns.all())", "towns = Town.objects.all()"), True),
    "a row from outside": (each_club("one.town", "one = Club.objects.first()"), False),
    "a row from an outer loop": (
        each_club("for _ in os.environ:\n    club.town", "import os"),
        True,
    ),
    "text": (each_club("str(club)"), True),
    "an f-string": (each_club("f'{club}'"), True),
    "a new row": (each_club("Member(club=Club(town=Town(name=club.pk))).club.town"), False),
    "plain helper": (helper(f"return {COUNT}"), True),
    "cached property": (helper(f"return {COUNT}", "@cached_property"), False),
    "cached method": (helper(f"return {COUNT}", "@lru_cache"), False),
    "attribute": (
        helper(f"if self.kept is None:\n    self.kept = {COUNT}\nreturn self.kept"),
        False,
    ),
    "or": (helper(f"self.kept = self.kept or {COUNT}"), False),
    "early return": (
        helper(f"if key in self.memo:\n    return self.memo[key]\nself.memo[key] = {COUNT}"),
        False,
    ),
    "else": (helper(f"if key in self.memo:\n    pass\nelse:\n    self.memo[key] = {COUNT}"), False),
    "except": (
        helper(f"try:\n    return self.memo[key]\nexcept KeyError:\n    self.memo[key] = {COUNT}"),
        False,
    ),
    "a queryset on the object": (helper("return key in self.towns"), False),
    "a lazy fallback": (FALLBACK, False),
    "null keys": ("def run():\n    [c.parent for c in Club.objects.filter(parent=None)]", False),
    "set keys": ("def run():\n    [c.parent for c in Club.objects.exclude(parent=None)]", True),
    "one row by key": ("def run():\n    [c.size for c in Club.objects.filter(pk=1)]", False),
    "one row by slice": ("def run():\n    [c.size for c in Club.objects.all()[:1]]", False),
    "the common parent": (
        "def run():\n    for m in Club.objects.get(pk=1).members.all():\n"
        "        m.club.town, m.club.size",
        False,
    ),
    "there and back": (
        "def run():\n    [c.badge.club for c in Club.objects.select_related('badge')]",
        False,
    ),
    "a default that is not needed": (
        "def run():\n    load = models.Prefetch('members', to_attr='ready')\n"
        "    for c in Club.objects.prefetch_related(load):\n"
        "        list(getattr(c, 'ready', c.members.order_by('pk')))",
        False,
    ),
    "a row or its key": (
        "def find(c):\n    return c if isinstance(c, Club) else Club.objects.get(pk=c)\n"
        "def run():\n    [find(c) for c in Club.objects.all()]",
        False,
    ),
    "a figure passed in": (given("if n is None:\n        n = club.size", "club.pk"), False),
    "no figure passed in": (given("if n is None:\n        n = club.size", "None"), True),
    "passed in, or": (given("return n or club.size", "club.pk"), False),
    "passed in, else": (given("return club.size if n is None else n", "club.pk"), False),
    "passed in, returned": (given("if n:\n        return n\n    club.size", "club.pk"), False),
    "a flag passed in": (given("if n:\n        club.size", "club.pk"), True),
    "after a failed write": (
        each_club(f"try:\n    Town.objects.create()\nexcept ValueError:\n    {COUNT}"),
        False,
    ),
    "none, or rows out of sight": (
        "def clubs(source):\n    return source() if source else Club.objects.none()\n"
        "def run():\n    rows = eval('lambda: Club.objects.select_related(\"town\")')\n"
        "    [c.town for c in clubs(rows)]",
        False,
    ),
    "listing": (view("Counting"), True),
    "actions in a tuple": (view("Counting if self.action in ('retrieve',) else Plain"), False),
    "list in a tuple": (view("Counting if self.action in ('list',) else Plain"), True),
    "on POST": (view("Counting if self.request.method == 'POST' else Plain"), False),
    "on safe methods": (
        view("Plain if self.request.method in permissions.SAFE_METHODS else Counting"),
        False,
    ),
    "a field for retrieve": (view("Choosy", extra=BY_ACTION.format("retrieve")), False),
    "a field for list": (view("Choosy", extra=BY_ACTION.format("list")), True),
    "a list serializer": (view("Batched", extra=BATCHED), False),
    "a filter backend": (view("Counting", "filter_backends = [Load]", extra=BACKEND), False),
    "a field left out": (PICKED.format("pk"), False),
    "a field picked": (PICKED.format("n"), True),
    "a field added": (ADDED.format("pk"), False),
    "a counting field added": (ADDED.format("members.count"), True),
    "choices": (CHOICES.format(ALL), True),
    "prefetched choices": (CHOICES.format(PREFETCHED), False),
    "sitemap": (SITEMAP.format(ALL), True),
    "prefetched sitemap": (SITEMAP.format(PREFETCHED), False),
}
ON_SQLALCHEMY = {
    "lazy": ("[m.club for m in session.scalars(select(Member))]", True),
    "one key": ("[m.club for m in session.scalars(select(Member).filter_by(club_id=1))]", False),
    "side by side": (
        "[m.club for m, _ in session.execute(select(Member, Club).join(Club)).all()]",
        False,
    ),
}


def check(orm, code, grows):
    files = {"app/__init__.py": "", "app/models.py": code}
    sent = []
    for rows in (2, 5):
        with running(orm, files) as live:
            live.run("app.models.seed", rows)
            sent.append(sum(sql.startswith("SELECT") for sql in live.run("app.models.run").sql))
    assert (sent[1] > sent[0]) == grows
    assert bool(lint(files, PER_ROW)) == grows


@pytest.mark.parametrize("name", ON_DJANGO)
def test_django(name):
    code, grows = ON_DJANGO[name]
    check("django", DJANGO + code, grows)


@pytest.mark.parametrize("name", ON_SQLALCHEMY)
def test_sqlalchemy(name):
    code, grows = ON_SQLALCHEMY[name]
    check("sqlalchemy", f"{SQLALCHEMY}def run(session):\n    {code}", grows)
