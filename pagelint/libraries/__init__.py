"""What web frameworks call per request and per row. Each module defines `LIBRARY`."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.flow.library import Library


def all_frameworks() -> list[Library]:
    names = sorted(module.name for module in pkgutil.walk_packages(__path__, f"{__name__}."))
    modules = [importlib.import_module(name) for name in names]
    return [module.LIBRARY for module in modules if hasattr(module, "LIBRARY")]
