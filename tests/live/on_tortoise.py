"""Tortoise. All models are in the app "models". Functions are offered `connection`."""

import asyncio
import logging

from tortoise import Model, Tortoise
from tortoise.backends.base.executor import EXECUTOR_CACHE

from live import database


class _Recorder(logging.Handler):
    def __init__(self, sent):
        super().__init__()
        self.sent = sent

    def emit(self, record):
        if record.msg == "%s: %s":
            self.sent.append(record.args[0])
        elif not record.args:
            self.sent.append(record.msg)


def _forget_listeners(models):
    for listeners in Model._listeners.values():
        for model in models:
            listeners.pop(model, None)


def start(live, cleanup):
    # One runner keeps one loop and one context, which is where Tortoise has its connections.
    runner = cleanup.enter_context(asyncio.Runner())
    models = [v for v in live.load() if isinstance(v, type(Model)) and live.owns(v)]
    cleanup.callback(_forget_listeners, models)
    cleanup.callback(EXECUTOR_CACHE.clear)
    modules = sorted({model.__module__ for model in models})
    url = database.url("asyncpg")
    if not database.ON_POSTGRES:
        url = f"sqlite://{database.name()}?synchronous=OFF&journal_mode=MEMORY"
    runner.run(Tortoise.init(db_url=url, modules={"models": modules}))
    cleanup.callback(lambda: runner.run(Tortoise.close_connections()))
    runner.run(Tortoise.generate_schemas())

    logger, recorder = logging.getLogger("tortoise.db_client"), _Recorder(live.sent)
    cleanup.callback(logger.setLevel, logger.level)
    cleanup.callback(logger.removeHandler, recorder)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(recorder)

    async def awaited(invoke):
        return await invoke(connection=Tortoise.get_connection("default"))

    return lambda invoke, is_async: runner.run(awaited(invoke))
