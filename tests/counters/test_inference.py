"""Which columns are counters, and what each counts."""

import pytest
from counter_projects import HOOKS, IMPORTS, KEPT, MODELS, assert_marks, check


def test_a_total_that_only_a_job_stores_is_bypassed_by_nothing():
    code = "def load(rows):\n    Post.objects.bulk_create(rows)"
    check("PGL3", code, MODELS)
    check("PGL3", code + "  # error: PGL301", KEPT)


def test_the_settings_declare_and_deny():
    code = "def load(rows):\n    Post.objects.bulk_create(rows){}"
    for child in ("Post", "app.Post", "Post.topic", "Post.topic_id"):
        declared = (("Topic.views", child),)
        check("PGL301", code.format("  # expect: PGL301"), MODELS, counters=declared)
    check("PGL3", code.format(""), counters=(("Topic.post_count", None),))


def test_a_lone_file_is_enough():
    assert_marks(
        IMPORTS
        + "from forum.models import Post, Topic\n"
        + HOOKS.format(mark="")
        + """
def load(rows):
    Post.objects.bulk_create(rows)  # expect: PGL301
    Topic.objects.bulk_create(rows)

def view(pk):
    topic = Topic.objects.get(pk=pk)
    topic.views += 1  # expect: PGL302
    topic.save()
""",
        "PGL3",
    )


@pytest.mark.parametrize(
    ("declaration", "key", "drifts"),
    [
        ("CounterCacheField()", "models.ForeignKey(", True),
        ("RelationCounterField('posts')", "models.ForeignKey(", True),
        ("models.IntegerField(default=0)", "DenormalizedForeignKey(", True),
        ("CountField('posts')", "models.ForeignKey(", False),
    ],
)
def test_counter_libraries(declaration, key, drifts):
    trackers = ", trackers=[DenormalizedTracker('n')]" * ("Denormalized" in key)
    connect = "connect_counter('n', Post.topic)" * ("Cache" in declaration)
    assert_marks(
        f"""
from denorm import CountField
from denormalized import DenormalizedForeignKey, DenormalizedTracker
from django.db import models
from django_counter_cache_field import CounterCacheField, connect_counter
from djblets.db.fields import RelationCounterField

class Topic(models.Model):
    n = {declaration}

class Post(models.Model):
    topic = {key}Topic, models.CASCADE, related_name="posts"{trackers})
{connect}
def work(rows, topic: Topic):
    return topic.posts.count()  # expect: PGL305

def load(rows):
    Post.objects.bulk_create(rows)  # {"expect: PGL301" * drifts}
    Post.objects.all().delete()
""",
        "PGL3",
    )


def test_a_computed_field_is_a_counter():
    assert_marks(
        """
from computedfields.models import ComputedFieldsModel, computed, update_dependent
from django.db import models

class Topic(ComputedFieldsModel):
    title = models.TextField()

    @computed(models.IntegerField(default=0), depends=[("posts", ["id"])])
    def n(self):
        return self.posts.count()

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")

def load(rows):
    Post.objects.bulk_create(rows)  # expect: PGL301

def load_well(rows):
    Post.objects.bulk_create(rows)
    update_dependent(Post.objects.all())
""",
        "PGL3",
    )


def test_a_long_helper_is_given_the_step():
    hooks = """
def shift(post, step):
    Topic.objects.filter(pk=post.topic_id).update(post_count=F("post_count") + step)
    print("A long function is first followed with general arguments, in which 1 is any number.")
    print("So it takes the real ones to see that the counter changes by one for each row.")

@receiver(post_save, sender=Reply)
def added(instance, created, **kwargs):
    if created:
        shift(instance, 1)

@receiver(post_delete, sender=Reply)
def removed(instance, **kwargs):
    shift(instance, -1)
"""
    models = """
class Topic(models.Model):
    post_count = models.IntegerField(default=0)

class Reply(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="replies")
"""
    code = "def size(topic: Topic):\n    return topic.replies.count()  # expect: PGL305\n"
    check("PGL305", code, IMPORTS + models + hooks)
