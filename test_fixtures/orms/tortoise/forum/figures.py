from redis.asyncio import Redis

from forum.models import Notice, Topic

cache = Redis()


async def in_state(forum_id, state):
    key = f"topics:{forum_id}"
    figure = await cache.get(key)  # expect: PGL501
    if figure is None:
        figure = await Topic.filter(forum_id=forum_id, state=state).count()
        await cache.set(key, figure, 600)
    return figure


async def in_state_by_own_key(forum_id, state):
    key = f"topics-in:{forum_id}:{state}"
    figure = await cache.get(key)
    if figure is None:
        figure = await Topic.filter(forum_id=forum_id, state=state).count()
        await cache.set(key, figure, 600)
    return figure


async def notices():
    figure = await cache.get("notices")  # expect: PGL502
    if figure is None:
        figure = await Notice.all().count()
        await cache.set("notices", figure)
    return figure


async def refresh():
    await cache.set("open", await Topic.filter(state="open").count(), 600)


async def open_topics():
    figure = await cache.get("open")
    return await Topic.all().count() if figure is None else figure  # expect: PGL503
