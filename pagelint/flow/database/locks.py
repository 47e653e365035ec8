"""Row locks, and the rows that they protect from concurrent writers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.events.writes import Lock
from pagelint.flow.values.query import Query
from pagelint.project.symbols import Variable
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


def note_read(frame: Frame, query: Query, site: Span) -> None:
    """A query takes its locks when it runs, not when it is built."""
    if query.locked:
        frame.emit(Lock(query.model), site)


def protects(frame: Frame, query: Query) -> bool:
    """Whether the query locks its rows, or picks them by a parent whose table was just locked."""
    if query.locked or not query.filters:
        return query.locked
    fields = frame.schema[query.model].fields
    keys = [fields.get(one.column) for one in query.filters if one.op == "="]
    parents = {key.target for key in keys if key and key.target}
    return bool(parents) and any(
        type(event.action) is Lock and event.action.model in parents for event in frame.events
    )


def is_versioned(frame: Frame, model: str) -> bool:
    """Whether the ORM rejects a save over somebody else's, by a version column."""
    cls = frame.index.find_class(model)
    options = cls and frame.index.member(cls, "__mapper_args__")
    given = walk([options.value]) if isinstance(options, Variable) and options.value else ()
    keys = [getattr(n, "name" if isinstance(n, facts.Keyword) else "value", "") for n in given]
    fields = frame.schema[model].fields.values()
    return "version_id_col" in keys or any(f.declared_as.endswith("VersionField") for f in fields)
