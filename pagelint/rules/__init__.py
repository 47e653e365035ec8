"""The rules. Each is one module, named after its code and name, that defines `RULE`."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

from pagelint.rules.rule import Rule

# A default run leaves these out.
OPT_IN = frozenset(("PGL002", "PGL109", "PGL110", "PGL208", "PGL401", "PGL403", "PGL404"))
OPT_IN |= {"PGL502", "PGL503"}
# It takes these in for the tables that the sizes file says are large.
FOR_LARGE_TABLES = frozenset(("PGL208", "PGL401"))
# The rules that set `every_query`, for a run that imports none of them.
EVERY_QUERY = frozenset(("PGL109", "PGL110", "PGL208"))

_LOADED: dict[str, Rule] = {}


@cache
def rule_names() -> dict[str, str]:
    """Each code's name. A rule imports the engine, which a run from the cache must not load."""
    modules = sorted(m.name for m in pkgutil.iter_modules(__path__) if m.name.startswith("pgl"))
    return {module[:6].upper(): module[7:].replace("_", "-") for module in modules}


def rule_for(code: str) -> Rule:
    if code not in _LOADED:
        module = f"{code.lower()}_{rule_names()[code].replace('-', '_')}"
        _LOADED[code] = import_module(f"{__name__}.{module}").RULE
    return _LOADED[code]


@cache
def all_rules() -> dict[str, Rule]:
    for code in rule_names():
        rule_for(code)
        _LOADED[code] = _LOADED.pop(code)  # in the order of the codes
    return _LOADED
