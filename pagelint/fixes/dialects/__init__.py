"""How each ORM writes fixes. A dialect is a package, named as its ORM, that defines `DIALECT`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.fixes.counters.dialect import CounterDialect
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.fixes.pages.dialect import PageDialect


@dataclass(frozen=True)
class Dialect:
    counts: CountDialect
    pages: PageDialect
    counters: CounterDialect
    # Statements that set `sql` to the SQL of `query`, and the imports that they need.
    sql_of: str = ""
    sql_imports: tuple[str, ...] = ()


@cache
def dialect_of(orm: str) -> Dialect:
    """An ORM without a dialect gets help lines, and SQL as shown code."""
    # The defaults call back into the fix families, which import this module.
    from pagelint.fixes.counters.dialect import CounterDialect
    from pagelint.fixes.counts.dialect import CountDialect

    if not orm or find_spec(f"{__name__}.{orm}") is None:
        return Dialect(CountDialect(), dialect_of("sql").pages, CounterDialect())
    found = import_module(f"{__name__}.{orm}").DIALECT
    assert isinstance(found, Dialect)
    return found
