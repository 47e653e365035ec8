"""Nests a template's tags into bodies, for Django and Jinja alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.limits import MAX_NESTING, TOO_DEEP
from pagelint.source.text import UnreadableError

Body = tuple[Node, ...]


@dataclass(slots=True)
class Closed:
    """A block tag with all that stood in it."""

    start: int
    end: int
    body: Body
    otherwise: Body


Finish = Callable[[Closed], Iterable[Node]]


@dataclass(slots=True)
class _Open:
    name: str
    start: int
    finish: Finish | None
    # What comes next is put here.
    current: list[Node] = field(default_factory=list)
    # The body, once `else` or `empty` has ended it.
    body: Body | None = None
    branches: list[f.Branch] = field(default_factory=list)
    # Tags of libraries that are open directly inside: an `else` there is theirs.
    foreign: Counter[str] = field(default_factory=Counter)


def syntax_error(reason: str, offset: int) -> UnreadableError:
    return UnreadableError(f"template syntax error: {reason}", offset)


def quoted(text: str) -> str:
    """A piece of the template, fit for a one-line message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def _ended(name: str) -> str:
    return name[3:].lstrip("_")


class Blocks:
    def __init__(self, names: Iterable[str]) -> None:
        """`names` are those of all the template's tags."""
        self.names = set(names)
        self._paired = {_ended(name) for name in self.names if name.startswith("end")}
        # A library's tag that is registered under a second name keeps its own end tag.
        self._has_alias = not self._paired <= self.names
        self._stack = [_Open("", 0, None)]

    @property
    def innermost(self) -> str:
        return self._stack[-1].name

    @property
    def in_foreign(self) -> bool:
        """Whether the innermost open tag is one that we don't know."""
        return bool(self._stack[-1].foreign)

    @property
    def under_foreign(self) -> bool:
        return any(block.foreign for block in self._stack)

    def add(self, *nodes: Node) -> None:
        self._stack[-1].current += nodes

    def open(self, name: str, start: int, finish: Finish | None = None) -> None:
        """Without `finish`, the tag is an `if`, or its contents flow into the body around it."""
        if len(self._stack) > MAX_NESTING:
            raise UnreadableError(TOO_DEEP, start)
        self._stack.append(_Open(name, start, finish))

    def branch(self, word: str, start: int, test: Node) -> None:
        """Start the branch of an `if` or `elif`."""
        if word == "if":
            self.open(word, start)
        elif self.in_foreign:
            return self.add(test)
        self._divide(word, start, ("if",)).branches.append(f.Branch(start, start, test, ()))

    def otherwise(self, word: str, start: int, owners: tuple[str, ...]) -> None:
        is_stray = self.innermost not in owners or self._stack[-1].body is not None
        if not self.in_foreign and not (is_stray and self._has_alias):
            block = self._divide(word, start, owners)
            block.body, block.current = tuple(block.current), []

    def _divide(self, word: str, start: int, owners: tuple[str, ...]) -> _Open:
        block = self._stack[-1]
        if block.name not in owners or block.body is not None:
            raise syntax_error(f"'{word}' is out of place", start)
        if block.branches:
            branch = block.branches[-1]
            branch.end, branch.body, block.current = start, tuple(block.current), []
        return block

    def close(self, name: str, start: int, end: int) -> None:
        if self.innermost != name:
            if any(block.name == name for block in self._stack):
                raise self._unclosed()
            raise syntax_error(f"'end{name}' has no '{name}'", start)
        block = self._stack[-1]
        if block.body is None:
            self._divide(name, start, (name,))
            body, otherwise = tuple(block.current), tuple[Node, ...]()
        else:
            body, otherwise = block.body, tuple(block.current)
        self._stack.pop()
        if block.branches:
            self.add(f.If(block.start, end, tuple(block.branches), otherwise))
        elif block.finish:
            self.add(*block.finish(Closed(block.start, end, body, otherwise)))
        else:
            self.add(*body)

    def foreign(self, tag: f.Tag) -> None:
        """Add a tag that we don't know. It is taken for a block tag if an end tag matches it."""
        opened, ended = self._stack[-1].foreign, _ended(tag.name)
        if tag.name.startswith("end") and (ended in self.names or not tag.args):
            opened[ended] -= 1
            if opened[ended] <= 0:
                del opened[ended]
            return
        self.add(tag)
        if tag.name in self._paired:
            opened[tag.name] += 1

    def result(self) -> Body:
        if len(self._stack) > 1:
            raise self._unclosed()
        return tuple(self._stack[0].current)

    def _unclosed(self) -> UnreadableError:
        return syntax_error(f"'{self.innermost}' is never closed", self._stack[-1].start)
