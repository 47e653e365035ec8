"""What PGL308 reports, and what it leaves alone."""

from counter_projects import HOOKS, MODELS, assert_marks, check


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


def test_bumps_on_every_save():
    for test in ("self.topic_id", "self.approved"):
        check_override(test, every=True)
    for test in ("self._state.adding", "not self.pk", "first"):
        check_override(test, every=False)


def check_override(test, every):
    override = f"""
    def save(self):
        first = self.id is None
        if {test}:
            self.topic.post_count = F("post_count") + 1  # {"expect: PGL308" * every}
            self.topic.save()
        super().save()
"""
    assert_marks(MODELS + override, "PGL308")


def test_a_decrement_without_the_condition():
    check_decrement("instance.topic_id", "error: PGL308")
    check_decrement("is_listed(instance)", "advice: PGL308")
    check_decrement("instance.approved", "")
    check_decrement("instance.approved is not False", "")


def check_decrement(test, mark):
    hooks = HOOKS.format(mark="").replace("    if instance.approved:", f"    if {test}:")
    assert_marks(MODELS + hooks.replace("- 1)", f"- 1)  # {mark}"), "PGL308")


def test_a_decrement_beside_a_delete_that_may_find_nothing():
    check_removal("if mode == 1:", "warning: PGL308")
    check_removal("if user.may_remove():", "advice: PGL308")
    check_removal("if Post.objects.filter(text=user).exists():", "")
    check_removal("if topic.posts.filter(text=user).count() > 0:", "")


def check_removal(start, mark):
    code = f"""
def remove(topic: Topic, user, mode):
    {start}
        Post.objects.filter(topic=topic, text=user).delete()
        Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") - 1)  # {mark}

def asked(topic: Topic, user):
    deleted, _ = Post.objects.filter(topic=topic, text=user).delete()
    if deleted:
        Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") - 1)
"""
    check("PGL308", code, MODELS)
