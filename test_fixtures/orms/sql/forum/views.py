from flask import Blueprint, g, request

app = Blueprint("topics", __name__)


@app.get("/by-page")
def by_page():
    start = int(request.args["start"])
    page = "SELECT title FROM topic ORDER BY id LIMIT 20 OFFSET %s"
    titles = g.db.execute(page, [start]).fetchall()  # expect: PGL201
    total = g.db.execute(f"SELECT count(*) FROM ({page}) t", [start])  # expect: PGL103, PGL102, PGL201
    return {"total": total.fetchone()[0], "titles": titles}


@app.get("/")
def front_page():
    return {"total": g.db.execute("SELECT count(*) FROM topic").fetchone()[0]}  # expect: PGL104


@app.get("/capped")
def front_page_capped():
    total = g.db.execute("SELECT count(*) FROM (SELECT 1 FROM topic LIMIT 10001) t")
    return {"total": total.fetchone()[0]}


def export(db, total):
    for start in range(0, total, 500):
        yield db.execute("SELECT * FROM topic ORDER BY id LIMIT 500 OFFSET %s", [start]).fetchall()  # expect: PGL202


def export_by_key(db):
    last, sql = 0, "SELECT id, title FROM topic WHERE id > %s ORDER BY id LIMIT 500"
    while batch := db.execute(sql, [last]).fetchall():
        yield batch
        last = batch[-1][0]


@app.get("/by-age")
def by_age():
    sql = "SELECT title FROM topic ORDER BY created LIMIT 20 OFFSET %s"
    return g.db.execute(sql, [int(request.args["start"])]).fetchall()  # expect: PGL201, PGL203


@app.get("/in-memory")
def in_memory():
    start = int(request.args["start"])
    return g.db.execute("SELECT title FROM topic ORDER BY id").fetchall()[start : start + 20]  # expect: PGL204


@app.get("/latest")
def latest():
    size = int(request.args["size"])  # expect: PGL205
    return g.db.execute("SELECT title FROM topic ORDER BY id DESC LIMIT %s", [size]).fetchall()


@app.get("/latest-capped")
def latest_capped():
    size = min(int(request.args["size"]), 100)
    return g.db.execute("SELECT title FROM topic ORDER BY id DESC LIMIT %s", [size]).fetchall()


def after(db, created, last):
    later = "created > %s OR (created = %s AND id > %s)"
    sql = f"SELECT title FROM topic WHERE {later} ORDER BY created, id LIMIT 20"
    return db.execute(sql, [created, created, last]).fetchall()  # expect: PGL206


def after_by_index(db, created, last):
    sql = "SELECT title FROM topic WHERE (created, id) > (%s, %s) ORDER BY created, id LIMIT 20"
    return db.execute(sql, [created, last]).fetchall()


@app.get("/alphabetical")
def alphabetical():
    sql = "SELECT title FROM topic ORDER BY title, id LIMIT 20 OFFSET %s"
    return g.db.execute(sql, [int(request.args["start"])]).fetchall()  # expect: PGL201, PGL401


def by_slug(db, slug):
    return db.execute("SELECT title FROM topic WHERE slug = %s", [slug]).fetchall()  # expect: PGL402


def by_slug_in_state(db, state, slug):
    return db.execute("SELECT title FROM topic WHERE state = %s AND slug = %s", [state, slug]).fetchall()


def most_voted(db):
    return db.execute("SELECT title FROM topic ORDER BY vote_count DESC LIMIT 10").fetchall()


def most_discussed(db):
    return db.execute("SELECT title FROM topic ORDER BY reply_count DESC LIMIT 10").fetchall()
