"""What PGL307 reports, and what it leaves alone."""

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
