"""Shown code is drafted like an edit, and printed as the lines to paste and where each goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import gate
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.safety import Safety
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.nodes import NodeRef, Unfixable, around, line_end, line_start, start_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# A statement of more lines is shown only where it changes.
_WHOLE_STATEMENT = 8
_COMPOUND = (facts.If, facts.For, facts.While, facts.With, facts.Try, facts.Function, facts.Class)


class Snippet(Draft):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.notes: list[str] = []

    def define(self, ref: NodeRef, code: str) -> None:
        """Add functions or classes to the file, above the top-level statement around the place."""
        top = top_of(ref)
        at = line_start(top.source, start_of(top.node))
        self._edits.append((Span(top.site.path, at, at), self._indented(top, code, "") + "\n\n\n"))

    def add_at_end(self, ref: NodeRef, code: str) -> None:
        require(ref.source.endswith("\n"))
        end = Span(ref.site.path, len(ref.source), len(ref.source))
        self._edits.append((end, f"\n\n{self._indented(ref, code, '')}\n"))

    def restate(self, ref: NodeRef, lines: str) -> None:
        """Put statements in the place of one that is this node alone, and has its own lines."""
        ref = ref.parent if ref.parent and isinstance(ref.holder, facts.Await) else ref
        start = line_start(ref.source, ref.node.start)
        require(ref.block is not None and not ref.source[start : ref.node.start].strip())
        self.edit(ref.site, self._indented(ref, lines, ref.indent).lstrip())

    def remove(self, site: Span) -> None:
        """Take out a statement or a dictionary's entry that has its lines to itself."""
        source = self.evidence.index.sources.text(site.path).text
        start, end = line_start(source, site.start), line_end(source, site.end)
        rest = source[site.end : end].strip(" \t,)")
        require(not source[start : site.start].strip() and rest[:1] in "#")
        require(source[start:end].count("(") == source[start:end].count(")"))
        self._edits.append((Span(site.path, start, end + 1), ""))

    def shown(self, message: str, reason: str = "") -> Fix:
        # An import that would make a cycle at the top of the file stays in its function.
        self._edits[:0] = self._imports.edits(top=False)
        paths = sorted({site.path for site, _ in self._edits})
        require(paths and all(map(str.isprintable, paths)))
        imports = {path: "\n".join(self._imports.lines(path, top=True)) for path in paths}
        blocks = [f"# Import in {path}:\n{lines}" for path, lines in imports.items() if lines]
        for path in paths:
            own = list(self._blocks(path))
            if objection := gate.objection(self.evidence, path, own, imports[path]):
                raise Unfixable(objection)
            blocks += [self._directions(block, path) for block in own]
        blocks += [f"# Note: {note}".replace("\n", "\n# ") for note in self.notes]
        return Fix("shown", message, code="\n\n".join(blocks) + "\n", reason=reason)

    def _directions(self, block: gate.Block, path: str) -> str:
        text, last = self.evidence.index.sources.text(path).text, block.first + block.count - 1
        rows = f"lines {block.first}-{last}" if block.count > 1 else f"line {block.first}"
        if not block.code:
            return f"# Remove {rows} of {path}."
        if text.endswith("\n") and block.first > text.count("\n"):
            return f"# At the end of {path}:\n{block.code.lstrip(chr(10))}"
        return f"# {'In place of' if block.count else 'Above'} {rows} of {path}:\n{block.code}"

    def _blocks(self, path: str) -> Iterator[gate.Block]:
        text = self.evidence.index.sources.text(path)
        edits = sorted({e: None for e in self._edits if e[0].path == path}, key=lambda e: e[0])
        hunks: list[list[int]] = []
        for start, end in sorted({self._lines(site, new) for site, new in edits}):
            if hunks and start <= hunks[-1][1] and not self._is_definition(hunks[-1], edits):
                hunks[-1][1] = max(end, hunks[-1][1])
            else:
                hunks.append([start, end])
        for start, end in hunks:
            pieces, done = list[str](), start
            while edits and start <= edits[0][0].start and edits[0][0].end <= end:
                site, new = edits.pop(0)
                require(site.start >= done)
                pieces += text.text[done : site.start], new
                done = site.end
            code = "".join([*pieces, text.text[done:end]]).rstrip()
            first, last = text.position(start)[0], text.position(max(start, end - 1))[0]
            yield gate.Block(first, last - first + 1 if end > start else 0, code)

    @staticmethod
    def _is_definition(hunk: list[int], edits: list[tuple[Span, str]]) -> bool:
        """New definitions are a block of their own, even if the next line changes too."""
        inserted = (new for site, new in edits if site.start == site.end == hunk[0] == hunk[1])
        return any(new.endswith("\n\n") for new in inserted)

    def _lines(self, site: Span, new: str) -> tuple[int, int]:
        """The range of whole lines to show for an edit."""
        source = self.evidence.index.sources.text(site.path).text
        starts_line = site.start == line_start(source, site.start)
        if starts_line and site.end == line_start(source, site.end) and new[-1:] in "\n":
            return site.start, site.end
        try:
            node = around(self.evidence.index, site).statement.node
            is_short = source.count("\n", node.start, node.end) < _WHOLE_STATEMENT
            if is_short and not isinstance(node, _COMPOUND):
                site = Span(site.path, min(site.start, node.start), max(site.end, node.end))
        except Unfixable:
            pass
        return line_start(source, site.start), line_end(source, site.end) + 1


def top_of(ref: NodeRef) -> NodeRef:
    return list(ref.upwards())[-1]


def show(
    evidence: Evidence, message: str, build: Callable[[Snippet], object], reason: str = ""
) -> Fix | None:
    """The code that `build` drafts, or None if right code can't be built."""
    return offer(evidence, message, build, Safety("shown", reason))


def offer(
    evidence: Evidence, message: str, build: Callable[[Snippet], object], safety: Safety
) -> Fix | None:
    """As `show`, but to be applied if `safety`, and what `build` returns, allow that."""
    snippet = Snippet(evidence)
    try:
        if isinstance(found := build(snippet), Safety):
            safety = safety.refuted(found.is_refuted and found.reason)
            safety = safety.at_most(found.level, found.reason)
        if safety.is_refuted:
            return Fix("shown", message, reason=safety.reason)
        safety = safety.at_most("shown", snippet.is_in_migration and "it is in a migration")
        if safety.level == "shown":
            return snippet.shown(message, safety.reason)
        return replace(snippet.fix(safety.level, message), reason=safety.reason)
    except Unfixable:
        return None
