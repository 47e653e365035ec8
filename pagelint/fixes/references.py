"""Finds every use of a name in the project, to learn whether the analysis has seen them all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pagelint.fixes import spots
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.project.symbols import ClassInfo, Site, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen


def _known(evidence: Evidence) -> dict[str, list[Site]]:
    return {}


def occurrences(evidence: Evidence, word: str) -> list[Site]:
    """Each place where the text stands as a whole word, in Python files and templates."""
    known = evidence.derived(_known)
    if word not in known:
        known[word] = list(_search(evidence, word))
    return known[word]


def definitions(evidence: Evidence, name: str) -> Iterator[Spot]:
    """The project's functions and methods of that name."""
    for site in occurrences(evidence, f"def {name}"):
        with suppress(Unfixable):
            spot = spots.around(evidence.index, site)
            if isinstance(spot.node, facts.Function) and spot.node.name == name:
                yield spot


def _search(evidence: Evidence, word: str) -> Iterator[Site]:
    sources = evidence.index.sources
    pattern = re.compile(rf"{re.escape(word)}(?!\w)")
    for path in sources.saying(word):
        text = sources.text(path).text
        for match in pattern.finditer(text):
            if not re.match(r"\w", text[match.start() - 1 : match.start()]):
                yield Site(path, *match.span())


def uses(evidence: Evidence, name: str) -> Iterator[Spot]:
    """The Python expressions and strings that say the name; not its definition or imports.

    Raises `Unfixable` if it is imported under another name.
    """
    for site in occurrences(evidence, name):
        try:
            spot = spots.around(evidence.index, site)
        except Unfixable:
            continue
        node = spot.node
        if isinstance(node, facts.Import) and re.search(rf"\b{name}\s+as\b", spot.text):
            raise Unfixable
        if isinstance(node, facts.Name | facts.Attribute | facts.Constant):
            yield spot


def heirs(evidence: Evidence, cls: ClassInfo) -> list[Spot]:
    """Where other classes name it as a base."""
    return [
        use
        for use in uses(evidence, cls.name)
        if use.parent and isinstance(use.parent.node, facts.Class) and means(evidence, use, cls)
    ]


def means(evidence: Evidence, use: Spot, cls: ClassInfo) -> bool:
    """False only if the use is known to be of something else."""
    if isinstance(use.node, facts.Constant):
        return str(use.node.value).endswith(f".{cls.name}")
    found = evidence.index.resolve(use.module, use.node)
    is_super = use.parent is not None and last_name(use.parent.node) == "super"
    return not is_super and (found is cls or not isinstance(found, ClassInfo))


def are_all_callers_seen(evidence: Evidence, function: str, group: Iterable[Seen[Any]]) -> bool:
    """Whether each call of a function of that name is on the way to one of these events."""
    steps = {site for seen in group for site in seen.event.chain}
    try:
        return all(
            spot.site in steps or (spot.parent is not None and spot.parent.site in steps)
            for spot in uses(evidence, function)
            if not isinstance(spot.node, facts.Constant)
        )
    except Unfixable:
        return False
