"""The rules. Each is one module, named after its code, that defines `RULE`."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from pagelint.rules.rule import Rule


@functools.cache
def all_rules() -> dict[str, Rule]:
    names = sorted(m.name for m in pkgutil.iter_modules(__path__) if m.name.startswith("pgl"))
    rules: list[Rule] = [importlib.import_module(f"{__name__}.{name}").RULE for name in names]
    return {rule.code: rule for rule in rules}
