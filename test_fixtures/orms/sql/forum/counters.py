def add_reply(db, topic_id, text):
    db.execute("INSERT INTO reply (topic_id, text) VALUES (%s, %s)", [topic_id, text])
    db.execute("UPDATE topic SET reply_count = reply_count + 1 WHERE id = %s", [topic_id])


def remove_reply(db, topic_id, reply_id):
    db.execute("DELETE FROM reply WHERE id = %s", [reply_id])
    db.execute("UPDATE topic SET reply_count = reply_count - 1 WHERE id = %s", [topic_id])


def import_replies(db, rows):
    db.executemany("INSERT INTO reply (topic_id, text) VALUES (%s, %s)", rows)  # expect: PGL301


def import_replies_and_recount(db, topic_id, rows):
    db.executemany("INSERT INTO reply (topic_id, text) VALUES (%s, %s)", rows)
    replies = "SELECT count(*) FROM reply WHERE topic_id = topic.id"
    db.execute(f"UPDATE topic SET reply_count = ({replies}) WHERE id = %s", [topic_id])


def add_votes(db, topic_id, rows):
    db.executemany("INSERT INTO vote (id, topic_id) VALUES (%s, %s) ON CONFLICT DO NOTHING", rows)
    bump = "UPDATE topic SET vote_count = vote_count + %s WHERE id = %s"
    db.execute(bump, [len(rows), topic_id])  # expect: PGL308


def retract(db, vote_id):
    db.execute("DELETE FROM vote WHERE id = %s", [vote_id])  # expect: PGL301


def count_notices(db):
    db.execute("ALTER TABLE forum ADD COLUMN notice_count int NOT NULL DEFAULT 0")
    db.execute(
        """CREATE TRIGGER noticed AFTER INSERT ON notice FOR EACH ROW BEGIN  -- expect: PGL304
            UPDATE forum SET notice_count = notice_count + 1 WHERE id = NEW.forum_id;
        END"""
    )


def edited(db, topic_id):
    edits = db.execute("SELECT edit_count FROM topic WHERE id = %s", [topic_id]).fetchone()[0]
    db.execute("UPDATE topic SET edit_count = %s WHERE id = %s", [edits + 1, topic_id])  # expect: PGL302


def viewed(db, topic_id):
    db.execute("UPDATE topic SET view_count = view_count + 1 WHERE id = %s", [topic_id])


def replies(db, topic_id):
    return db.execute("SELECT count(*) FROM reply WHERE topic_id = %s", [topic_id]).fetchone()[0]  # expect: PGL305


def replies_stored(db, topic_id):
    return db.execute("SELECT reply_count FROM topic WHERE id = %s", [topic_id]).fetchone()[0]


def cool_down(db):
    db.execute("UPDATE ranking SET heat = heat * 0.9")
