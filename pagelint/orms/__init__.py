"""One adapter per ORM. Each is a package that defines `ORM`."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
from functools import cache

from pagelint.flow.library import Orm


@cache
def all_orms() -> list[Orm]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return [importlib.import_module(f"{__name__}.{name}").ORM for name in names]


def orm_named(name: str) -> Orm:
    """The adapter, or one with the default traits for a model of no known ORM."""
    return next((orm for orm in all_orms() if orm.name == name), Orm())
