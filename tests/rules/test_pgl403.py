"""PGL403."""

import pytest
from live import running
from marks import lint
from pasting import pasted

MODELS = """
from django.db import models

class Post(models.Model):
    title = models.CharField(max_length=20)
    views = models.IntegerField({option}default=0)

    class Meta:
        indexes = [{index}]

def viewed(pk):
    Post.objects.filter(pk=pk).update(views=models.F("views") + 1)
"""


def files(option="db_index=True, ", index="", use=""):
    return {"app/code.py": MODELS.format(option=option, index=index) + use}


@pytest.mark.parametrize(
    ("use", "level"),
    [
        ("def f():\n    return Post.objects.filter(views__gt=9)", None),
        ("def f(rows):\n    return rows.order_by('views')", None),
        ("def f(cursor):\n    cursor.execute('SELECT id FROM app_post ORDER BY views')", None),
        ("ordering_fields = ['views']", "advice"),
        ("fields = ['views']", "warning"),
        ("# sorted by views", "warning"),
    ],
)
def test_an_index_that_nothing_searches(use, level):
    assert [finding.level for finding in lint(files(), "PGL403")] == ["warning"]
    assert [finding.level for finding in lint(files(use=use), "PGL403")] == [level] * bool(level)


@pytest.mark.parametrize(
    ("option", "index", "left"),
    [
        ("db_index=True, ", "", []),
        ("", "models.Index(fields=['views'], name='a')", []),
        ("", "models.Index(fields=['title', '-views'], name='a')", [["title"]]),
    ],
)
def test_the_shown_code_takes_the_counter_out_of_the_index(option, index, left):
    with running("django", pasted(files(option, index), "PGL403")) as live:
        meta = live.module("app.code").Post._meta
    assert not meta.get_field("views").db_index
    assert [index.fields for index in meta.indexes] == left


def test_a_ranking_needs_an_index():
    use = "def top():\n    return list(Post.objects.order_by('-views')[:10])"
    (finding,) = lint(files("", use=use), "PGL403")
    assert 'models.Index(fields=["views"]' in finding.fix.code
    assert lint(files(use=use), "PGL403") == []
