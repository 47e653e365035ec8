import redis

cache = redis.Redis()
IN_STATE = "SELECT count(*) FROM topic WHERE forum_id = %s AND state = %s"


def in_state(db, forum_id, state):
    key = f"topics:{forum_id}"
    figure = cache.get(key)  # expect: PGL501
    if figure is None:
        figure = db.execute(IN_STATE, [forum_id, state]).fetchone()[0]
        cache.set(key, figure, 600)
    return figure


def in_state_by_own_key(db, forum_id, state):
    key = f"topics-in:{forum_id}:{state}"
    figure = cache.get(key)
    if figure is None:
        figure = db.execute(IN_STATE, [forum_id, state]).fetchone()[0]
        cache.set(key, figure, 600)
    return figure


def notices(db):
    figure = cache.get("notices")  # expect: PGL502
    if figure is None:
        figure = db.execute("SELECT count(*) FROM notice").fetchone()[0]
        cache.set("notices", figure)
    return figure


def refresh(db):
    cache.set("open", db.execute("SELECT count(*) FROM topic WHERE state = 'open'").fetchone()[0], 600)


def open_topics(db):
    figure = cache.get("open")
    return db.execute("SELECT count(*) FROM topic").fetchone()[0] if figure is None else figure  # expect: PGL503
