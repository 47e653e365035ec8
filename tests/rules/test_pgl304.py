"""What PGL304 reports, and what it leaves alone."""

import pytest
from counter_projects import HOOKS, IMPORTS, MODELS, assert_marks, check
from marks import lint

FETCHED = "post = Post.objects.get(pk=x); "


@pytest.mark.parametrize(
    ("drifting", "harmless"),
    [
        ("post.topic_id = 2; post.save()", "post.text = ''; post.save()"),
        ("post.approved = True; post.save()", "post.approved = True"),
        ("post.approved = True; post.save()", "post.approved = True; post.save(); x.tidy()"),
        ("post.topic_id = 2; post.save()", "post = Post(); post.topic_id = 2; post.save()"),
        (
            "post.approved = True; post.save()",
            "post = x.save(commit=False); post.approved = True; post.save()",
        ),
    ],
)
def test_moves_and_changes_that_the_project_makes(drifting, harmless):
    for body, mark in ((drifting, "  # expect: PGL304"), (harmless, "")):
        check("PGL304", f"def work(x): {FETCHED}{body}", MODELS + HOOKS.format(mark=mark))


def test_a_scheduled_recount_excuses_a_missed_deletion():
    models = MODELS + HOOKS.partition("@receiver(post_delete")[0]
    job = "from app.models import *\ndef nightly():\n    for t in Topic.objects.all(): t.tidy()"
    assert_marks({"app/models.py": models.format(mark="  # expect: PGL304")}, "PGL304")
    assert_marks(
        {"app/models.py": models.format(mark="  # advice: PGL304"), "app/tasks.py": job}, "PGL304"
    )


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
        videos = Video.objects.filter(pk=instance.video_id)
        videos.update(view_count=F("view_count") + 1)  # advice: PGL304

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


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (
            "def act(p: Post):\n    p.topic.tidy()\n    p.delete()  # warning: PGL304",
            "def act(p: Post):\n    p.delete()\n    p.topic.tidy()",
        ),
        (
            "def act(t: Topic):\n    t.tidy()\n    t.posts.create()  # warning: PGL304",
            "def act(t: Topic):\n    t.tidy()\n    t.posts.create()\n    t.tidy()",
        ),
        (
            "@receiver(models.signals.pre_delete, sender=Post)\n"
            "def gone(instance, **kwargs):\n    instance.topic.tidy()  # error: PGL304",
            "@receiver(post_delete, sender=Post)\n"
            "def gone(instance, **kwargs):\n    instance.topic.tidy()",
        ),
    ],
)
def test_a_recount_before_the_write(early, late):
    check("PGL304", early, MODELS)
    check("PGL304", late, MODELS)


@pytest.mark.parametrize("harmless", ["approved=False)", "approved=True); t.tidy()"])
def test_an_insert_without_the_code_that_others_have(harmless):
    code = "def reply(t: Topic): t.posts.create(); t.tidy()\ndef by_mail(t: Topic): t.posts.create("
    check(
        "PGL304", code + "approved=True)", MODELS.replace(".count()", ".count()  # warning: PGL304")
    )
    check("PGL304", code + harmless, MODELS)


def test_what_the_admin_lets_staff_do():
    check_admin("readonly_fields = ['topic', 'approved']", "warning: PGL304")
    check_admin("def has_delete_permission(self, request): return False", "advice: PGL304")
    check_admin("fields = ['text']\n    actions = None", "")


def check_admin(body, mark):
    models = MODELS + HOOKS.format(mark=f"  # {mark}").partition("@receiver(post_delete")[0]
    code = f"""
from django.contrib import admin

def remove(post: Post):
    post.delete()
    post.topic.tidy()

@admin.register(Post)
class Posts(admin.ModelAdmin):
    {body}
"""
    check("PGL304", code, models)


def test_only_the_first_save_of_a_new_object_inserts_it():
    code = """
def reply(t: Topic):
    post = Post(topic=t, approved=True)
    post.save()
    t.tidy()
    {}
    post.save()
"""
    check("PGL304", code.format("post.text = ''"), MODELS)
    marked = MODELS.replace(".count()", ".count()  # warning: PGL304")
    check("PGL304", code.format("post = Post(topic=t, approved=True)"), marked)


@pytest.mark.parametrize("caller", ["", "def view(post: Post): post.delete()"])
def test_an_override_that_recounts_first(caller):
    def override(*lines):
        return MODELS + "\n    def delete(self):\n" + "".join(f"        {one}\n" for one in lines)

    check("PGL304", caller, override("self.topic.tidy()", "super().delete()  # error: PGL304"))
    check("PGL304", caller, override("super().delete()", "self.topic.tidy()"))


@pytest.mark.parametrize(("field", "level"), [("reply_count", "error"), ("position", "advice")])
def test_a_count_before_the_insert_may_be_a_position(field, level):
    code = f"""
    from django.db import models

    class Thread(models.Model):
        {field} = models.IntegerField(default=0)

    class Reply(models.Model):
        thread = models.ForeignKey(Thread, models.CASCADE)

        def save(self):
            self.thread.{field} = self.thread.reply_set.count()
            self.thread.save()
            super().save()
    """
    found = [one for one in lint(code, "PGL304") if "recounted before" in one.message]
    assert [one.level for one in found] == [level]


@pytest.mark.parametrize(("call", "level"), [("save", "advice"), ("notify", "error")])
def test_a_hook_that_may_save_a_parent_which_recounts(call, level):
    code = f"""
    from django.db import models
    from django.db.models.signals import post_delete
    from django.dispatch import receiver

    class Thread(models.Model):
        reply_count = models.IntegerField(default=0)

        def save(self):
            self.reply_count = self.reply_set.count()
            super().save()

    class Reply(models.Model):
        thread = models.ForeignKey(Thread, models.CASCADE)

        def save(self):
            super().save()
            self.thread.save()

    @receiver(post_delete, sender=Reply)
    def removed(instance, **kwargs):
        elsewhere.find(instance).{call}()

    def remove(pk):
        Reply.objects.get(pk=pk).delete()
    """
    assert [finding.level for finding in lint(code, "PGL304")] == [level]
