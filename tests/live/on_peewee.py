"""Peewee. Every model is bound to the database, and so is the project's `DatabaseProxy()`.

Functions are offered `database`.
"""

import peewee
from playhouse import signals

from live import database


def _connect(live):
    base = peewee.PostgresqlDatabase if database.ON_POSTGRES else peewee.SqliteDatabase

    class Recording(base):
        def execute_sql(self, sql, *args, **keywords):
            live.sent.append(sql)
            return super().execute_sql(sql, *args, **keywords)

    if database.ON_POSTGRES:
        return Recording(database.name(), prefer_psycopg3=True, **database.login())
    return Recording(database.name(), pragmas=database.PRAGMAS)


def start(live, cleanup):
    for signal in vars(signals).values():
        if isinstance(signal, signals.Signal):
            cleanup.callback(signal._flush)
    db = _connect(live)
    cleanup.callback(db.close)
    values = live.load()
    for proxy in values:
        if isinstance(proxy, peewee.DatabaseProxy):
            proxy.initialize(db)
    models = [v for v in values if isinstance(v, peewee.ModelBase) and live.owns(v)]
    models += [field.through_model for model in models for field in model._meta.manytomany.values()]
    db.bind(models)
    db.create_tables(set(models))
    return lambda invoke, is_async: invoke(database=db)
