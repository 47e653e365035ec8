from flask import Blueprint, g, request

app = Blueprint("lists", __name__)


@app.get("/grouped")
def grouped():
    start = int(request.args["start"])
    page = "SELECT t.*, count(v.id) FROM topic t LEFT JOIN vote v ON v.topic_id = t.id"
    page += " GROUP BY t.id ORDER BY t.id LIMIT 20 OFFSET %s"
    return g.db.execute(page, [start]).fetchall()  # expect: PGL201, PGL112


@app.get("/miscounted")
def miscounted():
    start = int(request.args["start"])
    page = "SELECT * FROM topic WHERE state = 'open' ORDER BY id LIMIT 20 OFFSET %s"
    rows = g.db.execute(page, [start]).fetchall()  # expect: PGL201
    total = g.db.execute("SELECT count(*) FROM topic").fetchone()[0]  # expect: PGL113, PGL104
    return {"rows": rows, "total": total}


@app.get("/joined")
def joined():
    start = int(request.args["start"])
    page = "SELECT t.* FROM topic t JOIN reply r ON r.topic_id = t.id"
    page += " ORDER BY t.id LIMIT 20 OFFSET %s"
    return g.db.execute(page, [start]).fetchall()  # expect: PGL201, PGL207


@app.get("/everything")
def everything():
    return {"rows": g.db.execute("SELECT * FROM topic").fetchall()}  # expect: PGL208
