"""One adapter per ORM. Each is a package that defines `ORM`."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.flow.library import Orm


def all_orms() -> list[Orm]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return [importlib.import_module(f"{__name__}.{name}").ORM for name in names]


def part(orm: str, topic: str) -> ModuleType | None:
    """An adapter's module on one topic, such as how it spells a fix; None if it has none."""
    name = f"{__name__}.{orm}.{topic}"
    return importlib.import_module(name) if orm and importlib.util.find_spec(name) else None
