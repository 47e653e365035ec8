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


@cache
def rule_names() -> dict[str, str]:
    """Each code's name. A rule imports the engine, which a run from the cache must not load."""
    modules = sorted(m.name for m in pkgutil.iter_modules(__path__) if m.name.startswith("pgl"))
    return {module[:6].upper(): module[7:].replace("_", "-") for module in modules}


def rule_for(code: str) -> Rule:
    module = f"{code.lower()}_{rule_names()[code].replace('-', '_')}"
    rule: Rule = import_module(f"{__name__}.{module}").RULE
    return rule


@cache
def all_rules() -> dict[str, Rule]:
    return {code: rule_for(code) for code in rule_names()}
