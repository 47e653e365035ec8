"""Reads table sizes from a database: a server's own statistics, or a SQLite file's rows."""

from __future__ import annotations

import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from threading import Thread
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from pagelint.project.sizes import PerParent, TableSize
from pagelint.run.settings import UsageError

# Each row of a result is one string, so that it reads the same in any client's output format:
# pagelint;TABLE;ROWS;fresh|stale;COLUMN;TYPICAL;LARGEST;end, with "-" for what is not known.
_POSTGRES = r"""
WITH files AS (
  SELECT c.oid, c.reltuples::float8, c.relpages, s.n_live_tup, s.n_dead_tup,
    pg_relation_size(c.oid) / current_setting('block_size')::int AS pages
  FROM pg_class c JOIN pg_stat_user_tables s ON s.relid = c.oid
  WHERE c.relkind IN ('r', 'm') AND c.relpersistence <> 't'
), parts AS (
  SELECT coalesce(pg_partition_root(oid), oid) AS root,
    CASE WHEN reltuples <= 0 THEN CASE WHEN pages <= 4 THEN n_live_tup END
      WHEN pages <= 4 + relpages * 1.5 THEN reltuples
      ELSE greatest(reltuples * pages / nullif(relpages, 0), n_live_tup) END AS n,
    pages > 4 + relpages * 1.5 OR n_dead_tup > 1000 + reltuples / 2 AS stale
  FROM files
), tables AS (
  SELECT root, nspname, relname, bool_or(stale) AS stale,
    CASE WHEN count(n) = count(*) THEN sum(n) END AS n
  FROM parts JOIN pg_class c ON c.oid = root JOIN pg_namespace ns ON ns.oid = c.relnamespace
  GROUP BY root, nspname, relname
), keys AS (
  SELECT root, a.attname, t.n * (1 - s.null_frac) AS filled,
    CASE WHEN s.n_distinct < 0 THEN -s.n_distinct * t.n ELSE s.n_distinct END AS parents,
    t.n * s.most_common_freqs[1] AS top
  FROM tables t
  JOIN pg_attribute a ON a.attrelid = root
  JOIN pg_stats s ON (s.schemaname, s.tablename, s.attname) = (nspname, relname, a.attname)
  WHERE s.n_distinct <> 0 AND (right(a.attname, 3) = '_id' OR EXISTS (
    SELECT FROM pg_constraint WHERE conrelid = root AND contype = 'f' AND conkey = ARRAY[a.attnum]))
)
SELECT concat_ws(';', 'pagelint',
  translate(CASE WHEN nspname = 'public' THEN relname::text
    ELSE nspname || '.' || relname END, ';', '_'),
  coalesce(n::bigint::text, '-'),
  CASE WHEN stale THEN 'stale' ELSE 'fresh' END,
  coalesce(translate(attname, ';', '_'), '-'),
  coalesce((filled / nullif(parents, 0))::bigint::text, '-'),
  coalesce(greatest(top, filled / nullif(parents, 0))::bigint::text, '-'),
  'end') AS size
FROM tables LEFT JOIN keys USING (root)
ORDER BY 1
"""
# MariaDB reports twice as many distinct values for an InnoDB index as it has measured.
_MYSQL = r"""
SELECT CONCAT_WS(';', 'pagelint', REPLACE(t.table_name, ';', '_'),
  COALESCE(t.table_rows, '-'),
  IF(t.table_rows > 1000 + 2 * p.parents, 'stale', 'fresh'),
  COALESCE(REPLACE(k.name, ';', '_'), '-'),
  COALESCE(ROUND(t.table_rows / NULLIF(k.parents, 0)
    * IF(t.engine = 'InnoDB' AND VERSION() LIKE '%MariaDB%' AND k.parents < t.table_rows, 2, 1)
  ), '-'),
  '-', 'end') AS size
FROM information_schema.tables t
LEFT JOIN (
  SELECT table_name AS owner, MAX(cardinality) AS parents
  FROM information_schema.statistics
  WHERE table_schema = DATABASE() AND index_name = 'PRIMARY' GROUP BY table_name
) p ON p.owner = t.table_name
LEFT JOIN (
  SELECT table_name AS owner, column_name AS name, MAX(cardinality) AS parents
  FROM information_schema.statistics
  WHERE table_schema = DATABASE() AND seq_in_index = 1 AND (
    RIGHT(column_name, 3) = '_id' OR (table_name, column_name) IN (
      SELECT table_name, column_name FROM information_schema.key_column_usage
      WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL))
  GROUP BY table_name, column_name
) k ON k.owner = t.table_name
WHERE t.table_schema = DATABASE() AND t.table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
ORDER BY 1
"""
QUERIES = {"postgres": _POSTGRES.strip(), "mysql": _MYSQL.strip()}
_NUMBER = r"([0-9]{1,15}|-)"
_ROW = re.compile(
    rf"pagelint;([^;\n]+);{_NUMBER};(fresh|stale);([^;\n]+);{_NUMBER};{_NUMBER};end\b"
)
_DIALECTS = {
    **dict.fromkeys(("postgres", "postgresql", "postgis", "pgsql", "psql"), "postgres"),
    **dict.fromkeys(("asyncpg", "psycopg"), "postgres"),
    **dict.fromkeys(("mysql", "mysql2", "mysqlgis", "mariadb"), "mysql"),
    **dict.fromkeys(("sqlite", "sqlite3", "spatialite"), "sqlite"),
}
_MYSQL_OPTIONS = ("charset", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "user", "password")


@dataclass
class Statistics:
    tables: dict[str, TableSize] = field(default_factory=dict)
    # The names of tables that have no statistics, or have changed much since they got them.
    missing: set[str] = field(default_factory=set)
    stale: set[str] = field(default_factory=set)


def dialect_of(url: str) -> str:
    """Of a URL, with or without a driver after "+", or of a database's name alone."""
    scheme = url.strip().partition(":")[0].partition("+")[0].lower()
    if scheme not in _DIALECTS:
        # What was given is not repeated: it may hold a password anywhere.
        raise UsageError("the database must be postgresql://..., mysql://... or sqlite:///FILE")
    return _DIALECTS[scheme]


def from_result(text: str) -> Statistics:
    """From the output of one of `QUERIES`."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.count("pagelint;") != len(_ROW.findall(line)):
            raise UsageError(f"line {number} of the result is cut short or wrapped")
    found = Statistics()
    for name, rows, state, column, *figures in _ROW.findall(text):
        if rows == "-":
            found.missing.add(name)
            continue
        if state == "stale":
            found.stale.add(name)
        table = found.tables.setdefault(name, TableSize(name, int(rows)))
        typical, largest = (None if figure == "-" else int(figure) for figure in figures)
        if typical is not None and table.per_parent(column) is None:
            keys = (*table.keys, PerParent(column, typical, largest))
            found.tables[name] = replace(table, keys=keys)
    return found


def from_database(url: str, seconds: float) -> Statistics:
    url, dialect = url.strip(), dialect_of(url)
    if "://" not in url:
        raise UsageError("give the whole URL, as in postgresql://USER@HOST/NAME or sqlite:///FILE")
    if dialect == "sqlite":
        return _from_sqlite(url, seconds)
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if not parts or "@" in parts.path + parts.fragment or ("@" in parts.query and not parts.path):
        raise UsageError("the URL cannot be read; percent-encode / ? # @ [ ] in its password")
    ask = _ask_postgres if dialect == "postgres" else _ask_mysql
    try:
        return from_result("\n".join(_within(seconds, lambda: ask(parts, seconds))))
    except ImportError:
        raise UsageError(
            f"reading this database needs a driver: pip install 'pagelint[{dialect}]'. "
            f"Without one, `pagelint sizes --print-sql {dialect}` gives the SQL to run by hand"
        ) from None
    except UsageError:
        raise
    except Exception as error:  # each driver has its own, and may quote the URL in it
        cause = " ".join(_without_passwords(str(error), parts).split())
        raise UsageError(f"the database cannot be read: {cause}") from None


def _without_passwords(text: str, parts: SplitResult) -> str:
    given = [parts.password or "", *re.findall(r"password=([^&]*)", parts.query)]
    for secret in sorted({*given, *map(unquote, given)} - {""}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _too_slow(seconds: float) -> UsageError:
    return UsageError(f"the database gave no answer in {seconds:g} s; --timeout allows longer")


def _within(seconds: float, work: Callable[[], list[str]]) -> list[str]:
    """The server's own limit is no help against a server that has stopped answering."""
    outcome: list[list[str] | Exception] = []

    def run() -> None:
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if not outcome:
        raise _too_slow(seconds)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _ask_postgres(parts: SplitResult, seconds: float) -> list[str]:
    import psycopg

    url = f"postgresql://{parts.netloc}{parts.path}?{parts.query}".removesuffix("?")
    with closing(psycopg.connect(url, connect_timeout=ceil(seconds) + 1)) as connection:
        connection.read_only = True
        limit = str(ceil(seconds * 1000) + 500)
        connection.execute("SELECT set_config('statement_timeout', %s, true)", [limit])
        return [row[0] for row in connection.execute(QUERIES["postgres"])]


def _ask_mysql(parts: SplitResult, seconds: float) -> list[str]:
    import pymysql

    options = {name.replace("-", "_"): value for name, value in parse_qsl(parts.query)}
    if options.keys() - set(_MYSQL_OPTIONS):
        raise UsageError(f"a MySQL URL may only have the options {', '.join(_MYSQL_OPTIONS)}")
    if not parts.path.strip("/"):
        raise UsageError("the URL names no database, as in mysql://USER@HOST/NAME")
    login = {"user": unquote(parts.username or ""), "password": unquote(parts.password or "")}
    connection = pymysql.connect(  # type: ignore[call-overload]
        host=parts.hostname,
        port=_port(parts) or 3306,
        database=unquote(parts.path.strip("/")),
        connect_timeout=ceil(seconds) + 1,
        read_timeout=ceil(seconds) + 1,
        ssl_verify_cert="ssl_ca" in options or None,
        **(login | options),
    )
    with closing(connection), connection.cursor() as cursor:
        if "MariaDB" in connection.get_server_info():
            cursor.execute("SET max_statement_time = %s", [seconds + 0.5])
        else:
            cursor.execute("SET max_execution_time = %s", [ceil(seconds * 1000) + 500])
        cursor.execute("START TRANSACTION READ ONLY")
        cursor.execute(QUERIES["mysql"])
        return [row[0] for row in cursor.fetchall()]


def _port(parts: SplitResult) -> int | None:
    try:
        return parts.port
    except ValueError:
        raise UsageError("the URL's port is not a number") from None


def _from_sqlite(url: str, seconds: float) -> Statistics:
    """SQLite seldom has statistics and serves nobody else, so its rows are counted."""
    file = Path(unquote(url.partition("://")[2].partition("?")[0].removeprefix("/")))
    if not file.is_file():
        hint = "sqlite:///NAME is relative, and sqlite:////PATH absolute"
        raise UsageError(f"there is no SQLite file {str(file).rpartition('@')[2]}; {hint}")
    end = time.monotonic() + seconds
    try:
        uri = f"{file.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=seconds, uri=True)) as connection:
            connection.set_progress_handler(lambda: time.monotonic() > end, 10_000)
            return Statistics({table.name: table for table in _counted(connection)})
    except sqlite3.Error as error:
        if time.monotonic() > end:
            raise _too_slow(seconds) from None
        raise UsageError(f"{file} cannot be read: {error}") from None


def _counted(connection: sqlite3.Connection) -> Iterator[TableSize]:
    def quoted(name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    # A virtual table has no root page.
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    columns = (
        "SELECT name FROM pragma_table_info(?1) WHERE name GLOB '*_id' UNION "
        'SELECT min("from") FROM pragma_foreign_key_list(?1) GROUP BY id HAVING count(*) = 1'
    )
    for (name,) in connection.execute(f"{listing} AND name NOT GLOB 'sqlite_*'").fetchall():
        keys = []
        for (column,) in connection.execute(columns, [name]).fetchall():
            typical, largest = connection.execute(
                f"SELECT avg(n), max(n) FROM (SELECT count(*) AS n FROM {quoted(name)} "
                f"WHERE {quoted(column)} IS NOT NULL GROUP BY {quoted(column)})"
            ).fetchone()
            keys += [PerParent(column, round(typical), largest)] if largest else []
        (rows,) = connection.execute(f"SELECT count(*) FROM {quoted(name)}").fetchone()
        yield TableSize(name, rows, tuple(keys))
