"""Seeded inputs for string assembly and SQL reading, each with a way to tell a wrong result."""

import glob
import re
import sqlite3
from contextlib import closing, redirect_stderr
from fnmatch import fnmatchcase
from io import StringIO

from marks import lint
from sql_probe import HOLE, machine_for, sent_texts

DDL = [
    "CREATE TABLE IF NOT EXISTS forum (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
    " n INTEGER NOT NULL DEFAULT 0)",
    'CREATE TABLE "topic" (id INTEGER, forum_id INT NOT NULL, key VARCHAR(20), open BOOLEAN'
    " DEFAULT TRUE CHECK (open IN (0, 1)), PRIMARY KEY (id), UNIQUE (forum_id, key),"
    " FOREIGN KEY (forum_id) REFERENCES forum (id) ON DELETE CASCADE)",
    "CREATE UNIQUE INDEX recent ON topic (forum_id, id DESC) WHERE open",
    "ALTER TABLE forum ADD COLUMN views INTEGER DEFAULT (0)",
    "CREATE TRIGGER up AFTER INSERT ON topic WHEN NEW.open BEGIN UPDATE forum SET n = CASE WHEN"
    " n < 0 THEN 0 ELSE n + 1 END WHERE id = NEW.forum_id; END",
]
SAMPLES = [
    *DDL,
    "CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN IF TG_OP = 'INSERT' THEN UPDATE forum SET"
    " n = n + 1 WHERE id = NEW.forum_id; ELSIF OLD.open THEN PERFORM g(); ELSE DELETE FROM topic;"
    " END IF; RETURN NULL; END $$ LANGUAGE plpgsql; CREATE TRIGGER t AFTER INSERT OR DELETE ON"
    " topic FOR EACH ROW EXECUTE FUNCTION f()",
    "SELECT COUNT(*), SUM(id) FROM topic WHERE forum_id = ? AND NOT open ORDER BY id",
    "SELECT COUNT(*) FROM topic t WHERE t.forum_id = %s AND key IS NOT NULL",
    "SELECT count(*) FROM (SELECT DISTINCT key FROM topic ORDER BY 1 DESC LIMIT 5) AS t",
    "WITH c AS (SELECT * FROM topic ORDER BY key) SELECT COUNT(*) FROM c WHERE id = ANY($1)",
    "SELECT f.name, COUNT(t.id) FILTER (WHERE t.open) FROM forum f LEFT JOIN topic t ON"
    " t.forum_id = f.id JOIN topic u USING (id) GROUP BY 1 HAVING COUNT(*) > 1 LIMIT :a, :b",
    "SELECT id FROM topic WHERE (key, id) > (%(a)s, 2) OR key LIKE '%~%' ~ ORDER BY key, id"
    " OFFSET ~ ROWS FETCH FIRST 5 ROWS ONLY FOR UPDATE",
    "(SELECT id FROM topic) UNION ALL SELECT 1 ORDER BY id LIMIT ? OFFSET ? -- done",
    "SELECT (SELECT COUNT(*) FROM topic), EXISTS (SELECT 1 FROM `forum` WHERE id = @a)",
    "INSERT INTO topic (forum_id, open) VALUES (?, 1), (2, 1) ON CONFLICT (id) DO UPDATE SET"
    " open = excluded.open RETURNING id",
    "REPLACE INTO forum (id, n) SELECT forum_id, COUNT(*) FROM topic GROUP BY forum_id",
    "UPDATE forum SET n = GREATEST(n - 1, 0), (views, name) = (views + ?, 'a') WHERE id = ~",
    "UPDATE forum SET n = s.c FROM (SELECT forum_id, COUNT(*) c FROM topic GROUP BY 1) s WHERE"
    " s.forum_id = forum.id",
    "UPDATE forum SET n = COALESCE((SELECT SUM(id) FROM topic WHERE forum_id = forum.id), 0) + 1",
    "DELETE t FROM topic t JOIN forum f ON f.id = t.forum_id WHERE f.n BETWEEN 1 AND -2",
    "BEGIN IMMEDIATE; TRUNCATE topic, forum; COPY topic FROM STDIN",
]
PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)
ODD = [*"()[]'\"`;~%?:$@#{}\\,.*\n\0é²", "--", "/*", "$$", "%s", "$0", "_pgl9_", "9" * 30, " END "]
RUNS = ["(", "NOT ", "- ", "a + ", "a AND ", "a OR (", "CASE WHEN ", "(SELECT ", "f(", " JOIN t"]
RUNS += ["ARRAY[", "CAST(", "; SELECT 1", " UNION SELECT 1", "'", "$a", "a.", "IF a THEN ", "?,"]
RUNS += ["STRUCT<", "DATE(", "INTERVAL ", "::int", "x[", " WITH a AS (", "/*", "CREATE TABLE t ("]
PROGRAM = """
SCHEMA = {schema!r}
def f(conn, request, x):
    for row in conn.execute("SELECT id FROM forum"):
        cur = conn.execute({sql}, (row[0], x))
        if {use}:
            pass
"""


def mutated(random):
    def pieces():
        return PIECE.findall(random.choice(SAMPLES))

    text = pieces()
    for _ in range(random.randint(0, 3)):
        at, other = random.randrange(len(text) + 1), pieces()
        start = random.randrange(len(other))
        new = random.choice([[], [random.choice(ODD)], other[start : start + random.randint(1, 9)]])
        text[at : at + random.choice([0, 0, 1, 2, 6])] = new
    return "".join(text)


def repeated(random):
    text, run = PIECE.findall(random.choice(SAMPLES)), random.choice(RUNS)
    times = random.choice([12, 28, 300, 900, 20_000])
    closing_part = ")" * run.count("(") + "]" * run.count("[")
    text.insert(random.randrange(len(text)), f" {run * times} 1 {closing_part * times} ")
    return "".join(text)


def sql_fault(sql, random):
    """Every rule must get through it, in silence."""
    source = " + x + ".join(map(repr, sql.split("~")))
    use = random.choice(["cur.fetchone()[0] > 0", "len(cur.fetchall()) > 5", "cur.fetchall()[x:9]"])
    code = PROGRAM.format(schema=";".join(DDL), sql=source, use=use)
    with redirect_stderr(StringIO()) as noise:
        findings = lint(code, dialect=random.choice(["postgres", "mysql", "sqlite"]))
    failed = [f.message for f in findings if f.code == "PGL001"]
    return next(iter(failed), noise.getvalue()) or ddl_fault(sql)


def ddl_fault(sql):
    """A table that SQLite accepts must have the columns that SQLite gives it."""
    if not sql.startswith("CREATE TABLE") or re.search(r"[\[;\0]|\bAS\b", sql):
        return ""
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute(sql)
        except sqlite3.Error:
            return ""
        ((table,),) = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        real = connection.execute('SELECT name, pk, "notnull" FROM pragma_table_info(?)', [table])
        expected = {name.lower(): (pk > 0, not pk and not strict) for name, pk, strict in real}
    if not all(re.fullmatch(r"[a-z_]\w*", name, re.ASCII) for name in (table.lower(), *expected)):
        return ""
    model = machine_for(f"SQL = {sql!r}").schema.by_table(table)
    found = model and {name: (f.primary, f.null) for name, f in model.fields.items()}
    return "" if found == expected or "'" in sql else f"columns {found}, not {expected}"


def expression(random, depth=3):
    """Python code for a string; `x` is a string that flow does not know."""
    if depth == 0 or random.random() < 0.15:
        return random.choice(["x", "'a'", "' B '", "'%'", "'{}'", "'%s'", "''", "'\\n  c'", "'-'"])
    a, b = (f"({expression(random, depth - 1)})" for _ in range(2))
    return random.choice(
        [
            f"{a} + {b}",
            f"'<%s|%s%%>' % ({a}, {b})",
            f"'%(k)s %(n)d' % {{'k': {a}, 'n': 7}}",
            f"{a} % {b}",
            f"'{{}}{{{{{{k}}'.format({a}, k={b})",
            f"'{{1!r}}{{0:>4}}'.format({a}, {b})",
            f"{a}.format({b})",
            f"{a}.join([{b}, 'z', {a}])",
            f"{a}.{random.choice(['strip', 'lstrip', 'upper', 'lower'])}()",
            f"({a} + ';').rstrip(';')",
            f"('-' + {a}).removeprefix('-')",
            f"{a}.replace('a', {b})",
            f"{a}.partition('-')[0]",
            f"textwrap.dedent({a})",
            f"{a} if flag else {b}",
        ]
    )


def string_fault(code):
    """What Python makes must fit one of the texts that flow makes."""
    head = "import textwrap\ndef f(x, flag):\n    "
    texts = sent_texts(f"{head}probe('[' + ({code}) + ']')")
    # `strip` and `dedent` can't know how much of the white space beside a hole they would take.
    patterns = ["*".join(map(glob.escape, "".join(text.split()).split(HOLE))) for text in texts]
    for flag in (True, False):
        names = {}
        exec(f"{head}return '[' + ({code}) + ']'", names)
        try:
            real = "".join(names["f"]("X", flag).split())
        except (TypeError, ValueError, IndexError, KeyError):
            continue
        if not any(fnmatchcase(real, one) for one in patterns):
            return f"{real!r} is none of {texts}"
    return ""


def faults(random, size):
    """(input, what is wrong with it) for `size` inputs of each kind, and one huge one."""
    inputs = [(string_fault, expression(random)) for _ in range(size)]
    statements = [*(mutated(random) for _ in range(size)), repeated(random)]
    inputs += [(lambda sql: sql_fault(sql, random), sql) for sql in statements]
    for check, text in inputs:
        try:
            yield text, check(text)
        except Exception as error:
            yield text, f"raised: {error!r}"
