import redis

from forum.models import Notice, Topic

cache = redis.Redis()


def in_state(session, forum_id, state):
    key = f"topics:{forum_id}"
    figure = cache.get(key)  # expect: PGL501
    if figure is None:
        figure = session.query(Topic).filter_by(forum_id=forum_id, state=state).count()
        cache.set(key, figure, 600)
    return figure


def in_state_by_own_key(session, forum_id, state):
    key = f"topics-in:{forum_id}:{state}"
    figure = cache.get(key)
    if figure is None:
        figure = session.query(Topic).filter_by(forum_id=forum_id, state=state).count()
        cache.set(key, figure, 600)
    return figure


def notices(session):
    figure = cache.get("notices")  # expect: PGL502
    if figure is None:
        figure = session.query(Notice).count()
        cache.set("notices", figure)
    return figure


def refresh(session):
    cache.set("open", session.query(Topic).filter_by(state="open").count(), 600)


def open_topics(session):
    figure = cache.get("open")
    return session.query(Topic).count() if figure is None else figure  # expect: PGL503
