"""What PGL302 reports, and what it leaves alone."""

import pytest
from counter_projects import IMPORTS, KEPT, assert_marks, check
from marks import lint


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
        topic.views += 1  # advice: PGL302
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
    topic.position += 1  # advice: PGL302
    topic.save()

def recounted(topic: Topic):
    topic.post_count = topic.posts.count()
    topic.post_count -= 1
    topic.save()

def shared(topic):
    topic.post_count += 1  # expect: PGL302
    topic.save()

def with_lock(pk):
    shared(Topic.objects.select_for_update().get(pk=pk))

def without(pk):
    shared(Topic.objects.get(pk=pk))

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


def test_a_clock_that_is_kept_rising_is_no_counter():
    models = "class Page(models.Model):\n    updated_at = models.BigIntegerField()\n"
    code = """
def touch(page: Page, now):
    page.updated_at = max(now, page.updated_at + 1)  # advice: PGL302
    page.save()
"""
    check("PGL3", code, IMPORTS + models)


def test_a_sum_through_a_conversion():
    code = """
def converted(topic: Topic):
    topic.views = int(topic.views or 0) + 1  # warning: PGL302
    topic.save()

def counted(topic: Topic):
    topic.post_count = int(topic.post_count) + 1  # error: PGL302
    topic.save()

def other_column(topic: Topic):
    topic.views = int(topic.position) + 1
    topic.save()
"""
    check("PGL302", code)


def test_locks_that_are_taken_elsewhere():
    models = KEPT.replace("    text =", "    likes = models.IntegerField(default=0)\n    text =")
    code = """
def hold(pk):
    return Topic.objects.select_for_update().filter(pk=pk).first()

def in_a_helper(pk):
    hold(pk)
    topic = Topic.objects.get(pk=pk)
    topic.views += 1
    topic.save()

def never_run(pk):
    Topic.objects.select_for_update()
    topic = Topic.objects.get(pk=pk)
    topic.views += 1  # advice: PGL302
    topic.save()

def on_the_parent(pk):
    post = Post.objects.filter(topic=hold(pk)).first()
    post.likes += 1
    post.save()

def on_some_parent(pk, other):
    hold(pk)
    post = Post.objects.get(pk=other)
    post.likes += 1  # advice: PGL302
    post.save()

def on_nothing(pk):
    post = Post.objects.filter(topic=pk).first()
    post.likes += 1  # warning: PGL302
    post.save()
"""
    check("PGL302", code, models)


def test_sums_that_one_save_stores_are_one_finding():
    code = """
def together(topic: Topic):
    topic.views += 1  # error: PGL302
    topic.post_count += 1
    topic.save()

def apart(topic: Topic, other: Topic):
    topic.views += 1  # warning: PGL302
    other.views += 1  # warning: PGL302
    topic.save()
    other.save()
"""
    first = check("PGL302", code)[0]
    assert {route.steps[-1].row for route in first.routes} == {4, 5}


def test_a_row_of_either_of_two_models():
    code = """
def bump(row):
    row.views += 1  # {}
    row.save()

def either(pk, flag):
    model = Post if flag else Topic
    bump(model.objects{}.get(pk=pk))
"""
    check("PGL302", code.format("", ".select_for_update()"))
    check("PGL302", code.format("warning: PGL302", ""))


def test_a_column_that_only_a_cron_job_adds_to():
    bump = "def bump(topic: Topic):\n    topic.views += 1  # {}: PGL302\n    topic.save()\n"
    job = "from app.models import *\n" + bump
    assert_marks({"app/models.py": KEPT, "cron.py": job.format("advice")}, "PGL302")
    both = {"app/models.py": KEPT + bump.format("warning"), "cron.py": job.format("warning")}
    assert_marks(both, "PGL302")


def test_lost_changes_that_do_little_harm():
    models = (
        IMPORTS
        + """
class Job(models.Model):
    attempts = models.IntegerField(default=0)
    streak = models.IntegerField(default=0)
    version = models.IntegerField(default=0)
    last_day = models.DateField()
"""
    )
    code = """from app.models import *
def retry(job: Job):
    job.attempts += 1  # {}: PGL302
    job.save()

def stamped(job: Job, today):
    if job.last_day < today:
        job.streak += 1  # advice: PGL302
        job.last_day = today
        job.save()

def unstamped(job: Job, today):
    if job.last_day < today:
        job.streak += 1  # warning: PGL302
        job.save()

def edit(job: Job):
    job.version += 1  # advice: PGL302
    job.save()
"""
    for path, level in (("app/tasks.py", "advice"), ("app/login.py", "warning")):
        assert_marks({"app/models.py": models, path: code.format(level)}, "PGL302")


def test_variables_of_one_name_in_two_helpers():
    code = """
def preview(pk):
    topic = Topic.objects.get(pk=pk)
    topic.views += 1

def store(pk):
    topic = Topic.objects.get(pk=pk)
    topic.save()

def both(pk):
    preview(pk)
    store(pk)

def add(topic):
    topic.views += 1  # warning: PGL302

def keep(topic):
    topic.save()

def shared(pk):
    topic = Topic.objects.get(pk=pk)
    add(topic)
    keep(topic)

def outer(pk):
    shared(pk)
"""
    check("PGL302", code)


def test_a_loop_that_counts_its_own_progress_is_advice():
    check(
        "PGL302",
        """
def progress(topic, names):
    for name in names:
        topic.views += 1  # advice: PGL302
        topic.save()

def each_of_them(topics):
    for topic in topics:
        topic.views += 1  # expect: PGL302
        topic.save()
""",
    )


@pytest.mark.parametrize(("test", "level"), [("not begun", "advice"), ("bill.closed", "warning")])
def test_a_sum_that_a_flag_starts_anew(test, level):
    code = f"""
    from django.db import models

    class Bill(models.Model):
        total = models.IntegerField(default=0)
        closed = models.BooleanField()

    def add_up(pk, amount, begun):
        bill = Bill.objects.get(pk=pk)
        if {test}:
            bill.total = 0
        bill.total += amount
        bill.save()
    """
    assert [finding.level for finding in lint(code, "PGL302")] == [level]
