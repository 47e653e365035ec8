"""Projects with counters, and marks that also hold a finding's level.

They are `error: PGL301`, `warning: ...` and `advice: ...`.
`expect:` is any level that a default run reports.
"""

import re

import marks

_LEVELED = re.compile(r"(error|warning|advice|expect):\s*(PGL\d{3})")


def assert_marks(files, select="PGL3", **knowledge):
    files = {"app/code.py": files} if isinstance(files, str) else files
    plain = {path: _LEVELED.sub(r"expect: \2", text) for path, text in files.items()}
    findings = marks.assert_marks(plain, select, **knowledge)
    for finding in findings:
        line = files[finding.location.path].split("\n")[finding.location.row - 1]
        for word, code in _LEVELED.findall(line):
            wanted = ("error", "warning") if word == "expect" else (word,)
            assert code != finding.code or finding.level in wanted, (line, finding.reason)
        assert finding.reason, finding
        assert len(finding.message) <= 150, finding.message
    return findings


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
