from peewee import fn, prefetch

from forum.models import Forum, Notice, Topic


def overview():
    return [(f.name, f.topics.count()) for f in Forum.select()]  # expect: PGL101


def overview_prefetched():
    return [(f.name, len(f.topics)) for f in prefetch(Forum.select(), Topic)]


def total():
    topics = Topic.select().order_by(Topic.created)
    return topics.select(fn.COUNT(Topic.id)).scalar()  # expect: PGL102


def total_by_count():
    topics = Topic.select().order_by(Topic.created)
    return topics.count()


def open_total():
    return len(Topic.select().where(Topic.state == "open"))  # expect: PGL105


def open_total_counted():
    return Topic.select().where(Topic.state == "open").count()


def has_spam():
    return Topic.select().where(Topic.state == "spam").count() > 0  # expect: PGL106


def has_spam_asked():
    return Topic.select().where(Topic.state == "spam").exists()


def total_label():
    total = Topic.select().limit(1000).count()  # expect: PGL107
    return "1000+" if total > 1000 else str(total)


def total_label_with_sentinel():
    total = Topic.select().limit(1001).count()
    return "1000+" if total > 1000 else str(total)


def activity():
    forums = Forum.select(Forum, fn.COUNT(Topic.id.distinct()), fn.COUNT(Notice.id))
    return forums.join(Topic).join_from(Forum, Notice).group_by(Forum)  # expect: PGL108


def activity_distinct():
    forums = Forum.select(Forum, fn.COUNT(Topic.id.distinct()), fn.COUNT(Notice.id.distinct()))
    return forums.join(Topic).join_from(Forum, Notice).group_by(Forum)


def announced():
    return [f for f in Forum.select() if f.notices.exists()]  # expect: PGL109


def announced_prefetched():
    return [f for f in prefetch(Forum.select(), Notice) if f.notices]


def breadcrumbs():
    return [(t.forum.name, t.title) for t in Topic.select()]  # expect: PGL110


def breadcrumbs_joined():
    return [(t.forum.name, t.title) for t in Topic.select(Topic, Forum).join(Forum)]


def closed_total():
    return Topic.filter(state="closed").order_by(Topic.created).count()  # expect: PGL111


def closed_total_unordered():
    return Topic.filter(state="closed").count()
