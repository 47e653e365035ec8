"""The `counters` setting: what a column counts, where the code does not show it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

_DOTTED = re.compile(r"\w+(\.\w+)*")
_KEYS = ("rows", "where", "sum", "distinct")
_LONGEST_CONDITION = 1000
_OPERATORS = {ast.Eq: "=", ast.Is: "=", ast.NotEq: "!=", ast.IsNot: "!="}
_OPERATORS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_OPPOSITES = {"=": "!=", "<": ">=", "<=": ">", "and": "or"}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}


class CounterSettingError(ValueError):
    """The message names the entry and what is wrong with it."""


@dataclass(frozen=True)
class Test:
    """A column compared with a literal, or "and" or "or" of `parts`."""

    op: str
    column: str = ""
    value: str | int | float | bool | None = None
    parts: tuple[Test, ...] = ()


@dataclass(frozen=True)
class Counted:
    """A whole definition, which overrules what the code suggests."""

    rows: str
    where: Test | None = None
    sum: str = ""
    distinct: str = ""


# "Model.field", with "Child" or "Child.foreign_key", a whole definition, or None to deny it.
CounterSetting = tuple[str, str | Counted | None]


def read_counters(table: dict[str, object], prefix: str = "") -> Iterator[CounterSetting]:
    for key, value in table.items():
        name = prefix + key
        # TOML reads an unquoted `Model.field` as two tables.
        if isinstance(value, dict) and not _is_definition(name, value):
            yield from read_counters(value, f"{name}.")
        elif "." not in name or not _DOTTED.fullmatch(name):
            raise CounterSettingError(f'`{name}` in `counters` must be written "Model.field"')
        elif isinstance(value, dict):
            yield name, _definition(name, value)
        elif value is False:
            yield name, None
        elif isinstance(value, str) and _DOTTED.fullmatch(value.strip()):
            yield name, value.strip()
        else:
            raise CounterSettingError(
                f'`{name}` in `counters` must be "Child", "Child.foreign_key" or false, or a '
                f"table with `rows`, not {value!r}"
            )


def _is_definition(name: str, table: dict[str, object]) -> bool:
    """Whether the name ends in a field, as `Topic.posts` does and `forum.Topic` does not."""
    owner, _, last = name.rpartition(".")
    after_model = owner.rpartition(".")[2][:1].isupper()
    return bool(owner) and not last[:1].isupper() and (after_model or "rows" in table)


def _definition(name: str, table: dict[str, object]) -> Counted:
    given: dict[str, str] = {}
    for key, value in table.items():
        place = f"`{key}` of `{name}` in `counters`"
        if key not in _KEYS:
            raise CounterSettingError(f"unknown key {place}; the keys are {', '.join(_KEYS)}")
        if not isinstance(value, str) or (key != "where" and not _DOTTED.fullmatch(value.strip())):
            wanted = "a condition in a string" if key == "where" else "a name"
            raise CounterSettingError(f"{place} must be {wanted}, not {value!r}")
        given[key] = value.strip()
    if "rows" not in given:
        raise CounterSettingError(f'`{name}` in `counters` needs `rows = "Child.foreign_key"`')
    if "sum" in given and "distinct" in given:
        raise CounterSettingError(f"`{name}` in `counters` can't have both `sum` and `distinct`")
    where = _where(name, given["where"]) if given.get("where") else None
    return Counted(given["rows"], where, given.get("sum", ""), given.get("distinct", ""))


def _where(name: str, text: str) -> Test:
    place = f"`where` of `{name}` in `counters`"
    if len(text) > _LONGEST_CONDITION:
        raise CounterSettingError(f"{place} is longer than {_LONGEST_CONDITION} characters")
    try:
        return _test(ast.parse(f"({text}\n)", mode="eval").body, True)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise CounterSettingError(
            f"{place} must compare columns with literals in Python's syntax, as "
            f'"approved and deleted_at is None" does, not {text!r}'
        ) from None


def _test(node: ast.expr, holds: bool) -> Test:
    def made(op: str) -> str:
        return op if holds else _OPPOSITES[op]

    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return _test(node.operand, not holds)
    if isinstance(node, ast.BoolOp):
        parts = tuple(_test(part, holds) for part in node.values)
        return Test(made("and" if isinstance(node.op, ast.And) else "or"), parts=parts)
    if not isinstance(node, ast.Compare):
        return Test(made("="), _column(node), True)
    (op,), (right,), column = node.ops, node.comparators, _column(node.left)
    if type(op) in _OPERATORS:
        return Test(made(_OPERATORS[type(op)]), column, _literal(right, type(op)))
    if not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
        raise ValueError(op)
    each, joined = ("=", "or") if isinstance(op, ast.In) else ("!=", "and")
    parts = tuple(Test(made(each), column, _literal(one, ast.Eq)) for one in right.elts)
    return Test(made(joined), parts=parts)


def _column(node: ast.expr) -> str:
    if not _DOTTED.fullmatch(name := ast.unparse(node)) or isinstance(node, ast.Constant):
        raise ValueError(name)
    return name


def _literal(node: ast.expr, op: type[ast.cmpop]) -> str | int | float | bool | None:
    value = ast.literal_eval(node)
    if isinstance(value, str | int | float) or (value is None and _OPERATORS[op] in ("=", "!=")):
        return value
    raise ValueError(value)
