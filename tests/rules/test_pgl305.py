"""What PGL305 reports, and what it leaves alone."""

from counter_projects import check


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

def recount(topic: Topic):
    topic.post_count = actual(topic)
    topic.save()

def report(topic: Topic):
    return actual(topic)  # expect: PGL305
""",
    )
