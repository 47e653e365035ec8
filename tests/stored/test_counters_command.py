"""`pagelint counters`, and PGL403."""

import json
from textwrap import dedent

import pytest
from marks import assert_marks

from pagelint.cli import main

MODELS = """
from django.db import models
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

class Topic(models.Model):
    posts_count = models.IntegerField(default=0)
    flags_count = models.IntegerField(null=True, db_index=True)
    views = models.IntegerField(default=0)

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
    approved = models.BooleanField()

class Flag(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)

@receiver([post_save, post_delete], sender=Post)
def recount(instance, **kwargs):
    topic = instance.topic
    topic.posts_count = topic.posts.filter(approved=True).count()
    topic.save(update_fields=["posts_count"])

@receiver(post_save, sender=Flag)
def flagged(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(flags_count=F("flags_count") + 1)

def viewed(pk):
    Topic.objects.filter(pk=pk).update(views=F("views") + 1)

def load(rows):
    Flag.objects.bulk_create(rows)

def busiest():
    return list(Topic.objects.order_by("-posts_count")[:5])
"""
COMMAND = """
from forum.models import Topic

class Command:
    def handle(self):
        for topic in Topic.objects.all():
            topic.posts_count = topic.posts.filter(approved=True).count()
            topic.save(update_fields=["posts_count"])
"""


@pytest.fixture
def counters(tmp_path, capsys, monkeypatch):
    files = {"pyproject.toml": "", "forum/__init__.py": "", "forum/models.py": MODELS}
    for path, text in (files | {"forum/management/commands/mend.py": COMMAND}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["counters", *arguments]), *capsys.readouterr())


def row_of(text):
    return MODELS[: MODELS.index(text)].count("\n") + 1


def test_json(counters):
    status, printed, errors = counters("--output-format", "json")
    assert (status, errors) == (0, "")
    assert counters("--output-format", "json")[1] == printed  # from the cache
    flags, posts, views = json.loads(printed)

    def statuses(counter):
        return {check["name"]: check["status"] for check in counter["checks"]}

    assert posts["counts"] == {
        "model": "Post",
        "key": "topic",
        "summed": None,
        "distinct": None,
        "conditions": ["approved = True"],
        "doubt": None,
    }
    assert posts["declared"]["location"] == {"row": row_of("posts_count"), "column": 5}
    assert statuses(posts) == {
        "default": "ok",
        "insert": "ok",
        "delete": "ok",
        "move": "note",
        "condition": "ok",
        "backfill": "note",
        "bypasses": "ok",
        "reconciliation": "ok",
        "bumps": "note",
        "parent-hooks": "ok",
        "index": "problem",
    }
    problems = [name for name, status in statuses(flags).items() if status == "problem"]
    assert problems == ["default", "delete", "bypasses", "index"]
    assert (views["kind"], views["counts"]) == ("tally", None)
    assert list(statuses(views)) == ["default", "bumps", "parent-hooks", "index"]


def test_text(counters):
    printed = counters()[1]
    assert f"counter Topic.posts_count  forum/models.py:{row_of('posts_count')}\n" in printed
    assert "  counts `Post` rows by `topic` where approved = True\n" in printed
    assert f"keeps it\n    forum/models.py:{row_of('Flag.objects.bulk')}\n" in printed
    assert printed.endswith("Found 2 counters and 1 tally, with 5 problems.\n")


def test_a_path_picks_the_counters_declared_in_it(counters):
    assert counters("forum/management", "--output-format", "json")[1] == "[]\n"


def test_a_broken_file_is_named(counters, tmp_path):
    (tmp_path / "forum/broken.py").write_text("def (", encoding="utf-8")
    status, printed, errors = counters()
    assert (status, "Found 2 counters" in printed) == (0, True)
    assert "forum/broken.py was not analysed" in errors


TALLY = """
from django.db import models

class Post(models.Model):
    views = models.IntegerField(default=0{option}){mark}

def viewed(pk):
    Post.objects.filter(pk=pk).update(views=models.F("views") + 1)

{use}
"""


@pytest.mark.parametrize(
    ("indexed", "use", "shown"),
    [
        (False, "top = list(Post.objects.order_by('-views')[:5])", 'Index(fields=["views"]'),
        (True, "top = list(Post.objects.order_by('-views')[:5])", None),
        (False, "everything = list(Post.objects.order_by('-views'))", None),
        (True, "", "views = models.IntegerField(default=0) "),
        (True, "def show(pk): return Post.objects.filter(pk=pk).first().views", "(default=0)"),
        (True, "hot = Post.objects.filter(views__gt=9)", None),
        (True, "unseen = Post.objects.filter(\n    views=0,\n)", None),
        (True, "CHOICES = {'popular': '-views'}", None),
    ],
)
def test_index_against_use(indexed, use, shown):
    mark = "  # expect: PGL403" if shown else ""
    code = TALLY.format(option=", db_index=True" * indexed, mark=mark, use=dedent(use))
    for finding in assert_marks(code, "PGL403"):
        assert shown in finding.fix.code
