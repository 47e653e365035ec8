"""Django. Each top folder, and each folder with a models.py, is an app with its templates.

Upper-case names in a settings.py are settings, but for the apps and the database. A project that
mentions django.contrib gets auth, contenttypes and the admin. Functions are offered a `request`.
A project that says "spare" has its tables, with no rows, in a second database of that alias too.
"""

import posixpath

import django
from asgiref.sync import async_to_sync
from django.apps import apps
from django.conf import settings
from django.core.cache import cache
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import signals
from django.test import RequestFactory, override_settings

from live import database

_CONTRIB = [
    "django.contrib.contenttypes",
    "django.contrib.auth",
    "django.contrib.admin.apps.SimpleAdminConfig",
]


def configure():
    if database.ON_POSTGRES:
        default = {key.upper(): value for key, value in database.login().items()}
        default["ENGINE"] = "django.db.backends.postgresql"
    else:
        pragmas = ";".join(f"PRAGMA {key}={value}" for key, value in database.PRAGMAS.items())
        default = {"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"init_command": pragmas}}
    settings.configure(
        DATABASES={
            "default": {**default, "NAME": database.name()},
            "spare": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
        },
        INSTALLED_APPS=_CONTRIB,
        DEFAULT_AUTO_FIELD="django.db.models.AutoField",
        SECRET_KEY="test",
        ALLOWED_HOSTS=["testserver"],
        REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
    )
    django.setup()


def _settings(live, installed):
    engine = {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
    found = {"TEMPLATES": [{**engine, "DIRS": [live.folder / "templates"]}]}
    for path in live.files:
        if posixpath.basename(path) == "settings.py":
            names = vars(live.module(path[:-3].replace("/", ".")))
            found |= {name: value for name, value in names.items() if name.isupper()}
    found.pop("DATABASES", None)
    return found | {"INSTALLED_APPS": installed}


def _forget(live, labels):
    from django.contrib import admin
    from django.contrib.contenttypes.models import ContentType

    for label in labels:
        apps.all_models.pop(label, None)
    for model in [model for model in admin.site._registry if live.owns(model)]:
        admin.site.unregister(model)
    ContentType.objects.clear_cache()
    cache.clear()
    connection.close()
    BaseDatabaseWrapper.close(connections["spare"])  # SQLite's own keeps a database in memory


def _restore(signal, receivers):
    signal.receivers = receivers
    signal.sender_receivers_cache.clear()


def start(live, cleanup):
    if not settings.configured:
        configure()
    code = [path for path in live.files if path.endswith(".py") and "/" in path]
    folders = {path.partition("/")[0] for path in code}
    folders |= {posixpath.dirname(path) for path in code if path.endswith("/models.py")}
    labels = [posixpath.basename(folder) for folder in folders]
    text = "".join(live.files.values())
    installed = [*_CONTRIB, *(folder.replace("/", ".") for folder in sorted(folders))]
    installed += [name for name in ("rest_framework", "django_tables2") if name in text]

    cleanup.callback(_forget, live, labels)
    for signal in vars(signals).values():
        if isinstance(signal, signals.ModelSignal):
            cleanup.callback(_restore, signal, list(signal.receivers))
    cleanup.enter_context(override_settings(**_settings(live, installed)))
    live.load()
    for alias in ["default"] + ["spare"] * ('"spare"' in text):
        with connections[alias].schema_editor() as editor:
            for model in apps.get_models():
                wanted = live.owns(model) or "django.contrib" in text
                if wanted and model._meta.managed and not model._meta.proxy:
                    editor.create_model(model)

    def record(execute, sql, parameters, many, context):
        live.sent.append(sql)
        return execute(sql, parameters, many, context)

    def call(invoke, is_async):
        request = RequestFactory().get("/")

        async def awaited():
            return await invoke(request=request)

        # Under async_to_sync, queries come back to this thread and so to this connection.
        with connection.execute_wrapper(record):
            return async_to_sync(awaited)() if is_async else invoke(request=request)

    return call
