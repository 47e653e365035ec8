"""What web frameworks call per request and per row. Each module defines `LIBRARY`."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.flow.library import Library
    from pagelint.project.knowledge import Knowledge


def all_frameworks(knowledge: Knowledge | None = None) -> list[Library]:
    names = sorted(module.name for module in pkgutil.walk_packages(__path__, f"{__name__}."))
    modules = [importlib.import_module(name) for name in names]
    found = [module.LIBRARY for module in modules if hasattr(module, "LIBRARY")]
    if knowledge is not None and (knowledge.paginators or knowledge.handlers):
        from pagelint.libraries import declared

        found.insert(0, declared.library(knowledge))
    return found
