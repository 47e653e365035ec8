"""SQLAlchemy, Flask-SQLAlchemy and SQLModel.

Functions are offered `session`, `engine` and `connection` (the async kinds for `async def`). The
project's `sessionmaker()` is bound. Its `db = SQLAlchemy()` is given the project's Flask app, or a
new one, and functions then run in a request to it.
"""

import asyncio
import sys
from unittest import mock

from sqlalchemy import Engine, MetaData, NullPool, create_engine, event
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, clear_mappers, scoped_session, sessionmaker

from live import database


def _tune(connection, record):
    cursor = connection.cursor()
    for key, value in database.PRAGMAS.items():
        cursor.execute(f"PRAGMA {key}={value}")
    cursor.close()


def _load(live, cleanup):
    """A listener on a library's class, such as `Session`, would outlive the project."""
    listen = event.listen

    def undoable(target, name, function, *args, **keywords):
        listen(target, name, function, *args, **keywords)
        if live.owns(function) and isinstance(target, type) and not live.owns(target):
            cleanup.callback(event.remove, target, name, function)

    patch = mock.patch.object
    with patch(event, "listen", undoable), patch(event.api, "listen", undoable):
        return live.load()


def _forget():
    clear_mappers()
    if "sqlmodel" in sys.modules:
        sys.modules["sqlmodel"].SQLModel.metadata.clear()


def _instances(values, kind):
    # isinstance() would look inside Flask's proxies, which raise outside a request.
    return [value for value in values if issubclass(type(value), kind)]


def _flask(live, values, url):
    if not any("flask_sqlalchemy" in text for text in live.files.values()):
        return None, None
    from flask import Flask
    from flask_sqlalchemy import SQLAlchemy

    (db,) = _instances(values, SQLAlchemy)
    templates = [*live.folder.rglob("templates"), None][0]
    app = [*_instances(values, Flask), Flask("live", template_folder=templates)][0]
    app.config["SQLALCHEMY_DATABASE_URI"] = url
    db.init_app(app)
    return app, db


def start(live, cleanup):
    cleanup.callback(_forget)
    values = _load(live, cleanup)
    url = database.url("postgresql+psycopg")
    app, db = _flask(live, values, url)
    if app:
        with app.app_context():
            engine = db.engine
    else:
        engine = create_engine(url)
    cleanup.callback(engine.dispose)

    def watch(engine):
        event.listen(engine, "before_cursor_execute", lambda *given: live.sent.append(given[2]))
        if not database.ON_POSTGRES:
            event.listen(engine, "connect", _tune)

    watch(engine)
    owned = [getattr(cls, "metadata", None) for cls in _instances(values, type) if live.owns(cls)]
    for metadata in set(_instances([*values, *owned], MetaData)):
        metadata.create_all(engine)
    for maker in _instances(values, (sessionmaker, scoped_session)):
        maker.configure(bind=engine)
    for scoped in _instances(values, scoped_session):
        cleanup.callback(scoped.remove)
    assert not _instances(values, Engine), "the harness makes the engine"
    session_class, async_class = Session, AsyncSession
    if any("sqlmodel" in text for text in live.files.values()):
        from sqlmodel import Session as session_class
        from sqlmodel.ext.asyncio.session import AsyncSession as async_class

    def in_session(invoke, session):
        result = invoke(session=session, engine=engine, connection=session.connection())
        session.commit()
        return result

    async def awaited(invoke):
        url = database.url("postgresql+asyncpg", "sqlite+aiosqlite")
        engine = create_async_engine(url, poolclass=NullPool)
        watch(engine.sync_engine)
        async with async_class(engine, expire_on_commit=False) as session:
            connection = await session.connection()
            result = await invoke(session=session, engine=engine, connection=connection)
            await session.commit()
        return result

    def call(invoke, is_async):
        if is_async:
            return asyncio.run(awaited(invoke))
        if app:
            with app.test_request_context():
                return in_session(invoke, db.session)
        with session_class(engine) as session:
            return in_session(invoke, session)

    return call
