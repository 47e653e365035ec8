"""What each counter rule reports, and what it leaves alone."""

import pytest
from marks import assert_marks, lint

IMPORTS = """
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.db import migrations, models, transaction
from django.db.models import Count, F, Sum
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import Signal, receiver
"""
MODELS = (
    IMPORTS
    + """
class Topic(models.Model):
    title = models.TextField()
    post_count = models.IntegerField(default=0)
    views = models.IntegerField(default=0)
    position = models.IntegerField(default=0)

    def tidy(self):
        self.post_count = self.posts.filter(approved=True).count()
        self.save()

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
    approved = models.BooleanField()
    text = models.TextField()
"""
)
HOOKS = """
@receiver(post_save, sender=Post)
def added(instance, created, **kwargs):
    if created and instance.approved:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1){mark}

@receiver(post_delete, sender=Post)
def removed(instance, **kwargs):
    if instance.approved:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") - 1)
"""
KEPT = MODELS + HOOKS.format(mark="")


def check(select, code, models=KEPT, **knowledge):
    files = {"app/models.py": models, "app/code.py": "from app.models import *\n" + code}
    return assert_marks(files, select, **knowledge)


def test_what_mends_a_bulk_write():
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
    Post.objects.bulk_create(rows)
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
    Post.objects.bulk_create(rows)

def careful(topic: Topic, rows):
    insert(rows)
    topic.tidy()

def careless(rows):
    insert(rows)  # expect: PGL301
""",
    )


def test_a_second_counter_on_the_same_parent_is_not_mended_by_the_first():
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

def mend(topic, **kwargs):
    topic.post_count = topic.posts.filter(approved=True).count()
    topic.save()

loaded.connect(mend)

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


def test_a_figure_that_only_a_job_stores_is_bypassed_by_nothing():
    check("PGL3", "def load(rows):\n    Post.objects.bulk_create(rows)", MODELS)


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


def test_lost_updates():
    check(
        "PGL302",
        """
def by_name(topic):
    topic.views += 1  # expect: PGL302
    topic.save(update_fields=["views"])

def through_a_variable(pk):
    row = Topic.objects.get(pk=pk)
    seen = row.views
    row.views = seen + 1  # expect: PGL302
    row.save()

def in_bulk():
    topics = list(Topic.objects.all())
    for topic in topics:
        topic.views += 1  # expect: PGL302
    Topic.objects.bulk_update(topics, ["views"])

@transaction.atomic
def locked(pk):
    topic = Topic.objects.select_for_update().get(pk=pk)
    topic.views += 1
    topic.save()

def mutex(topic: Topic):
    with cache.lock("views"):
        topic.views += 1
        topic.save()

def never_saved(topic: Topic):
    topic.views += 1
    topic.save(update_fields=["title"])

def new():
    topic = Topic()
    topic.views += 1
    topic.save()

def other_row(topic: Topic, other: Topic):
    topic.views = other.views + 1
    topic.position += 1
    topic.save()

def recounted(topic: Topic):
    topic.post_count = topic.posts.count()
    topic.post_count -= 1
    topic.save()

def shared(topic):
    topic.post_count += 1
    topic.save()

def with_lock(pk):
    shared(Topic.objects.select_for_update().get(pk=pk))

def without(pk):
    shared(Topic.objects.get(pk=pk))  # expect: PGL302

def own_row():
    topic = Topic.objects.get()
    topic.views += 1  # expect: PGL302
    topic.save()

def guarded():
    with cache.lock("views"):
        own_row()

def unguarded():
    own_row()

class Stats:
    def add(self):
        self.views += 1
        self.save()
""",
    )


def test_a_lost_update_at_the_end_of_a_long_chain_of_calls():
    steps = "".join(f"def step_{n}(topic): step_{n + 1}(topic)\n" for n in range(7))
    code = """
def store(topic): topic.save()
def step_7(topic): bump(topic)
def bump(topic):
    topic.views += 1  # expect: PGL302
    store(topic)
"""
    check("PGL302", steps + code)


def test_erased_bumps():
    bump = 'Topic.objects.filter(pk=topic.pk).update(views=F("views") + 1)'
    check(
        "PGL302",
        f"""
def erased(topic: Topic):
    {bump}
    topic.save()  # expect: PGL302

def limited(topic: Topic):
    {bump}
    topic.save(update_fields=["title"])

def refreshed(topic: Topic):
    {bump}
    topic.refresh_from_db()
    topic.save()

def fetched(topic: Topic):
    {bump}
    topic = Topic.objects.get(pk=topic.pk)
    topic.save()

def before(topic: Topic):
    topic.save()
    {bump}
""",
    )


def test_counters_that_do_not_start_at_zero():
    assert_marks(
        """
from django.db import models
from django.db.models import F

class Item(models.Model):
    hits = models.IntegerField(null=True, default=0)  # expect: PGL303
    like_count = models.IntegerField()  # expect: PGL303
    shares = models.IntegerField(db_default=0)
    quantity = models.IntegerField(default=1)
    version = models.IntegerField(default=1)
    left = models.IntegerField(null=True)
    error_count = models.IntegerField(null=True)

def work():
    Item.objects.update(
        hits=F("hits") + 1, like_count=F("like_count") + 1, shares=F("shares") + 1,
        quantity=F("quantity") + 1, version=F("version") + 1, left=F("left") - 1, error_count=3,
    )
""",
        "PGL303",
    )


@pytest.mark.parametrize(
    ("body", "drifts"),
    [
        ("post = Post.objects.get(pk=x); post.topic_id = 2; post.save()", True),
        ("post = Post.objects.get(pk=x); post.approved = True; post.save()", True),
        ("post = Post.objects.get(pk=x); post.text = ''; post.save()", False),
        ("post = Post.objects.get(pk=x); post.approved = True", False),
        ("post = Post.objects.get(pk=x); post.approved = True; post.save(); x.tidy()", False),
        (
            "post = x.save(commit=False); post.topic_id = 2; post.approved = True; post.save()",
            False,
        ),
        ("post = Post(); post.topic_id = 2; post.save()", False),
    ],
)
def test_moves_and_changes_that_the_project_makes(body, drifts):
    models = MODELS + HOOKS.format(mark="  # expect: PGL304" * drifts)
    check("PGL304", f"def work(x): {body}", models)


def test_a_scheduled_recount_excuses_a_missed_deletion():
    models = MODELS + HOOKS.partition("@receiver(post_delete")[0]
    job = "from app.models import *\ndef nightly():\n    for t in Topic.objects.all(): t.tidy()"
    assert_marks({"app/models.py": models.format(mark="  # expect: PGL304")}, "PGL304")
    assert_marks({"app/models.py": models.format(mark=""), "app/tasks.py": job}, "PGL304")


def test_soft_deletion_and_polymorphic_parents():
    assert_marks(
        IMPORTS
        + """
class Photo(models.Model):
    comment_count = models.IntegerField(default=0)

class Video(models.Model):
    comment_count = models.IntegerField(default=0)
    note_count = models.IntegerField(default=0)
    view_count = models.IntegerField(default=0)

class Comment(models.Model):
    target = GenericForeignKey()

class Note(models.Model):
    video = models.ForeignKey(Video, models.CASCADE)
    deleted_at = models.DateTimeField(null=True)

    def save(self):
        if self.pk is None:
            videos = Video.objects.filter(pk=self.video_id)
            videos.update(note_count=F("note_count") + 1)  # expect: PGL304
        super().save()

    def delete(self):
        self.deleted_at = now()
        self.save()

class View(models.Model):
    video = models.ForeignKey(Video, models.CASCADE)

@receiver(post_save, sender=View)
def viewed(instance, created, **kwargs):
    if created:
        Video.objects.filter(pk=instance.video_id).update(view_count=F("view_count") + 1)

@receiver(post_save, sender=Comment)
def commented(instance, created, **kwargs):
    if created:
        instance.target.comment_count = F("comment_count") + 1  # expect: PGL304
        instance.target.save()

@receiver(post_delete, sender=Comment)
def uncommented(instance, **kwargs):
    if isinstance(instance.target, Photo):
        Photo.objects.filter(pk=instance.object_id).update(comment_count=F("comment_count") - 1)
""",
        "PGL304",
    )


def test_live_counts():
    check(
        "PGL305",
        """
def same(topic: Topic):
    return topic.posts.exclude(approved=False).count()  # expect: PGL305

def other_condition(topic: Topic, text):
    return topic.posts.count(), topic.posts.filter(approved=True, text=text).count()

def all_topics():
    return Post.objects.filter(approved=True).count()

def audit(topic: Topic):
    return topic.post_count == topic.posts.filter(approved=True).count()

def actual(topic: Topic):
    return topic.posts.filter(approved=True).count()

def mend(topic: Topic):
    topic.post_count = actual(topic)
    topic.save()

def report(topic: Topic):
    return actual(topic)  # expect: PGL305
""",
    )


def migration(*operations, after=""):
    needs = f'[("app", "{after}")]' if after else "[]"
    listed = "".join(f"        migrations.{operation}\n" for operation in operations)
    head = f"class Migration(migrations.Migration):\n    dependencies = {needs}\n"
    return f"from django.db import migrations, models\n{head}    operations = [\n{listed}    ]\n"


ADD = 'AddField("topic", "post_count", models.IntegerField(default=0)),'
TOPIC, POST = 'CreateModel("Topic", []),', 'CreateModel("Post", []),'
FILL = 'RunSQL("UPDATE app_topic SET post_count = 1"),'


@pytest.mark.parametrize(
    "steps",
    [
        [(TOPIC, POST), (ADD + "  # expect: PGL306",)],
        [(TOPIC, POST), (ADD + "  # expect: PGL306",), ('RunSQL("SELECT 1"),',)],
        [(TOPIC, POST), (ADD, FILL)],
        [(TOPIC, POST), (ADD,), (FILL,)],
        [(TOPIC,), (POST, ADD)],
        [(TOPIC,), (ADD,), (POST,)],
        [(TOPIC, POST), (ADD.replace("post_count", "views"),)],
    ],
)
def test_backfills(steps):
    tally = "def view(): Topic.objects.update(views=F('views') + 1)"
    files = {
        f"app/migrations/000{n}_step.py": migration(*step, after=f"000{n - 1}_step" * (n > 1))
        for n, step in enumerate(steps, 1)
    }
    assert_marks({"app/models.py": KEPT + tally, **files}, "PGL306")


def test_full_saves():
    code = """
@receiver(post_save, sender=Topic)
def reindex(instance, **kwargs):
    search.add(instance)

def full(topic: Topic):
    topic.views = F("views") + 1
    topic.save()  # expect: PGL307

def limited(topic: Topic):
    topic.views = F("views") + 1
    topic.save(update_fields=["views"])

def needed(topic: Topic):
    topic.title = "new"
    topic.views = F("views") + 1
    topic.save()
"""
    check("PGL307", code)
    assert not lint({"app/models.py": KEPT + code.partition("(instance)\n")[2]}, "PGL307")


def test_bumps_for_rows_that_were_not_inserted():
    bump = 'Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + {})'
    check(
        "PGL308",
        f"""
def skipping(topic, rows):
    Post.objects.bulk_create(rows, ignore_conflicts=True)
    {bump.format("len(rows)")}  # expect: PGL308

def strict(topic, rows):
    Post.objects.bulk_create(rows)
    {bump.format("len(rows)")}

def maybe(topic):
    Post.objects.get_or_create(topic=topic)
    {bump.format(1)}  # expect: PGL308

def asked(topic):
    post, made = Post.objects.get_or_create(topic=topic)
    if made:
        {bump.format(1)}
""",
    )


@pytest.mark.parametrize(
    ("test", "every"),
    [
        ("self.topic_id", True),
        ("self.approved", True),
        ("self._state.adding", False),
        ("not self.pk", False),
        ("first", False),
    ],
)
def test_bumps_on_every_save(test, every):
    override = f"""
    def save(self):
        first = self.id is None
        if {test}:
            self.topic.post_count = F("post_count") + 1  # {"expect: PGL308" * every}
            self.topic.save()
        super().save()
"""
    assert_marks(MODELS + override, "PGL308")


def test_a_sum_written_by_a_statement_races_unless_it_compares_first():
    code = """
def by_key(pk):
    topic = Topic.objects.get(pk=pk)
    Topic.objects.filter(pk=pk).update(views=topic.views + 1)  # expect: PGL302

def other_row(pk, other):
    topic = Topic.objects.get(pk=other)
    Topic.objects.filter(pk=pk).update(views=topic.views + 1)

def compared(pk):
    topic = Topic.objects.get(pk=pk)
    return Topic.objects.filter(pk=topic.pk, views=topic.views).update(views=topic.views + 1)
"""
    check("PGL302", code)


def test_nobody_races_for_a_row_that_was_just_created():
    code = """
def created(items):
    topic = Topic.objects.create()
    for item in items:
        topic.views += 1
    topic.save()

def another(pk):
    topic = Topic.objects.get(pk=pk)
    fresh = Topic.objects.create()
    topic.views += 1  # expect: PGL302
    topic.save()

def perhaps(pk):
    topic = Topic.objects.filter(pk=pk).first()
    if topic is None:
        topic = Topic.objects.create()
    topic.views += 1  # expect: PGL302
    topic.save()
"""
    check("PGL302", code)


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


@pytest.mark.parametrize("folder", ["alembic", "migrations"])
def test_a_folder_named_alembic_does_not_hide_the_library(folder):
    models = """
from sqlalchemy import Column, ForeignKey, Integer, event, update
from sqlalchemy.orm import declarative_base
Base = declarative_base()

class Team(Base):
    __tablename__ = "team"
    id = Column(Integer, primary_key=True)
    member_count = Column(Integer, nullable=False, default=0)

class Member(Base):
    __tablename__ = "member"
    id = Column(Integer, primary_key=True)
    team_id = Column(ForeignKey("team.id"))

@event.listens_for(Member, "after_insert")
def joined(mapper, connection, target):
    team = update(Team).where(Team.id == target.team_id)
    connection.execute(team.values(member_count=Team.member_count + 1))
"""
    revision = """
import sqlalchemy as sa
from alembic import op

def upgrade():
    with op.batch_alter_table("team") as batch:
        batch.add_column(sa.Column("member_count", sa.Integer()))  # expect: PGL306
"""
    assert_marks({"app/models.py": models, f"{folder}/versions/a.py": revision}, "PGL306")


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


def test_a_clock_that_is_kept_rising_is_no_counter():
    models = "class Page(models.Model):\n    updated_at = models.BigIntegerField()\n"
    code = """
def touch(page: Page, now):
    page.updated_at = max(now, page.updated_at + 1)
    page.save()
"""
    assert check("PGL3", code, IMPORTS + models) == []


@pytest.mark.parametrize(("call", "mark"), [("leave", ""), ("pk.hex", "# expect: PGL301")])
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
