"""SQLAlchemy's writes, and the hooks that each of them fires."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.query import Query
from pagelint.flow.values import Value
from pagelint.orms.sqlalchemy.models import PACKAGES

LIBRARY = Library(packages=PACKAGES)


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    return None
