"""Plain DB-API. The project's .sql files are run first, to create its tables.

Functions are offered `connection` (also as `conn`) and `cursor`, which take `?`, `%s` and
`%(name)s` on either database. An `async def` gets a connection with asyncpg's `fetch`, `fetchrow`,
`fetchval` and `execute`, which takes `$1`.
"""

import asyncio
import re
import sqlite3

from live import database


def _native(sql):
    if database.ON_POSTGRES:
        return sql.replace("?", "%s")
    return re.sub(r"%\((\w+)\)s", r":\1", sql).replace("%s", "?")


class _Wrapper:
    def __init__(self, real, sent):
        self.real, self.sent = real, sent

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        return None


class Cursor(_Wrapper):
    def __iter__(self):
        return iter(self.real)

    def execute(self, sql, *parameters):
        self.sent.append(sql)
        self.real.execute(_native(sql) if parameters else sql, *parameters)
        return self

    def executemany(self, sql, rows):
        self.sent.append(sql)
        self.real.executemany(_native(sql), rows)
        return self


class Connection(_Wrapper):
    def cursor(self):
        return Cursor(self.real.cursor(), self.sent)

    def execute(self, sql, *parameters):
        return self.cursor().execute(sql, *parameters)

    def executemany(self, sql, rows):
        return self.cursor().executemany(sql, rows)


class AsyncConnection(_Wrapper):
    async def fetch(self, sql, *parameters):
        self.sent.append(sql)
        if database.ON_POSTGRES:
            return await self.real.fetch(sql, *parameters)
        cursor = self.real.cursor()
        cursor.row_factory = sqlite3.Row
        named = {f"p{number}": value for number, value in enumerate(parameters, 1)}
        return cursor.execute(re.sub(r"\$(\d)", r":p\1", sql), named).fetchall()

    execute = fetch

    async def fetchrow(self, sql, *parameters):
        return next(iter(await self.fetch(sql, *parameters)), None)

    async def fetchval(self, sql, *parameters):
        row = await self.fetchrow(sql, *parameters)
        return row and row[0]


def start(live, cleanup):
    if database.ON_POSTGRES:
        import asyncpg
        import psycopg

        real = psycopg.connect(database.url(), autocommit=True)
        script = real.execute
    else:
        real = sqlite3.connect(database.name(), isolation_level=None)
        script = real.executescript
        script(";".join(f"PRAGMA {key}={value}" for key, value in database.PRAGMAS.items()))
    cleanup.callback(real.close)
    for path, text in live.files.items():
        if path.endswith(".sql"):
            script(text)

    async def awaited(invoke):
        own = await asyncpg.connect(database.url()) if database.ON_POSTGRES else real
        connection = AsyncConnection(own, live.sent)
        try:
            return await invoke(connection=connection, conn=connection)
        finally:
            if own is not real:
                await own.close()

    def call(invoke, is_async):
        if is_async:
            return asyncio.run(awaited(invoke))
        connection = Connection(real, live.sent)
        return invoke(connection=connection, conn=connection, cursor=connection.cursor())

    return call
