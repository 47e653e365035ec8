def create(cursor):
    cursor.execute("CREATE TABLE forum (id serial PRIMARY KEY, name text NOT NULL UNIQUE)")
    cursor.execute(
        """CREATE TABLE topic (  -- expect: PGL303, PGL403
            id serial PRIMARY KEY,
            forum_id int NOT NULL REFERENCES forum,
            title text NOT NULL,
            slug text NOT NULL,
            state text NOT NULL,
            created timestamptz NOT NULL,
            reply_count int NOT NULL DEFAULT 0,
            vote_count int NOT NULL DEFAULT 0,
            view_count int,
            edit_count int NOT NULL DEFAULT 0
        )"""
    )
    cursor.execute("CREATE INDEX by_age ON topic (created, id)")
    cursor.execute("CREATE INDEX by_state ON topic (state) INCLUDE (slug)")
    cursor.execute("CREATE INDEX by_replies ON topic (reply_count, id)")
    cursor.execute("CREATE TABLE reply (id serial PRIMARY KEY, topic_id int REFERENCES topic, text text)")
    cursor.execute("CREATE TABLE vote (id serial PRIMARY KEY, topic_id int REFERENCES topic)")
    cursor.execute("CREATE TABLE notice (id serial PRIMARY KEY, forum_id int REFERENCES forum)")
    cursor.execute("CREATE TABLE ranking (id serial PRIMARY KEY, board text, heat real)")
    cursor.execute("CREATE INDEX by_board ON ranking (board) INCLUDE (heat)")  # expect: PGL404
