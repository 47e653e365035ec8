"""Reads CREATE TRIGGER, and the function behind it, into a hook for each kind of write."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from pagelint.flow.database import writing
from pagelint.flow.events.guards import Expression, Guard
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import ALWAYS, Hook, Occasion
from pagelint.flow.frame import Frame
from pagelint.flow.library import Entry
from pagelint.flow.python.strings import HOLE
from pagelint.orms.sql import literals
from pagelint.orms.sql.tokens import MAX_TOKENS, Token, Words, statements, tokenize, unparse
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import ModuleInfo
from pagelint.source import watch
from pagelint.source.places import Span

# Runs one statement of a body, given the key of the trigger's model; false if it can't be read.
Runner = Callable[[Frame, str, str, Span], bool]
_TRIGGER = re.compile(r"\btrigger\b", re.IGNORECASE)
_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE", "WITH")
_OUT_OF_SIGHT = ("PERFORM", "EXECUTE", "CALL", "MERGE")
_OPERATION = re.compile(r"[( ]*TG_OP ?(=|IN|<>|!=)[( ]*((?:'\w+',? ?)+)[) ]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Step:
    """A statement of a body, with the kinds of write and the other tests under which it runs."""

    tokens: list[Token]
    on: frozenset[Occasion]
    guards: tuple[Guard, ...]


def entries(frame: Frame, module: ModuleInfo, run: Runner) -> Iterator[Entry]:
    """The triggers in a file's strings, whether or not they are seen to be sent."""
    for sql, site in _strings(frame, module):
        if _TRIGGER.search(sql):
            root = Root("framework", f"{site.path}::trigger@{site.start}", site)
            yield Entry(root, partial(declare, sql=sql, site=site, run=run))


def _strings(frame: Frame, module: ModuleInfo) -> list[tuple[str, Span]]:
    def find() -> list[tuple[str, Span]]:
        frame.index.memo.read(module.path)
        return list(literals.in_file(frame.index, module.path))

    return frame.index.memo.get(("ddl", module), find, [])


def _all_strings(frame: Frame) -> Iterator[str]:
    """This file's come first, since looking further makes the result depend on every file."""
    watch.read(watch.text_key(frame.scope.path))
    yield from (text for text, _ in _strings(frame, frame.scope.module))
    for path in reversed(frame.index.layout.python):
        watch.read(watch.text_key(path))
        yield from (text for text, _ in _strings(frame, frame.index.module(path)))


def declare_sent(frame: Frame, sql: str, site: Span, run: Runner) -> None:
    """For a string that is sent: the triggers that no literal shows, as it was put together."""

    def is_new(tokens: list[Token]) -> bool:
        written = sql[tokens[0].start : tokens[-1].end]
        return not any(written in known for known in _all_strings(frame))

    if _TRIGGER.search(sql):
        declare(frame, sql, site, run, is_new)


def declare(
    frame: Frame, sql: str, site: Span, run: Runner, wanted: Callable[[list[Token]], bool] = bool
) -> None:
    for tokens in statements(sql, frame.machine.dialect):
        words = Words.of(tokens)
        start, on = words.after("TRIGGER"), words.after("ON")
        if words.keys[:1] != ["CREATE"] or not 0 < start < on or start > 8:
            continue
        table = words.name(on)[0]
        if not re.fullmatch(r"[^{%]+", table) or not wanted(tokens):
            continue
        model = frame.schema.by_table(table)
        hook = Hook(model.key if model else FOREIGN + table.lower(), "trigger", (), "")
        hook.key = words.name(start)[0]
        steps = _body(frame, sql, words, tokens, on)
        for occasion in ALWAYS:
            if occasion.upper() in words.keys[start:on]:
                mine = steps and [step for step in steps if occasion in step.on]
                _emit(frame, replace(hook, on=(occasion,)), mine, site, run)


def _emit(frame: Frame, hook: Hook, steps: list[_Step] | None, site: Span, run: Runner) -> None:
    """A hook with no events stands for one whose work is out of sight."""

    def follow(inner: Frame) -> None:
        for step in steps or ():
            first, is_write = len(inner.events), step.tokens[0].key in _WRITES
            if not is_write or not run(inner, unparse(step.tokens), hook.model, site):
                inner.events.clear()
                return
            writing.guard(inner, first, step.guards)

    if steps != []:
        writing.recorded(frame, hook, site, follow)


def _body(frame: Frame, sql: str, words: Words, tokens: list[Token], on: int) -> list[_Step] | None:
    starts = ("BEGIN", "EXECUTE", *_WRITES)
    place = next((n for n in range(on, len(words.keys)) if words.keys[n] in starts), None)
    if place is None:
        return None
    begin, when = words.tokens[place].start, words.after("WHEN")
    guards: tuple[Guard, ...] = ()
    if 0 < when < place:
        guards = _guard([t for t in tokens if words.tokens[when].start <= t.start < begin])
    body: list[Token] | None = [token for token in tokens if token.start >= begin]
    if words.keys[place] == "EXECUTE":
        body = _function(frame, sql, words.name(place + 2)[0].lower())
    return None if body is None or len(body) > MAX_TOKENS else list(_steps(body, guards))


def _function(frame: Frame, sql: str, name: str) -> list[Token] | None:
    """The body of the function: in this string, this file, or else anywhere in the project."""
    for text in chain([sql], _all_strings(frame)):
        for tokens in statements(text, "postgres"):
            words = Words.of(tokens)
            start, body = words.after("FUNCTION"), words.after("AS")
            if (
                0 < start <= 4
                and words.keys[0] == "CREATE"
                and words.name(start)[0].lower() == name
            ):
                quoted = words.key(body)
                if quoted.startswith("'"):
                    inside = quoted[1:-1].replace("''", "'")
                else:
                    inside = re.sub(r"\A\$\w*\$|\$\w*\$\Z", "", quoted)
                found = [t for t in tokenize(inside, "postgres") if t.kind != "comment"]
                return found if any(token.key == "BEGIN" for token in found) else None
    return None


def _guard(test: list[Token], outcome: bool = True) -> tuple[Guard, ...]:
    return (Guard(_expression(test), outcome),)


def _expression(test: list[Token]) -> Expression:
    """Reads `NEW.a AND NOT NEW.b AND NEW.c = 'x' AND NEW.d IS NULL`; of more, only the columns."""
    keys = [token.key for token in test]
    if keys[:1] == ["("] and keys[-1:] == [")"] and ")" not in keys[:-1]:
        return _expression(test[1:-1])
    if "AND" in keys and {"(", "OR", "BETWEEN"}.isdisjoint(keys):
        cut = keys.index("AND")
        return Expression("and", parts=(_expression(test[:cut]), _expression(test[cut + 1 :])))
    if _operations(test) is not None:
        return Expression("constant", value=True)  # the hook's occasion stands for it
    columns = [
        Expression("path", (keys[n], test[n + 2].text.lower()))
        for n in range(len(test) - 2)
        if keys[n] in ("NEW", "OLD") and keys[n + 1] == "."
    ]
    shape = ["column" if keys[:1] in (["NEW"], ["OLD"]) else "", *keys[3:]]
    if columns and keys[0] == "NOT" and len(keys) == 4:
        return Expression("not", parts=(columns[0],))
    if columns and shape == ["column"]:
        return columns[0]
    if columns and shape in (["column", "IS", "NULL"], ["column", "IS", "NOT", "NULL"]):
        found = Expression("is", parts=(columns[0], Expression("constant")))
        return Expression("not", parts=(found,)) if "NOT" in shape else found
    if columns and shape[:2] == ["column", "="] and len(shape) == 3:
        text = test[-1].text
        value = {"TRUE": True, "FALSE": False}.get(shape[2], int(text) if text.isdigit() else None)
        if value is not None or text.startswith("'"):
            given = text[1:-1].replace("''", "'") if value is None else value
            return Expression("==", parts=(columns[0], Expression("constant", value=given)))
    return Expression("other", value=unparse(test), parts=tuple(columns))


def _operations(test: list[Token]) -> frozenset[Occasion] | None:
    """The kinds of write for which a test of `TG_OP` holds; None for any other test."""
    found: set[Occasion] = set()
    for side in re.split(r" OR ", unparse(test), flags=re.IGNORECASE):
        if (match := _OPERATION.fullmatch(side)) is None:
            return None
        wanted = match[1] not in ("<>", "!=")
        found |= {one for one in ALWAYS if (one in match[2].lower()) == wanted}
    return frozenset(found)


def _steps(tokens: list[Token], guards: tuple[Guard, ...]) -> Iterator[_Step]:
    """The statements that may write. IF is followed; CASE and loops only say "perhaps"."""
    now = _Step([], frozenset(ALWAYS), guards)
    # For each open IF: the state before it, and the one in which none of its tests has held.
    blocks: list[tuple[_Step, _Step]] = []
    place = 0
    while place < len(tokens):
        key = tokens[place].key
        closer = "THEN" if key in ("IF", "ELSIF", "ELSEIF", "CASE", "WHEN") else ";"
        if key in ("BEGIN", "ELSE", "LOOP", ";"):
            end = place
        else:
            ends = (n for n in range(place, len(tokens)) if tokens[n].key in (closer, "LOOP"))
            end = next(ends, len(tokens))
        part, place = tokens[place:end], end + 1
        if key in ("IF", "CASE"):
            blocks.append((now, now))
        if closer == "THEN" and blocks:
            before, rest = blocks[-1]
            now, rest = _branch(rest, part[1:])
            blocks[-1] = before, rest
        elif key == "ELSE" and blocks:
            now = blocks[-1][1]
        elif key == "END" and blocks and part[-1].key in ("IF", "CASE"):
            now = blocks.pop()[0]
        elif key in _WRITES or key in _OUT_OF_SIGHT or HOLE in key:
            yield replace(now, tokens=part)


def _branch(state: _Step, test: list[Token]) -> tuple[_Step, _Step]:
    """The states in which a test holds and in which it fails."""
    if len(test) == 1 or (test[1:2] and test[1].key == "WHEN"):  # `CASE TG_OP WHEN 'INSERT'`
        named = frozenset(one for one in ALWAYS if test[-1].text.lower() == f"'{one}'")
        on = named or None
    else:
        on = _operations(test)
    if on is not None:
        return replace(state, on=state.on & on), replace(state, on=state.on - on)
    keys = [token.key for token in test]
    first = _operations(test[: keys.index("AND")]) if "AND" in keys and "OR" not in keys else None
    holds = replace(state, on=state.on & (first or state.on), guards=state.guards + _guard(test))
    return holds, state if first else replace(state, guards=state.guards + _guard(test, False))
