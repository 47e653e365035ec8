"""Collects the edits of one fix. Every method raises `Unfixable` rather than risk broken code."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Iterable
from itertools import count
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Edit, Fix, FixLevel
from pagelint.fixes import precedence
from pagelint.fixes.imports import Imports
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import variables
from pagelint.syntax.nodes import (
    NodeRef,
    Unfixable,
    find,
    is_definition,
    line_end,
    line_start,
    start_of,
)

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

Place = Span | NodeRef | None
_LEVEL = "    "
_FIRST_BLOCK = re.compile(r"(?m)^(?:async def|def|class) .*:[ \t]*\n\s*?^([ \t]+)\S")
_NEXT_LINK = re.compile(r"[ \t]*\n([ \t]*)\.")


class Draft:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._edits: list[tuple[Span, str]] = []
        self._imports = Imports(evidence)

    def at(self, place: Place) -> NodeRef:
        return place if isinstance(place, NodeRef) else find(self.evidence.index, place)

    @property
    def is_in_migration(self) -> bool:
        return any(_is_migration(site.path) for site, _ in self._edits)

    def fix(self, level: FixLevel, message: str) -> Fix:
        require(self._edits and not self.is_in_migration)
        edits = [*self._imports.edits(), *self._edits]
        edits = [(site, self._with_tabs(site.path, text)) for site, text in edits]
        placed = (Edit(self.evidence.locate(site), text) for site, text in edits)
        return Fix(level, message, tuple(dict.fromkeys(placed)))

    def _unit(self, path: str) -> str:
        """One level of the file's indentation: that of its first block."""
        block = _FIRST_BLOCK.search(self.evidence.index.sources.text(path).text)
        return block[1] if block and path.endswith(".py") else _LEVEL

    def _with_tabs(self, path: str, code: str) -> str:
        if self._unit(path) != "\t":
            return code
        return re.sub(r"(?<=\n)[ \t]+", lambda found: found[0].replace(_LEVEL, "\t"), code)

    def _indented(self, ref: NodeRef, code: str, margin: str) -> str:
        """New code, which is written four spaces to a level, in the file's own indentation."""
        unit = self._unit(ref.site.path)
        own = re.sub(rf"(?m)^(?:{_LEVEL})+", lambda found: unit * (len(found[0]) // 4), code)
        return indent(own, margin)

    def apart(self) -> Draft:
        """A draft for code to `preview` and put elsewhere. What it imports, this one imports."""
        other = Draft(self.evidence)
        other._imports = self._imports
        return other

    def preview(self, site: Span) -> str:
        """An expression or statement with the edits that fall inside it."""
        source = self.evidence.index.sources.text(site.path).text
        code = self._edited(site, self._edits)
        code = code.replace("\n" + _indent_at(source, site.start), "\n")
        if re.search(r"\n\s*\.", code) and precedence.is_bare(code):
            code = "(\n    " + re.sub(r"\n\s*\.", "\n    .", code) + "\n)"
        return code

    def _edited(self, site: Span, edits: list[tuple[Span, str]]) -> str:
        source = self.evidence.index.sources.text(site.path).text
        pieces: list[str] = []
        done = site.start
        for place, text in sorted(edits, key=lambda edit: edit[0]):
            if site.holds(place):
                pieces += source[done : place.start], text
                done = place.end
        return "".join([*pieces, source[done : site.end]])

    # Edits

    def edit(self, site: Span, text: str) -> None:
        """Put any text in any range of any file, unless that would lose a comment."""
        if self.evidence.text(site).count("#") > text.count("#"):
            raise Unfixable
        self._edits.append((site, text))

    def replace(self, place: Place, code: str) -> None:
        """Put an expression in another's place, in parentheses if it needs them there."""
        ref = self.at(place)
        _check_string(ref, ref.text, code)
        self.edit(ref.site, precedence.fitted(code, precedence.needed(ref)))

    def receiver(self, place: Place) -> str:
        """An expression's text, such that ".name" can follow it."""
        ref = self.at(place)
        return ref.text if precedence.is_atom(ref.node) else f"({ref.text})"

    def append(self, place: Place, trailer: str) -> None:
        """Add ".method(...)" or "[...]" to an expression; a chain of lines gets one more line."""
        ref = self.at(place)
        site = ref.site
        _check_string(ref, "", trailer)
        precedence.level(f"_{trailer}")
        if not precedence.is_atom(ref.node):
            self.edit(Span(site.path, site.start, site.start), "(")
            trailer = f"){trailer}"
        elif trailer.startswith(".") and (margin := _chain_margin(ref)) is not None:
            trailer = "\n" + self._indented(ref, trailer, margin)
        else:
            trailer = self._indented(ref, trailer, _indent_at(ref.source, site.end)).lstrip(" \t")
        self.edit(Span(site.path, site.end, site.end), trailer)

    def remove_call(self, place: Place) -> None:
        """Take the last ".method(...)" off an expression."""
        ref = self.at(place)
        if (call := ref.method_call) is None:
            raise Unfixable
        start = call[0].node.end
        closing = re.match(r"(\s*\))*", ref.source[start : ref.node.end])
        self.edit(Span(ref.site.path, start + (closing.end() if closing else 0), ref.node.end), "")

    def remove_statement(self, place: Place) -> None:
        """Take out the lines of the statement that holds the place, if they have nothing else."""
        statement = self.at(place).statement
        source, node = statement.source, statement.node
        start, end = line_start(source, node.start), line_end(source, node.end)
        require(source[start:end].strip() == statement.text)
        self.edit(Span(statement.site.path, start, end + 1), "")

    def insert_before(self, place: Place, lines: str) -> None:
        """Add statements above the statement that holds the place."""
        statement = self.at(place).statement
        source, start = statement.source, start_of(statement.node)
        at = line_start(source, start)
        if source[at:start].strip() not in ("", "@") or source[:at].endswith("\\\n"):
            raise Unfixable
        margin = _indent_at(source, start)
        self.edit(
            Span(statement.site.path, at, at), self._indented(statement, lines, margin) + "\n"
        )

    def insert_after(self, place: Place, lines: str) -> None:
        """Add statements below the statement that holds the place."""
        statement = self.at(place).statement
        source, node = statement.source, statement.node
        at = line_end(source, node.end)
        alone = not source[line_start(source, node.start) : node.start].strip()
        if is_definition(node) or not alone or source[node.end : at].strip()[:1] not in "#":
            raise Unfixable
        self._edits.append(
            (
                Span(statement.site.path, at, at),
                "\n" + self._indented(statement, lines, statement.indent),
            )
        )

    def add_method(self, place: NodeRef, method: str) -> None:
        """Add it to the class around the place, between the attributes and the other methods."""
        cls = next(one for one in place.upwards() if isinstance(one.node, facts.Class))
        assert isinstance(cls.node, facts.Class)
        body = cls.node.body.get()
        require(body)
        first = next(
            (n for n, one in enumerate(body) if isinstance(one, facts.Function)), len(body)
        )
        if first and isinstance(body[first - 1], facts.Class):
            self._add_below_class(cls.child(body[first - 1]), method)
        elif first:
            self.insert_after(cls.child(body[first - 1]), f"\n{method}")
        else:
            self.insert_before(cls.child(body[0]), f"{method}\n")

    def _add_below_class(self, inner: NodeRef, lines: str) -> None:
        source, margin = inner.source, inner.indent
        # Its body is the lines that are indented further, if no string or bracket says otherwise.
        body = re.compile(rf"(?:\s*\n{margin}[ \t]+\S.*)+").match(
            source, line_end(source, inner.node.end)
        )
        require(body and all(node.end <= body.end() for node in walk([inner.node], bodies=True)))
        assert body is not None
        require(body[0].count('"""') % 2 == body[0].count("'''") % 2 == 0)
        at = Span(inner.site.path, body.end(), body.end())
        self.edit(at, "\n\n" + self._indented(inner, lines, margin))

    # Names

    def fresh(self, place: Place, wanted: str, taken: Iterable[str] = ()) -> str:
        """A variable's name that means nothing yet at the place."""
        ref = self.at(place)
        used = {*taken, *ref.module.names}
        for function in ref.functions[-1:]:
            nodes = list(walk([function], bodies=True))
            used |= {getattr(node, "id", "") for node in nodes} | Imports.bound_by(nodes)
        return unused(wanted, used.__contains__)

    def is_bound(self, place: Place, builtin: str) -> bool:
        """Whether the code has a name of its own that hides a built-in one at the place."""
        ref = self.at(place)
        is_local = ref.functions and variables.mentions(ref, builtin)[1]
        return bool(is_local) or builtin in ref.module.names

    def library(self, place: Place, name: str, *modules: str) -> str:
        """How to say a library's name at the place; imported from the first module if need be."""
        return self._imports.library(self.at(place), name, modules)

    def project(self, place: Place, key: str) -> str:
        """How to say "path::Name", a top-level class or function, at the place; imports it."""
        ref = self.at(place)
        # A migration has its own, historical models.
        require(not _is_migration(ref.site.path) or key.startswith(ref.site.path))
        return self._imports.project(ref, key)

    def string(self, place: Place, value: str) -> str:
        """A string literal, in the quotes that the file prefers."""
        ref, known = self.at(place), self.evidence.derived(_prefers_single)
        source, path, literal = ref.source, ref.module.path, repr(value)
        if path not in known:
            known[path] = source.count("'") > source.count('"') - 3 * source.count('"""')
        return literal if known[path] or '"' in literal else f'"{literal[1:-1]}"'


def _is_migration(path: str) -> bool:
    return not {"migrations", "alembic"}.isdisjoint(path.split("/")[:-1])


def _prefers_single(evidence: Evidence) -> dict[str, bool]:
    return {}


def attempt(
    evidence: Evidence, level: FixLevel, message: str, build: Callable[[Draft], object]
) -> Fix | None:
    """The fix that `build` drafts, or None if it meets something unfixable."""
    draft = Draft(evidence)
    try:
        build(draft)
        return draft.fix(level, message)
    except Unfixable:
        return None


def require(condition: object) -> None:
    if not condition:
        raise Unfixable


def unused(wanted: str, is_taken: Callable[[str], bool]) -> str:
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(name for name in names if not is_taken(name) and not keyword.iskeyword(name))


def _indent_at(source: str, offset: int) -> str:
    line = source[line_start(source, offset) : offset]
    return line[: len(line) - len(line.lstrip())]


def _chain_margin(ref: NodeRef) -> str | None:
    """The indent of a chain that has a method on each line, and so stands in brackets."""
    if following := _NEXT_LINK.match(ref.source, ref.node.end):
        return following[1]
    call = ref.method_call
    own = call and _NEXT_LINK.match(ref.source, call[0].node.end)
    return own[1] if own else None


def _check_string(ref: NodeRef, old: str, new: str) -> None:
    """Before Python 3.12 an f-string can't hold its own quotes; and `{x=}` prints its code."""
    for outer in ref.upwards():
        if outer is not ref and isinstance(outer.node, facts.Interpolation):
            added = any(new.count(mark) > old.count(mark) for mark in "\"'\n\\#")
            require(not added and not re.search(r"[^=!<>]=\s*[}!:]", outer.text))
