"""SQL that the project writes itself, whatever driver or ORM sends it."""

from __future__ import annotations

from pagelint.flow.database import operands
from pagelint.flow.library import Orm
from pagelint.orms.sql import composing, drivers, tables
from pagelint.project.index import Index
from pagelint.project.schema import Schema


class RawSql(Orm):
    name = "sql"
    packages = ()
    libraries = (drivers.LIBRARY, composing.LIBRARY, operands.LIBRARY)
    declares_last = True

    def declare(self, index: Index, schema: Schema) -> None:
        tables.declare(index, schema)


ORM = RawSql()
