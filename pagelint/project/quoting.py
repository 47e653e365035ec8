"""Turns sites into what a report shows: rows and columns, and short quotes of the code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.source.places import Location, Span

if TYPE_CHECKING:
    from pagelint.project.index import Index

_LONGEST_QUOTE = 60


class Quoting:
    def __init__(self, index: Index) -> None:
        self.index = index
        # The file whose text was last asked for, to place a failure.
        self.last_read = ""

    def text(self, site: Span) -> str:
        """For fixes. Rules only `quote`."""
        self.last_read = site.path
        return self.index.sources.excerpts(site.path).text[site.start : site.end]

    def quote(self, site: Span) -> str:
        """The code in backticks, on one line, and cut short if it is long."""
        text = " ".join(self.text(site).split()).replace(" .", ".").replace("( ", "(")
        text = text.replace(", )", ")").replace(" )", ")")
        return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 3]}...`"

    def locate(self, site: Span) -> Location:
        return self.index.sources.excerpts(site.path).location(site.start, site.end)

    def rendering_call(self, chain: Sequence[Span], site: Span | None) -> Span | None:
        """The last Python code on the way to a site in a template."""
        before = chain[: chain.index(site)] if site in chain else chain
        python = [step for step in before if step.path.endswith(".py")]
        # A project may render through a helper of its own; its caller names the template.
        name = next((s.path.rpartition("/")[2] for s in chain if s not in python), "")
        naming = [step for step in python if name in self.text(step)]
        return (naming or python)[-1] if python else None
