"""What `pagelint counters` says that a counter counts, and the setting that settles it."""

import json
import tomllib

import pytest
from counter_projects import IMPORTS
from live import running

from pagelint.cli import main
from pagelint.project.counter_setting import CounterSettingError, read_counters

MODELS = (
    IMPORTS
    + """
class Forum(models.Model):
    n = models.IntegerField(default=0)

class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, null=True)
    n = models.IntegerField(default=0)

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
    author = models.IntegerField()
    size = models.IntegerField()
    state = models.TextField(null=True)

def seed():
    topic = Topic.objects.create(forum=Forum.objects.create())
    rows = (1, 10, "open"), (1, 20, None), (2, 40, "spam")
    Post.objects.bulk_create(Post(topic=topic, author=a, size=n, state=s) for a, n, s in rows)
"""
)
HOOK = """
@receiver([post_save, post_delete], sender=Post)
def changed(instance, **kwargs):
    topic, forum = instance.topic, instance.topic.forum
    {}
"""
BESIDE = """
def reply(topic: Topic):
    Post.objects.create(topic=topic)
    Topic.objects.filter(pk=topic.pk).update(n=F("n") + 1)
"""


@pytest.fixture
def counters(tmp_path, capsys, monkeypatch):
    def run(code, *arguments, setting=""):
        (tmp_path / "app").mkdir(exist_ok=True)
        (tmp_path / "app/__init__.py").write_text("", encoding="utf-8")
        (tmp_path / "app/models.py").write_text(code, encoding="utf-8")
        (tmp_path / "pyproject.toml").write_text(setting, encoding="utf-8")
        return (main(["counters", "--no-cache", *arguments]), *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def reconciled(program, model):
    with running("django", {"app/models.py": MODELS, "app/job.py": program}) as live:
        live.run("app.models.seed")
        live.run("app.job.reconcile", pause=0)
        return live.run(lambda: getattr(live.module("app.models"), model).objects.get().n).result


@pytest.mark.parametrize(
    ("statement", "summary", "right"),
    [
        (
            "topic.n = topic.posts.aggregate(n=Sum('size'))['n'] or 0",
            "sums `size` of `Post` rows by `topic`",
            70,
        ),
        (
            "topic.n = topic.posts.values('author').distinct().count()",
            "counts the distinct `author` of `Post` rows by `topic`",
            2,
        ),
        (
            "topic.n = topic.posts.aggregate(n=Count('state', distinct=True))['n']",
            "counts the distinct `state` of `Post` rows by `topic`",
            2,
        ),
        (
            "forum.n = Post.objects.filter(topic__forum=forum).count()",
            "counts `Post` rows through `topic.forum`",
            3,
        ),
        (
            "Topic.objects.update(n=models.Subquery(Topic.objects.filter(pk=models.OuterRef('pk'))"
            ".annotate(c=Count('posts')).values('c')))",
            "counts `Post` rows by `topic`",
            3,
        ),
    ],
)
def test_a_recount_is_described_as_what_it_is(counters, statement, summary, right):
    code = MODELS + HOOK.format(statement)
    (found,) = json.loads(counters(code, "--output-format", "json")[1])
    assert found["summary"] == summary
    program = counters(code, "--reconcile", found["name"])[1]
    assert reconciled(program, found["name"].partition(".")[0]) == right


def test_a_sum_that_is_kept_beside_the_writes(counters):
    code = """
def attach(topic: Topic, post: Post):
    post.save()
    Topic.objects.filter(pk=topic.pk).update(n=F("n") + post.size)

def detach(topic: Topic, post: Post):
    post.delete()
    Topic.objects.filter(pk=topic.pk).update(n=F("n") - post.size)
"""
    assert "sums `size` of `Post` rows by `topic` (not certain" in counters(MODELS + code)[1]


@pytest.mark.parametrize(
    ("entry", "right"),
    [
        ("""Topic.n = { rows = "Post", where = "state != 'spam'" }""", 2),
        ("""Topic.n = { rows = "Post.topic", where = "not (state is None or size > 10)" }""", 1),
        (""""Topic.n" = { rows = "app.Post", where = "size in (10, 40)", sum = "size" }""", 50),
        (""""app.Forum.n" = { rows = "Post.topic.forum", distinct = "author" }""", 2),
    ],
)
def test_the_setting_gives_a_whole_definition(counters, entry, right):
    model, setting = "Forum" if "Forum" in entry else "Topic", f"[tool.pagelint.counters]\n{entry}"
    status, program, _ = counters(MODELS + BESIDE, "--reconcile", f"{model}.n", setting=setting)
    assert (status, reconciled(program, model)) == (0, right)


def test_a_refusal_prints_the_setting_that_ends_it(counters):
    status, _, errors = counters(MODELS + BESIDE, "--reconcile", "Topic.n")
    setting = errors[errors.index("[tool") :]
    assert status == 1
    assert tomllib.loads(setting)["tool"]["pagelint"]["counters"] == {
        "Topic.n": {"rows": "Post.topic"}
    }
    program = counters(MODELS + BESIDE, "--reconcile", "Topic.n", setting=setting)[1]
    assert reconciled(program, "Topic") == 3


def test_a_column_that_the_child_lacks_is_named(counters):
    setting = '[tool.pagelint.counters]\n"Topic.n" = { rows = "Post", where = "aproved" }'
    status, _, errors = counters(MODELS, "--reconcile", "Topic.n", setting=setting)
    assert (status, "`aproved`, which `Post` does not have" in errors) == (1, True)


def test_what_only_the_settings_declare_is_not_called_ok(counters):
    setting = '[tool.pagelint.counters]\n"Topic.n" = "Post"'
    (found,) = json.loads(counters(MODELS, "--output-format", "json", setting=setting)[1])
    passed = [check["name"] for check in found["checks"] if check["status"] == "ok"]
    assert passed == ["default", "condition", "index"]


def test_the_problems_come_first_and_can_be_shown_alone(counters):
    code = MODELS + HOOK.format("topic.n = topic.posts.count()")
    whole, alone = counters(code)[1], counters(code, "--problems")[1]
    assert alone.startswith("problem Topic.n  bypasses: writes skip what keeps it\n    app/models")
    assert whole.startswith(alone.partition("Found")[0] + "counter Topic.n")
    (found,) = json.loads(counters(code, "--problems", "--output-format", "json")[1])
    assert [check["name"] for check in found["checks"]] == ["bypasses"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"row": "Post"}, "unknown key `row`"),
        ({"where": "open"}, "needs `rows"),
        ({"rows": ["Post"]}, "must be a name"),
        ({"rows": "Post", "sum": "a", "distinct": "b"}, "both"),
        ({"rows": "Post", "where": {"open": True}}, "a condition in a string"),
        *(
            ({"rows": "Post", "where": text}, "in Python's syntax")
            for text in ("a = 1", "a < None", "f(a)", "a == b", "1 < a < 3", "a in ()", "(" * 900)
        ),
        ({"rows": "Post", "where": "a or " * 900}, "longer than"),
    ],
)
def test_a_bad_setting_names_its_cause(value, cause):
    with pytest.raises(CounterSettingError, match=cause):
        list(read_counters({"Topic.n": value}))
