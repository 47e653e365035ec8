"""The pagination rules on raw SQL."""

import pytest
from marks import assert_marks

HEAD = """
from flask import Flask, request

app = Flask(__name__)
SCHEMA = '''
CREATE TABLE post (id INTEGER PRIMARY KEY, slug TEXT NOT NULL UNIQUE, made INTEGER NOT NULL)
'''
"""


def test_offsets():
    code = """
@app.get("/a")
def chosen():
    start = int(request.args["start"])
    return db.execute("SELECT * FROM post ORDER BY id LIMIT 20 OFFSET ?", [start])  # expect: PGL201

@app.get("/b")
def constant():
    slug = request.args["slug"]
    return db.execute("SELECT * FROM post WHERE slug > ? ORDER BY id LIMIT ?, ?", [slug, 3, 9])

@app.get("/c")
def deferred_join():
    start = int(request.args["start"])
    inner = f"SELECT id FROM post ORDER BY id LIMIT 20 OFFSET {start}"
    return db.execute(f"SELECT * FROM post WHERE id IN ({inner})")  # expect: PGL201

def walk(conn):
    start = 0
    while conn.execute("SELECT * FROM post LIMIT 9 OFFSET %d" % start):  # expect: PGL202
        start += 9

def seek(conn):
    last = 0
    while rows := conn.execute("SELECT id FROM post WHERE id > ? ORDER BY id LIMIT 9", [last]):
        last = rows.fetchall()[-1][0]
"""
    assert_marks(HEAD + code, "PGL201,PGL202")


def test_orders_and_sizes():
    code = """
def tied(conn, start):
    conn.execute("SELECT * FROM post ORDER BY made LIMIT 9 OFFSET ?", [start])  # expect: PGL203

def unordered(conn, start):
    return conn.execute("SELECT * FROM post LIMIT 9 OFFSET ?", [start])  # expect: PGL203

def unique(conn, start):
    return conn.execute("SELECT * FROM post p ORDER BY made, p.slug LIMIT 9 OFFSET ?", [start])

def out_of_sight(conn, key, start):
    return conn.execute(f"SELECT * FROM post ORDER BY {key} LIMIT 9 OFFSET ?", [start])

def unknown_table(conn, start):
    return conn.execute("SELECT * FROM other ORDER BY code LIMIT 9 OFFSET ?", [start])

def in_python(conn, start):
    return conn.execute("SELECT * FROM post").fetchall()[start : start + 9]  # expect: PGL204

@app.get("/a")
def uncapped():
    size = int(request.args["limit"])  # may: PGL205
    return db.execute("SELECT * FROM post ORDER BY id LIMIT ?", [size])  # may: PGL205

@app.get("/b")
def capped():
    size = int(request.args["limit"])
    db.execute("SELECT * FROM post ORDER BY id LIMIT LEAST(?, 100)", [size])
    return db.execute("SELECT * FROM post ORDER BY id LIMIT ?", [min(size, 100)])
"""
    findings = assert_marks(HEAD + code, "PGL203,PGL204,PGL205")
    assert [finding.code for finding in findings].count("PGL205") == 1


def test_seeks():
    code = """
PAGE = "SELECT * FROM post WHERE {} ORDER BY made, id LIMIT 9"

def scans(conn, at):
    return conn.execute(PAGE.format("made > :m OR (made = :m AND id > :i)"), at)  # expect: PGL206

def row_value(conn, at):
    return conn.execute(PAGE.format("(made, id) > (:m, :i)"), at)

def leading_bound(conn, at):
    return conn.execute(PAGE.format("made >= :m AND (made > :m OR id > :i)"), at)
"""
    assert_marks(HEAD + code, "PGL206")


def test_totals():
    code = """
@app.get("/a")
def total():
    return db.execute("SELECT COUNT(*) FROM post").fetchone()[0]  # expect: PGL104

@app.get("/b")
def capped():
    return db.execute("SELECT COUNT(*) FROM (SELECT 1 FROM post LIMIT 1001) s").fetchone()[0]

def page_total(conn, start):
    page = "SELECT * FROM post LIMIT 20 OFFSET ?"
    total = conn.execute(f"SELECT COUNT(*) FROM ({page}) s", [start]).scalar()  # expect: PGL103
    return total

def in_two_steps(cur, start):
    cur.execute("SELECT COUNT(*) FROM post LIMIT 20 OFFSET ?", [start])  # expect: PGL103
    total = cur.fetchone()[0]
    return total
"""
    assert_marks(HEAD + code, "PGL103,PGL104")


@pytest.mark.parametrize(
    ("steps", "values"),
    [
        ("values = (size, offset)", "values"),
        ("values = [*more, size, offset]", "tuple(values)"),
        ("pass", "more + [size, offset]"),
        ("values = [x for x in more]; values.extend([size, offset])", "values"),
        ("values = list(more); values.append(size); values.append(offset)", "values"),
        ("more += [size, offset]", "more"),
    ],
)
def test_an_offset_is_found_among_the_parameters(steps, values):
    code = f"""
SQL = "SELECT * FROM post WHERE made IN (?, ?) ORDER BY id LIMIT ? OFFSET ?"
def page(conn, more, size, offset):
    {steps}
    return conn.execute(SQL, {values})  # expect: PGL201
"""
    assert_marks(HEAD + code, "PGL201")
    constant = code.replace("size, offset):", "size):\n    offset = 5").replace("expect", "")
    assert_marks(HEAD + constant, "PGL201")


@pytest.mark.parametrize(
    "steps",
    [
        "values = {**more, 'n': offset}",
        "values = more; values['n'] = offset",
        "values = dict(n=offset)",
    ],
)
def test_an_offset_is_found_among_named_parameters(steps):
    code = f"""
SQL = "SELECT * FROM post ORDER BY id LIMIT 9 OFFSET :n"
def page(conn, more, offset):
    {steps}
    return conn.execute(SQL, values)  # expect: PGL201
"""
    assert_marks(HEAD + code, "PGL201")


def test_placeholders_that_the_code_numbers():
    code = """
async def page(conn, made, size, offset):
    sql, args = "SELECT * FROM post", []
    if made:
        args.append(made)
        sql += f" WHERE made = ${len(args)}"
    args += [size, offset]
    sql += f" ORDER BY id LIMIT ${len(args) - 1} OFFSET ${len(args)}"
    return await conn.fetch(sql, *args)  # expect: PGL201
"""
    assert_marks(HEAD + code, "PGL201")


def test_a_finding_stands_where_the_statement_is_written():
    code = """
def send(sql, values):
    return db.execute(sql, values).fetchall()

def rows(sql, *values):
    return send(sql, values)

@app.get("/")
def page():
    offset = int(request.args["offset"])
    return rows("SELECT * FROM post ORDER BY id LIMIT 9 OFFSET ?", offset)  # expect: PGL201

def total():
    return rows("SELECT COUNT(*) FROM post ORDER BY id")  # expect: PGL102
"""
    assert_marks(HEAD + code, "PGL102,PGL201")


def test_conditions_that_a_loop_adds():
    code = """
def page(conn, wanted, offset):
    sql, values = "SELECT * FROM post WHERE 1=1", []
    for made in wanted:
        sql += " AND made != ?"
        values.append(made)
    values.append(offset)
    return conn.execute(sql + " ORDER BY id LIMIT 9 OFFSET ?", values)  # expect: PGL201
"""
    assert_marks(HEAD + code, "PGL201")
