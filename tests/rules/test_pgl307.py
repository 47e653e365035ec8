"""What PGL307 reports, and what it leaves alone."""

import pytest
from counter_projects import KEPT, check
from marks import lint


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


def test_a_save_that_stores_other_changes():
    code = """
@receiver(post_save, sender=Topic)
def reindex(instance, **kwargs):
    search.add(instance)

def from_a_form(form):
    topic = form.save(commit=False)
    topic.views = F("views") + 1
    topic.save()

def rename(topic: Topic):
    topic.title = "new"

def after_a_helper(topic: Topic):
    rename(topic)
    topic.views += 1
    topic.save()

def revise(topic: Topic):
    topic.views += 1
    topic.save()

def caller(topic: Topic):
    topic.title = "new"
    revise(topic)

def handed_on(topic: Topic, form):
    form.populate_obj(topic)
    topic.views = F("views") + 1
    topic.save()  # advice: PGL307

def racing(topic: Topic):
    topic.views += 1
    topic.save()  # advice: PGL307

def alone(topic: Topic):
    topic.views = F("views") + 1
    topic.save()  # warning: PGL307
"""
    assert [finding.fix is None for finding in check("PGL307", code)] == [True, False, False]


@pytest.mark.parametrize(
    ("change", "level"),
    [
        ("pass", "warning"),
        ("page.days['today'] += 1", "advice"),
        ("page.days.update(today=1)", "advice"),
    ],
)
def test_a_value_that_may_be_changed_in_place(change, level):
    code = f"""
    from django.db import models
    from django.db.models.signals import post_save
    from django.dispatch import receiver

    class Page(models.Model):
        views = models.IntegerField(default=0)
        days = models.JSONField()

    @receiver(post_save, sender=Page)
    def reindex(instance, **kwargs):
        search.add(instance.pk)

    def visit(pk):
        page = Page.objects.get(pk=pk)
        {change}
        page.views = models.F("views") + 1
        page.save()
    """
    [finding] = lint(code, "PGL307")
    assert (finding.level, finding.fix is None) == (level, level == "advice")
