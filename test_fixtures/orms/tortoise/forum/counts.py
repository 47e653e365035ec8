from tortoise.functions import Count

from forum.models import Forum, Topic


async def overview():
    forums = await Forum.all().prefetch_related("topics")
    return [(f.name, await f.topics.all().count()) for f in forums]  # expect: PGL101


async def overview_from_memory():
    forums = await Forum.all().prefetch_related("topics")
    return [(f.name, len(f.topics)) for f in forums]


async def open_total():
    return len(await Topic.filter(state="open"))  # expect: PGL105


async def open_total_counted():
    return await Topic.filter(state="open").count()


async def has_spam():
    return await Topic.filter(state="spam").count() > 0  # expect: PGL106


async def has_spam_asked():
    return await Topic.exists(state="spam")


async def total_label():
    total = await Topic.all().limit(1000).count()  # expect: PGL107
    return "1000+" if total > 1000 else str(total)


async def total_label_with_sentinel():
    total = len(await Topic.all().limit(1001).values_list("id"))
    return "1000+" if total > 1000 else str(total)


def activity():
    forums = Forum.annotate(topic_total=Count("topics", distinct=True))
    return forums.annotate(notice_total=Count("notices"))  # expect: PGL108


def activity_distinct():
    forums = Forum.annotate(topic_total=Count("topics", distinct=True))
    return forums.annotate(notice_total=Count("notices", distinct=True))


async def announced():
    return [f for f in await Forum.all() if await f.notices.all().exists()]  # expect: PGL109


async def announced_prefetched():
    return [f for f in await Forum.all().prefetch_related("notices") if f.notices]


async def breadcrumbs():
    return [((await t.forum).name, t.title) for t in await Topic.all()]  # expect: PGL110


async def breadcrumbs_joined():
    return [(t.forum.name, t.title) for t in await Topic.all().select_related("forum")]


async def closed_total():
    return await Topic.filter(state="closed").order_by("created").count()  # expect: PGL111


async def closed_total_unordered():
    return await Topic.filter(state="closed").count()
