"""This process's own database: a SQLite file, or a database on the PostgreSQL server."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

_SERVER = os.environ.get("PAGELINT_TEST_POSTGRES", "")
ON_POSTGRES = bool(_SERVER)
# The data is thrown away, so SQLite need not wait for the disk.
PRAGMAS = {"synchronous": "OFF", "journal_mode": "MEMORY", "foreign_keys": "ON"}


def _administer(server, statement):
    import psycopg

    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(statement)


@cache
def name():
    """The database's name, or the file's path."""
    if not ON_POSTGRES:
        folder = tempfile.mkdtemp(prefix="pagelint-")
        atexit.register(shutil.rmtree, folder)
        return str(Path(folder, "live.db"))
    own = f"pagelint_{os.urandom(6).hex()}"
    _administer(_SERVER, f"CREATE DATABASE {own}")
    atexit.register(_administer, _SERVER, f"DROP DATABASE {own} WITH (FORCE)")
    return own


def url(postgres="postgresql", sqlite="sqlite"):
    """The arguments are the URL's scheme on each database."""
    if not ON_POSTGRES:
        return f"{sqlite}:///{name()}"
    return urlsplit(_SERVER)._replace(scheme=postgres, path=f"/{name()}").geturl()


def login():
    parts = urlsplit(_SERVER)
    return {
        "host": parts.hostname,
        "port": parts.port or 5432,
        "user": parts.username,
        "password": parts.password or "",
    }


def empty():
    if ON_POSTGRES:
        _administer(url(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    else:
        Path(name()).unlink(missing_ok=True)
