"""pagelint-sizes.json: its format, and which of its figures belong to a query."""

import json

import pytest
from marks import lint

from pagelint.flow.events.reads import Count
from pagelint.judge.sizes import measure
from pagelint.project.sizes import DamagedError, PerParent, Sizes, TableSize, parse, render
from pagelint.rules import all_rules

CLEAN = Sizes((TableSize("a", 400_000, (PerParent("b_id", 20, 5000),)), TableSize("b", 7)))


@pytest.mark.parametrize(
    "data",
    [
        render(CLEAN),
        b"\xef\xbb\xbf" + render(CLEAN).replace(b"\n", b"\r\n"),
        render(CLEAN).decode().encode("utf-16"),
        b'{"Tables": {"b": 7, "a": {"Per-Parent": {"b_id": {"largest": 5e3, "typical": 20.2}},'
        b'"rows": 4e5}}, "version": 1}',
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(data):
    assert parse(data) == CLEAN


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ('{"a": 1,}', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", '"tables" must be an object'),
        ('{"a": 1, "a": 2}', '"a" is given twice'),
        ('{"a": "many"}', 'table "a" must be a number of rows, not "many"'),
        ('{"a": -1}', "must be a number"),
        ('{"a": NaN}', "must be a number"),
        ('{"a": true}', "must be a number"),
        ('{"a": {}}', '"rows" of table "a" must be a number'),
        ('{"a": {"row": 1}}', 'unknown key "row"'),
        ('{"a": {"rows": 1, "per_parent": {"b": {"max": 1}}}}', 'column "b" of table "a" has'),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_names_its_cause(tables, cause):
    with pytest.raises(DamagedError, match=cause):
        parse(f'{{"version": 1, "tables": {tables}}}'.encode())


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(DamagedError, match="upgrade"):
        parse(b'{"version": 2, "tables": {}, "indexes": {}}')


MODELS = """
from django.conf import settings
from django.db import models

class Forum(models.Model):
    class Meta:
        db_table = '"Boards"."forum"'

class Tag(models.Model):
    pass

class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_column="by")
    editor = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    mover = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    tags = models.ManyToManyField(Tag, related_name="topics")
    watchers = models.ManyToManyField(settings.AUTH_USER_MODEL, through="Watch")
    closed = models.BooleanField()

class Watch(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)

class Poll(Topic):
    pass

class OldTopic(Topic):
    class Meta:
        proxy = True

class Unlisted(models.Model):
    pass
"""
TABLES = {
    "boards.forum": 300,
    "forum": 9,
    "auth_user": 70_000,
    "app_tag": 50,
    "app_topic": {
        "rows": 400_000,
        "per_parent": {
            "forum_id": {"typical": 1000, "largest": 200_000},
            "by": {"typical": 6, "largest": 900},
            "editor_id": {"typical": 6},
            "mover_id": {"typical": 30_000},
        },
    },
    "app_poll": 2000,
    "app_topic_tags": {"rows": 900_000, "per_parent": {"topic_id": 8, "tag_id": 60_000}},
    "app_watch": {"rows": 80_000, "per_parent": {"topic_id": 40, "user_id": 3000}},
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Topic.objects", "large: about 400,000"),
        ("Topic.objects.filter(closed=True)", "large: up to about 400,000"),
        ("Forum.objects", "small: about 300"),
        ("Forum.objects.annotate(n=models.Count('topics'))", None),
        ("Unlisted.objects", None),
        ("User.objects", "large: about 70,000"),
        ("Poll.objects", "small: about 2,000"),
        ("OldTopic.objects", "large: about 400,000"),
        ("Forum.objects.get(pk=key).topics", "large: about 200,000"),
        ("Topic.objects.filter(forum_id=key)", "large: about 200,000"),
        ("Topic.objects.filter(forum_id=key, author=key)", "small: up to about 900"),
        ("Poll.objects.filter(author__pk=key)", "small: about 900"),
        ("Topic.objects.filter(editor=key)", None),
        ("Topic.objects.filter(mover=key)", "large: about 30,000"),
        ("Topic.objects.filter(author__username=key)", None),
        ("Topic.objects.get(pk=key).tags", "small: about 8"),
        ("Tag.objects.get(pk=key).topics", "large: about 60,000"),
        ("Topic.objects.filter(tags=key)", "large: about 60,000"),
        ("Topic.objects.get(pk=key).watchers", "small: about 40"),
    ],
)
def test_a_query_gets_the_size_of_its_set(query, expected, monkeypatch):
    found = []

    def check(evidence):
        found.extend(measure(evidence, seen.action.query) for seen in evidence.all(Count))
        return []

    rule = all_rules()["PGL104"]
    monkeypatch.setitem(all_rules(), "PGL104", type(rule)(**vars(rule) | {"check": check}))
    code = (
        "from django.contrib.auth.models import User\nfrom app.models import *\n"
        f"def total(key):\n    return {query}.count()\n"
    )
    sizes = parse(json.dumps({"version": 1, "tables": TABLES}).encode())
    lint({"app/models.py": MODELS, "app/code.py": code}, "PGL104", sizes=sizes)
    (one,) = found
    assert (one and f"{'large' if one.large else 'small'}: {one.about()}") == expected
