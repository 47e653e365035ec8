def overview(db):
    for forum_id, name in db.execute("SELECT id, name FROM forum").fetchall():
        topics = db.execute("SELECT count(*) FROM topic WHERE forum_id = %s", [forum_id])  # expect: PGL101
        yield name, topics.fetchone()[0]


def overview_in_one_query(db):
    return db.execute(
        "SELECT name, (SELECT count(*) FROM topic WHERE forum_id = forum.id) FROM forum"
    ).fetchall()


def total(db):
    sql = "SELECT count(*) FROM (SELECT id FROM topic ORDER BY created) t"
    return db.execute(sql).fetchone()[0]  # expect: PGL102


def total_unordered(db):
    return db.execute("SELECT count(*) FROM topic").fetchone()[0]


def open_total(db):
    return len(db.execute("SELECT * FROM topic WHERE state = 'open'").fetchall())  # expect: PGL105


def open_total_counted(db):
    return db.execute("SELECT count(*) FROM topic WHERE state = 'open'").fetchone()[0]


def has_spam(db):
    return db.execute("SELECT count(*) FROM topic WHERE state = 'spam'").fetchone()[0] > 0  # expect: PGL106


def has_spam_asked(db):
    return db.execute("SELECT EXISTS (SELECT 1 FROM topic WHERE state = 'spam')").fetchone()[0]


def total_label(db):
    total = db.execute("SELECT count(*) FROM (SELECT 1 FROM topic LIMIT 1000) t").fetchone()[0]  # expect: PGL107
    return "1000+" if total > 1000 else str(total)


def total_label_with_sentinel(db):
    total = db.execute("SELECT count(*) FROM (SELECT 1 FROM topic LIMIT 1001) t").fetchone()[0]
    return "1000+" if total > 1000 else str(total)


JOINED = "forum f JOIN topic t ON t.forum_id = f.id JOIN notice n ON n.forum_id = f.id"


def activity(db):
    sql = f"SELECT f.id, count(DISTINCT t.id), count(n.id) FROM {JOINED} GROUP BY f.id"
    return db.execute(sql).fetchall()  # expect: PGL108


def activity_distinct(db):
    sql = f"SELECT f.id, count(DISTINCT t.id), count(DISTINCT n.id) FROM {JOINED} GROUP BY f.id"
    return db.execute(sql).fetchall()


def announcements(db):
    for (forum_id,) in db.execute("SELECT id FROM forum").fetchall():
        yield db.execute("SELECT * FROM notice WHERE forum_id = %s", [forum_id]).fetchall()  # expect: PGL109


def announcements_at_once(db):
    return db.execute("SELECT * FROM notice ORDER BY forum_id").fetchall()
