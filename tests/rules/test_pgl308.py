"""What PGL308 reports, and what it leaves alone."""

import pytest
from counter_projects import MODELS, assert_marks, check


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
