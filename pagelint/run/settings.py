"""The `[tool.pagelint]` table, the flags that override it, and which rules they select."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pagelint.findings import LEVELS, Level
from pagelint.project import declared, sizes
from pagelint.project.counter_setting import CounterSetting, CounterSettingError, read_counters
from pagelint.project.knowledge import Knowledge
from pagelint.rules import OPT_IN, rule_names
from pagelint.source.discovery import PYPROJECT, read
from pagelint.source.globs import is_valid

_KEYS = (
    "select",
    "extend-select",
    "ignore",
    "level",
    "exclude",
    "include",
    "per-file-ignores",
    "bounded",
    "growing",
    "counters",
    "dialect",
    "large-rows",
    "paginators",
    "handlers",
)
_DIALECTS = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "sqlite": "sqlite"}


class UsageError(ValueError):
    """Bad arguments, settings or baseline. The message names the cause."""


@dataclass(frozen=True)
class Selection:
    """Code prefixes and a level from one place: the settings, or the command line."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    level: Level | None = None

    def apply(self, codes: frozenset[str]) -> frozenset[str]:
        """`select` starts afresh. The longest prefix decides a code, and `ignore` wins a tie."""
        chosen = set(codes) if self.select is None else set()
        wanted = (*(self.select or ()), *self.extend_select)
        for code in rule_names():
            votes = [(len(prefix), False) for prefix in wanted if code.startswith(prefix)]
            votes += [(len(prefix), True) for prefix in self.ignore if code.startswith(prefix)]
            if votes:
                (chosen.discard if max(votes)[1] else chosen.add)(code)
        return frozenset(chosen)


@dataclass(frozen=True)
class Settings:
    selection: Selection
    exclude: tuple[str, ...]
    include: tuple[str, ...]
    per_file_ignores: dict[str, tuple[str, ...]]
    knowledge: Knowledge


def default_codes() -> frozenset[str]:
    return frozenset(rule_names()) - OPT_IN


def lowest_levels(written: Selection, flags: Selection, named: Iterable[str]) -> dict[str, Level]:
    """The lowest level to report of each rule. One that was chosen or `named` reports them all."""
    chosen = {*flags.apply(written.apply(frozenset())), *named}
    given = flags.level or written.level
    return {code: given or ("advice" if code in chosen else "warning") for code in rule_names()}


def load(root: Path) -> Settings:
    file = root / PYPROJECT
    try:
        document = tomllib.loads(read(file).decode("utf-8-sig"))
    except FileNotFoundError:
        document = {}
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except UnicodeError as error:
        raise UsageError(f"{file} must be saved as UTF-8: {error}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    try:
        tools = _table(document.get("tool", {}), "tool")
        written = _parse(_table(tools.get("pagelint", {}), "tool.pagelint"))
    except (UsageError, declared.DeclarationError) as error:
        raise UsageError(f"{file}: {error}") from None
    return replace(written, knowledge=replace(written.knowledge, sizes=load_sizes(root)))


def load_sizes(root: Path) -> sizes.Sizes:
    file = root / sizes.FILE_NAME
    try:
        return sizes.parse(read(file))
    except FileNotFoundError:
        return sizes.Sizes()
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except sizes.DamagedError as error:
        advice = "Correct it, or write it again with `pagelint sizes`"
        raise UsageError(f"{file} cannot be read: {error}. {advice}") from None


def _parse(written: dict[str, object]) -> Settings:
    table: dict[str, object] = {}
    for spelling, value in written.items():
        key = spelling.lower().replace("_", "-")
        if key not in _KEYS:
            raise UsageError(f"unknown key `{spelling}` in [tool.pagelint]{_hint(key, _KEYS)}")
        if table.setdefault(key, value) is not value:
            raise UsageError(f"`{key}` is set twice in [tool.pagelint]")
    ignores = _table(table.get("per-file-ignores", {}), "per-file-ignores")
    bounded, growing = (tuple(sorted(_words(table.get(k, []), k))) for k in ("bounded", "growing"))
    if both := [name for name in growing if name.lower() in map(str.lower, bounded)]:
        raise UsageError(f"`{both[0]}` is in both `bounded` and `growing`")
    return Settings(
        selection=Selection(
            parse_codes(table["select"], "select") if "select" in table else None,
            parse_codes(table.get("extend-select", []), "extend-select"),
            parse_codes(table.get("ignore", []), "ignore"),
            parse_level(table.get("level"), "level"),
        ),
        exclude=parse_globs(table.get("exclude", []), "exclude"),
        include=parse_globs(table.get("include", []), "include"),
        per_file_ignores={
            _glob(pattern, "per-file-ignores"): parse_codes(codes, f'per-file-ignores."{pattern}"')
            for pattern, codes in ignores.items()
        },
        knowledge=Knowledge(
            bounded=bounded,
            growing=growing,
            counters=_counters(_table(table.get("counters", {}), "counters")),
            dialect=_dialect(table.get("dialect", "postgres")),
            large=_large(table.get("large-rows", sizes.LARGE)),
            paginators=declared.paginators(table.get("paginators", {})),
            handlers=declared.handlers(_words(table.get("handlers", []), "handlers")),
        ),
    )


def parse_codes(value: object, where: str) -> tuple[str, ...]:
    prefixes = []
    for word in _words(value, where):
        prefix = "PGL" if word.upper() == "ALL" else word.upper()
        if not prefix.startswith("PGL") or not any(c.startswith(prefix) for c in rule_names()):
            raise UsageError(f"unknown rule code `{word}` in `{where}`{rule_hint(word)}")
        prefixes.append(prefix)
    return tuple(prefixes)


def parse_level(value: object, where: str) -> Level | None:
    if value is None:
        return None
    word = str(value).strip().lower()
    for level in LEVELS:
        if level == word:
            return level
    raise UsageError(f"unknown level `{value}` in `{where}`{_hint(word, LEVELS)}")


def parse_globs(value: object, where: str) -> tuple[str, ...]:
    patterns = (part for text in _strings(value, where) for part in text.split(","))
    return tuple(_glob(pattern, where) for pattern in patterns if pattern.strip())


def rule_hint(word: str) -> str:
    from difflib import SequenceMatcher

    def likeness(code: str) -> tuple[float, int]:
        spellings = (code, rule_names()[code].upper())
        ratio = max(SequenceMatcher(None, word.upper(), s).ratio() for s in spellings)
        return ratio, sum(a == b for a, b in zip(word.upper(), code, strict=False))

    code = max(rule_names(), key=likeness)
    return f"; did you mean `{code}` ({rule_names()[code]})?"


def _hint(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    if close := get_close_matches(word, known, n=1, cutoff=0.5):
        return f"; did you mean `{close[0]}`?"
    return f"; expected one of {', '.join(known)}"


def _table(value: object, where: str) -> dict[str, object]:
    if not isinstance(value, dict):
        raise UsageError(f"`{where}` must be a table, not {value!r}")
    return value


def _strings(value: object, where: str) -> list[str]:
    items = list(value) if isinstance(value, list | tuple) else [value]
    for item in items:
        if not isinstance(item, str):
            raise UsageError(f"`{where}` must be a list of strings, but has {item!r}")
    return list(map(str, items))


def _words(value: object, where: str) -> list[str]:
    return [word for text in _strings(value, where) for word in text.replace(",", " ").split()]


def _glob(written: str, where: str) -> str:
    # A backslash is a Windows separator, unless it escapes a bracket.
    pattern = re.sub(r"\\(?![\[\]])", "/", written.strip())
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern)
    if not is_valid(pattern):
        raise UsageError(f"`{written}` in `{where}` is not a valid pattern")
    return pattern


def _counters(table: dict[str, object]) -> tuple[CounterSetting, ...]:
    try:
        return tuple(read_counters(table))
    except CounterSettingError as error:
        raise UsageError(str(error)) from None


def _dialect(value: object) -> str:
    name = str(value).strip().lower()
    if name not in _DIALECTS:
        raise UsageError(f"unknown dialect `{value}`{_hint(name, _DIALECTS)}")
    return _DIALECTS[name]


def _large(value: object) -> int:
    digits = re.sub(r"[,_]", "", str(value).strip())
    if not re.fullmatch(r"[1-9][0-9]{0,14}", digits):
        raise UsageError(f"`large-rows` must be a whole number above 0, not {value!r}")
    return int(digits)
