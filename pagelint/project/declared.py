"""Checks the paginators and request handlers that `[tool.pagelint]` declares."""

from __future__ import annotations

import keyword
from collections.abc import Iterable
from typing import Any

from pagelint.project.paginator import Paginator

_NAMES = ("rows", "page", "size", "maximum", "count-option", "items")
_LISTS = ("parameters", "methods", "method-parameters", "from-request")
_FLAGS = ("counts", "capped", "in-tuple")
_CHOICES = {"returns": ("page", "list", "query"), "seeks": ("first", "all")}
_KEYS = (*_NAMES, *_LISTS, *_FLAGS, *_CHOICES, "cursor-help")
_EXAMPLE = '[tool.pagelint.paginators."acme.paging.paginate"]'


class DeclarationError(ValueError):
    """The message names the entry and what is wrong with it."""


def handlers(names: Iterable[str]) -> tuple[str, ...]:
    """The decorators and base classes that mark a request handler."""
    return tuple(sorted({_dotted(name.removeprefix("@"), "handlers") for name in names}))


def paginators(written: object) -> tuple[Paginator, ...]:
    if not isinstance(written, dict):
        raise DeclarationError(f"`paginators` must be a table for each one, such as {_EXAMPLE}")
    found = dict(_entries(written, ""))
    return tuple(_paginator(_dotted(name, "paginators"), found[name]) for name in sorted(found))


def _entries(table: dict[str, Any], prefix: str) -> Iterable[tuple[str, dict[str, Any]]]:
    for key, value in table.items():
        if not isinstance(value, dict):
            raise DeclarationError(
                f"`{prefix}{key}` in `paginators` must be a table, such as {_EXAMPLE}"
            )
        if value and all(isinstance(inner, dict) for inner in value.values()):
            yield from _entries(value, f"{prefix}{key}.")  # TOML splits an unquoted dotted name
        else:
            yield prefix + key, value


def _dotted(name: str, where: str) -> str:
    if "." not in name or not all(map(_is_name, name.split("."))):
        raise DeclarationError(
            f'`{name}` in `{where}` must be the dotted name by which it is imported: "package.name"'
        )
    return name


def _is_name(word: object) -> bool:
    return isinstance(word, str) and word.isidentifier() and not keyword.iskeyword(word)


def _paginator(name: str, written: dict[str, Any]) -> Paginator:
    where = f'paginators."{name}"'
    fields: dict[str, Any] = {}
    for spelling, value in written.items():
        key = spelling.lower().replace("_", "-")
        if key not in _KEYS:
            raise DeclarationError(f"unknown key `{spelling}` in `{where}`{_nearest(key)}")
        if (field := key.replace("-", "_")) in fields:
            raise DeclarationError(f"`{key}` is set twice in `{where}`")
        fields[field] = _checked(key, value, f"`{key}` in `{where}`")
    fields.setdefault("counts", "seeks" not in fields)
    if "maximum" in fields:
        fields |= {"maximum_as": "argument", "maximum_per_call": True}
    record = Paginator(name.rpartition(".")[2], (name,), **fields)
    if problem := _contradiction(record):
        raise DeclarationError(f"`{where}` {problem}")
    return record


def _checked(key: str, value: object, where: str) -> object:
    if key in _LISTS:
        words = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(words, list) or not all(map(_is_name, words)):
            raise DeclarationError(f"{where} must be a list of names, not {value!r}")
        if key == "from-request" and not {"page", "size"}.issuperset(words):
            raise DeclarationError(f'{where} can only list "page" and "size", not {value!r}')
        return tuple(words)
    if key in _NAMES and not _is_name(value):
        raise DeclarationError(f"{where} must be a name, not {value!r}")
    if key in _FLAGS and not isinstance(value, bool):
        raise DeclarationError(f"{where} must be true or false, not {value!r}")
    if key in _CHOICES and value not in _CHOICES[key]:
        choices = " or ".join(f'"{choice}"' for choice in _CHOICES[key])
        raise DeclarationError(f"{where} must be {choices}, not {value!r}")
    if key == "cursor-help":
        if not isinstance(value, str) or not value.strip():
            raise DeclarationError(f"{where} must be a line of text, not {value!r}")
        return " ".join(value.split())
    return value


def _contradiction(record: Paginator) -> str:
    listed = (*record.parameters, *record.method_parameters)
    if not record.rows:
        return "needs `rows`: the name of the parameter that takes the query"
    if record.method_parameters and not record.methods:
        return "has `method-parameters` but no `methods`"
    if record.rows not in listed:
        return f'has `rows = "{record.rows}"`, which `parameters` does not list'
    if len({record.rows, record.page or "<page>", record.size or "<size>"}) < 3:
        return "uses one parameter for two of `rows`, `page` and `size`"
    if "size" in record.from_request and not (record.maximum or record.capped):
        return "reads the size from the request, so it needs `maximum`, or `capped = true`"
    return ""


def _nearest(key: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(key, _KEYS, n=1, cutoff=0.5)
    return f"; did you mean `{close[0]}`?" if close else f"; expected one of {', '.join(_KEYS)}"
