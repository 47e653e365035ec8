from django.core.cache import cache

from forum.models import Notice, Topic


def in_state(forum_id, state):
    key = f"topics:{forum_id}"
    figure = cache.get(key)  # expect: PGL501
    if figure is None:
        figure = Topic.objects.filter(forum_id=forum_id, state=state).count()
        cache.set(key, figure, 600)
    return figure


def in_state_by_own_key(forum_id, state):
    key = f"topics-in:{forum_id}:{state}"
    figure = cache.get(key)
    if figure is None:
        figure = Topic.objects.filter(forum_id=forum_id, state=state).count()
        cache.set(key, figure, 600)
    return figure


def notices():
    figure = cache.get("notices")  # expect: PGL502
    if figure is None:
        figure = Notice.objects.count()
        cache.set("notices", figure, timeout=None)
    return figure


def refresh():
    cache.set("open", Topic.objects.filter(state="open").count(), 600)


def open_topics():
    figure = cache.get("open")
    return Topic.objects.count() if figure is None else figure  # expect: PGL503
