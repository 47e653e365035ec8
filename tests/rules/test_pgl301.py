"""What PGL301 reports, and what it leaves alone."""

import pytest
from counter_projects import HOOKS, IMPORTS, KEPT, MODELS, assert_marks, check


def test_what_makes_up_for_a_bulk_write():
    check(
        "PGL301",
        """
def plain(rows):
    Post.objects.bulk_create(rows)  # expect: PGL301

def by_method(t, rows):
    Post.objects.bulk_create(rows)
    t.tidy()

def by_adjustment(topic, rows):
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + len(rows))
    Post.objects.bulk_create(rows)

def wrong_way(topic, rows):
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") - 1)
    Post.objects.bulk_create(rows)  # expect: PGL301

def by_task(rows):
    Post.objects.bulk_create(rows)  # advice: PGL301
    transaction.on_commit(lambda: tasks.recount_topics.delay())

def by_signal(rows):
    for row in Post.objects.bulk_create(rows):
        post_save.send(Post, instance=row, created=True)

def preset(rows):
    Topic.objects.create(post_count=len(rows))
    Post.objects.bulk_create(rows)

def other_branch(topic: Topic, rows, quick):
    if quick:
        Post.objects.bulk_create(rows)  # may: PGL301
    else:
        topic.tidy()

def with_parent(topic: Topic):
    topic.posts.update(approved=False)
    topic.delete()

def misleading(rows):
    recounted = set()
    Post.objects.bulk_create(rows)  # expect: PGL301
    recounted.add(1)

def everything():
    Post.objects.all()._raw_delete("default")
    Topic.objects.all()._raw_delete("default")

def insert(rows):
    Post.objects.bulk_create(rows)  # error: PGL301

def careful(topic: Topic, rows):
    insert(rows)
    topic.tidy()

def careless(rows):
    insert(rows)
""",
    )


def test_a_second_counter_on_the_same_parent_is_not_corrected_by_the_first():
    models = KEPT.replace(
        "    views =", "    all_count = models.IntegerField(default=0)\n    views ="
    )
    (finding,) = check(
        "PGL301",
        """
@receiver(post_save, sender=Post)
def any_post(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(all_count=F("all_count") + 1)

def load(topic: Topic, rows):
    Post.objects.bulk_create(rows)  # expect: PGL301
    topic.tidy()
""",
        models,
    )
    assert "`Topic.all_count`" in finding.message
    assert "post_count" not in finding.message


def test_a_custom_signal_carries_the_upkeep_and_the_recount():
    check(
        "PGL301",
        """
published = Signal()
loaded = Signal()

@receiver(published)
def count(topic, **kwargs):
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + 1)

def recount(topic, **kwargs):
    topic.post_count = topic.posts.filter(approved=True).count()
    topic.save()

loaded.connect(recount)

def publish(topic):
    Post.objects.create(topic=topic)
    published.send(None, topic=topic)

def load(rows):
    Post.objects.bulk_create(rows)  # expect: PGL301

def load_and_tell(topic, rows):
    Post.objects.bulk_create(rows)
    loaded.send(None, topic=topic)
""",
        MODELS,
    )


def test_a_pgtrigger_sees_bulk_writes():
    trigger = """
    class Meta:
        triggers = [
            pgtrigger.Trigger(
                name="count",
                operation=pgtrigger.Insert,
                when=pgtrigger.After,
                func="UPDATE app_topic SET post_count = post_count + 1 WHERE id = NEW.topic_id;",
            )
        ]
"""
    models = "import pgtrigger\n" + MODELS + trigger + HOOKS.format(mark="")
    code = """
def load(rows):
    Post.objects.bulk_create(rows)

def wipe():
    Post.objects.all()._raw_delete("default")  # expect: PGL301
"""
    check("PGL301", code, models)


def test_deleting_rows_that_have_no_counted_rows_cascades_to_none():
    models = """
class Topic(models.Model):
    post_count = models.IntegerField(default=0)

class Author(models.Model):
    pass

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)
    author = models.ForeignKey(Author, models.CASCADE, related_name="posts")

    def delete(self):
        super().delete()
        Topic.objects.filter(pk=self.topic_id).update(post_count=F("post_count") - 1)
"""
    code = """
def silent():
    Author.objects.filter(posts__isnull=True).delete()

def talkative():
    Author.objects.filter(posts__isnull=False).delete()  # expect: PGL301
"""
    check("PGL301", code, IMPORTS + models)


@pytest.mark.parametrize(
    ("call", "mark"), [("leave", "# advice: PGL301"), ("pk.hex", "# expect: PGL301")]
)
def test_a_receiver_for_every_model_may_hand_over_to_the_row(call, mark):
    models = f"""
class Topic(models.Model):
    post_count = models.IntegerField(default=0)

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)

    def save(self):
        super().save()
        self.leave()

    def leave(self):
        Topic.objects.filter(pk=self.topic_id).update(post_count=self.topic.post_set.count())

@receiver(post_delete)
def deleted(instance, **kwargs):
    instance.{call}()
"""
    check("PGL301", f"def purge():\n    Post.objects.all().delete()  {mark}\n", IMPORTS + models)


def test_djblets_follows_a_many_to_many_relation_by_its_own_signal():
    models = """
from djblets.db.fields import RelationCounterField

class Folder(models.Model):
    file_count = RelationCounterField("files")

class File(models.Model):
    folder = models.ForeignKey(Folder, models.CASCADE, related_name="files")

class Draft(models.Model):
    files = models.ManyToManyField(File)
    file_count = RelationCounterField("files")
"""
    code = """
def attach(draft: Draft, file):
    draft.files.add(file)
    draft.files.remove(file)

def attach_to_whatever(holder, file):
    holder.files.add(file)

def attach_many(links):
    Draft.files.through.objects.bulk_create(links)  # expect: PGL301

def move(folder: Folder, file):
    folder.files.add(file)  # expect: PGL301
"""
    check("PGL301", code, IMPORTS + models)


GATED = """
@receiver(post_save, sender=Post)
def saved(instance, update_fields, **kwargs):
    if {test}:
        instance.topic.tidy()

def reject():
    Post.objects.update(approved=False)  # {mark}
"""


@pytest.mark.parametrize(
    ("ignoring", "heeding"),
    [
        ("update_fields and 'text' in update_fields", "update_fields is None"),
        ("update_fields and 'text' in update_fields", "'approved' in (update_fields or ())"),
        ("{'text', 'topic'} & set(update_fields or ())", "{'approved'} & set(update_fields or ())"),
        ("update_fields is not None and 'text' in update_fields", "'text' not in update_fields"),
    ],
)
def test_a_hook_is_only_skipped_if_a_save_would_run_it(ignoring, heeding):
    check("PGL301", GATED.format(test=ignoring, mark=""), MODELS)
    check("PGL301", GATED.format(test=heeding, mark="error: PGL301"), MODELS)


STATES = (
    IMPORTS
    + """
class Topic(models.Model):
    open_count = models.IntegerField(default=0)

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, null=True)
    state = models.TextField(null=True)

@receiver([post_save, post_delete], sender=Post)
def changed(instance, **kwargs):
    number = Post.objects.filter(topic=instance.topic_id, state="open").count()
    Topic.objects.filter(pk=instance.topic_id).update(open_count=number)
"""
)


def test_rows_that_are_counted_neither_before_nor_after():
    code = """
def a(): Post.objects.filter(state="new").update(state="lost")
def b(): Post.objects.filter(state__isnull=True).update(state="lost")
def c(): Post.objects.exclude(state="open").update(state=None)
def d(): Post.objects.filter(topic__isnull=True).delete()
def e(t): Post.objects.bulk_create([Post(topic=t, state="new")])
def f(): Post.objects.filter(state="new").update(state="open")  # error: PGL301
def g(): Post.objects.filter(state="open").update(state="lost")  # error: PGL301
def h(pk): Post.objects.filter(pk=pk).update(state="lost")  # warning: PGL301
def i(t): Post.objects.bulk_create([Post(topic=t, state="open")])  # error: PGL301
def j(t): Post.objects.bulk_create([Post(topic=t)])  # advice: PGL301
"""
    check("PGL301", code, STATES)


def test_the_writes_of_one_function_are_one_finding():
    code = """
def both(rows):
    Post.objects.bulk_create(rows)  # error: PGL301
    Post.objects.update(approved=True)

def other():
    Post.objects.update(approved=True)  # error: PGL301
"""
    first, _ = check("PGL301", code)
    assert {route.steps[-1].row for route in first.routes} == {4, 5}
    assert 5 in [place.location.row for place in first.related]


def test_a_counter_that_is_not_certain_gives_no_error():
    beside = """
def write(topic: Topic):
    Post.objects.create(topic=topic)
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + 1)

def load(rows):
    Post.objects.bulk_create(rows)  # warning: PGL301
"""
    (finding,) = check("PGL301", beside, MODELS.replace("self.post_count = ", ""))
    assert "may end up" in finding.message
    assert "not certain" in finding.reason


@pytest.mark.parametrize(
    ("path", "level"), [("app/tests/data.py", "advice"), ("app/latest.py", "error")]
)
def test_test_code_is_advice(path, level):
    code = f"from app.models import *\nPost.objects.bulk_create(rows)  # {level}: PGL301"
    assert_marks({"app/models.py": KEPT, path: code}, "PGL301")


@pytest.mark.parametrize("folder", ["app/commands", "scripts"])
def test_a_script_that_recounts_binds_no_other_write(folder):
    both = "from app.models import *\ndef fill(t: Topic): t.posts.create(); t.tidy()"
    load = "def load(rows): Post.objects.bulk_create(rows)"
    assert_marks({"app/models.py": MODELS + load, f"{folder}/fill.py": both}, "PGL301")
    assert_marks(
        {"app/models.py": f"{MODELS}{load}  # warning: PGL301", "app/fill.py": both}, "PGL301"
    )


def test_a_counter_that_only_rises_beside_one_that_falls():
    code = """
def reply(topic: Topic):
    topic.posts.create()
    Topic.objects.filter(pk=topic.pk).update(all_posts=F("all_posts") + 1)

def purge(topic: Topic):
    topic.posts.all().delete()  # {}: PGL301
"""
    column = "    all_posts = models.IntegerField(default=0)\n    views ="
    check("PGL301", code.format("advice"), KEPT.replace("    views =", column))
    plain = MODELS.replace("self.post_count = ", "")
    check("PGL301", code.format("warning"), plain.replace("    views =", column))


def test_a_counter_of_one_state_that_is_kept_by_hand():
    code = """
def reopen(topic: Topic, pk):
    Post.objects.filter(pk=pk).update(state="open")
    number = Post.objects.filter(topic=topic, state="open").count()
    Topic.objects.filter(pk=topic.pk).update(open_count=number)

def a(pk): Post.objects.filter(pk=pk).update(state="lost")  # advice: PGL301
def b(pk): Post.objects.filter(pk=pk).update(state="open")  # warning: PGL301
def c(): Post.objects.filter(state="open").delete()  # warning: PGL301

def d(topics, posts):
    Topic.objects.bulk_create(topics)
    Post.objects.bulk_create(posts)  # advice: PGL301

def e(posts):
    Post.objects.bulk_create(posts)  # warning: PGL301
"""
    check("PGL301", code, STATES.partition("@receiver")[0])


def test_states_that_are_members_of_an_enumeration():
    states = "class State(models.TextChoices):\n    OPEN = 'open', 'Open'\n    NEW = 'new', 'New'\n"
    code = """
def a(t): Post.objects.bulk_create([Post(topic=t, state=State.NEW.value)])
def b(t): Post.objects.bulk_create([Post(topic=t, state=State.OPEN.value)])  # error: PGL301
"""
    check("PGL301", code, STATES.replace('"open"', "State.OPEN") + states)


def test_what_a_counter_that_is_kept_by_hand_may_not_mean():
    models = MODELS.replace("self.post_count = ", "") + "    is_removed = models.BooleanField()\n"
    code = """
def reply(topic: Topic):
    topic.posts.create()
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + 1)

def hide(pk):
    Post.objects.filter(pk=pk).update(is_removed=True)  # advice: PGL301

def unresolved(topic: Topic, model):
    topic.posts.all().delete()  # advice: PGL301
    registry[model].write(post_count=0)

def purge(topic: Topic):
    topic.posts.all().delete()  # warning: PGL301
"""
    prune = """
def prune(topic: Topic):
    topic.posts.filter(pk__lt=topic.post_count - 100).delete()  # advice: PGL301
"""
    check("PGL301", code, models)
    check("PGL301", code.replace("warning", "advice") + prune, models)
