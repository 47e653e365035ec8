"""What PGL305 reports, and what it leaves alone."""

from counter_projects import KEPT, check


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


def test_an_annotation_that_counts_what_the_counter_stores():
    every = KEPT.replace(".filter(approved=True)", "").replace(" and instance.approved", "")
    code = """
def listing():
    return Topic.objects.annotate(n=Count("posts"))  # {}

def narrowed():
    return Topic.objects.filter(posts__approved=True).annotate(n=Count("posts"))

def filtered():
    return Topic.objects.annotate(n=Count("posts", filter=models.Q(posts__approved=True)))

def grouped():
    return Topic.objects.values("title").annotate(n=Count("posts"))

def audit():
    return Topic.objects.annotate(n=Count("posts")).exclude(post_count=F("n"))
"""
    check("PGL305", code.format("warning: PGL305"), every.replace("instance.approved", "instance"))
    check("PGL305", code.format(""))


def test_a_counter_that_only_falls_for_some_rows_may_differ():
    code = "def size(topic: Topic):\n"
    code += "    return topic.posts.filter(approved=True).count()  # {}: PGL305"
    picky = KEPT.replace("if instance.approved:", "if instance.approved and instance.text:")
    check("PGL305", code.format("advice"), picky)
    check("PGL305", code.format("warning"))
