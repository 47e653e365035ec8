from django.db.models import Count

from forum.models import Forum, Topic


def overview():
    return [(f.name, f.topics.count()) for f in Forum.objects.all()]  # expect: PGL101


def overview_prefetched():
    return [(f.name, f.topics.count()) for f in Forum.objects.prefetch_related("topics")]


def capped_total():
    return Topic.objects.order_by("created", "id")[:1001].count()  # expect: PGL102


def capped_total_unordered():
    return Topic.objects.order_by()[:1001].count()


def open_total():
    return len(Topic.objects.filter(state="open"))  # expect: PGL105


def open_total_counted():
    return Topic.objects.filter(state="open").count()


def has_spam():
    return Topic.objects.filter(state="spam").count() > 0  # expect: PGL106


def has_spam_asked():
    return Topic.objects.filter(state="spam").exists()


def total_label():
    total = Topic.objects.all()[:1000].count()  # expect: PGL107
    return "1000+" if total > 1000 else str(total)


def total_label_with_sentinel():
    total = Topic.objects.all()[:1001].count()
    return "1000+" if total > 1000 else str(total)


def activity():
    forums = Forum.objects.annotate(topic_total=Count("topics", distinct=True))
    return forums.annotate(notice_total=Count("notices"))  # expect: PGL108


def activity_distinct():
    forums = Forum.objects.annotate(topic_total=Count("topics", distinct=True))
    return forums.annotate(notice_total=Count("notices", distinct=True))


def announced():
    return [f for f in Forum.objects.all() if f.notices.exists()]  # expect: PGL109


def announced_prefetched():
    return [f for f in Forum.objects.prefetch_related("notices") if f.notices.exists()]


def breadcrumbs():
    return [(t.forum.name, t.title) for t in Topic.objects.all()]  # expect: PGL110


def breadcrumbs_joined():
    return [(t.forum.name, t.title) for t in Topic.objects.select_related("forum")]


def closed_total():
    return Topic.objects.filter(state="closed").order_by("created").count()  # expect: PGL111


def closed_total_unordered():
    return Topic.objects.filter(state="closed").count()
