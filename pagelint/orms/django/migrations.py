"""The tables, relations and numeric columns that Django's migrations add."""

from __future__ import annotations

from pagelint.flow.database import changes
from pagelint.flow.events.writes import Migrated
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.values.domain import string


def register(library: Library) -> None:
    library.function("django.AddField", "django.CreateModel")(_operation)


def _operation(frame: Frame, call: Call) -> None:
    adds = call.name.endswith("AddField")
    name = string(call.get(0, "model_name" if adds else "name")) or ""
    app = "".join(frame.scope.path.split("/")[-3:-2])
    model = frame.schema.named(f"{app}.{name}", frame.scope.path)
    if model is None:
        return
    added = (string(call.get(1, "name")) or "") if adds else ""
    field = model.fields.get(added)
    if not adds or added in model.relations or (field and changes.is_numeric(field)):
        frame.emit(Migrated(model.key, added), call.site)
