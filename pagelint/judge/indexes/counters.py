"""A counter's indexes against its use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow import searched
from pagelint.judge.indexes.declared import indexes_of, keys_of
from pagelint.judge.indexes.sorts import Sort, sorts
from pagelint.project import hints
from pagelint.project.schema import Model, TableIndex

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


@dataclass
class Use:
    # The indexes that have the counter among their keys.
    indexes: list[TableIndex]
    # The limited sorts that begin with the counter and that no index serves.
    unserved: list[Sort]
    # A query is seen to search or sort by it; or else, why some code seems to.
    searched: bool
    doubt: str

    @property
    def maybe_searched(self) -> bool:
        return self.searched or bool(self.doubt)

    @property
    def is_wasted(self) -> bool:
        return not self.maybe_searched and any(not index.unique for index in self.indexes)


def use_of(evidence: Evidence, model: Model, field: str) -> Use:
    own = [index for index in indexes_of(evidence, model) if field in keys_of(index)]
    on_table = evidence.derived(_sorts_by_model).get(model.key, [])
    leading = [sort for sort in on_table if sort.keys[0].column == field]
    declared = [site for site in (model.fields[field].site, *(i.site for i in own)) if site]
    telling = evidence.derived(_telling_mentions, field)  # many models may have a column so named

    def elsewhere() -> Iterator[tuple[searched.Mention, str]]:
        return (p for p in telling if not any(site.holds(p[0].site) for site in declared))

    is_searched = (
        any(key.column == field for sort in on_table for key in sort.keys)
        or field in (name.lstrip("-") for name in model.ordering)
        or any(mention.searches for mention, _ in elsewhere())
    )
    unserved = [sort for sort in leading if not isinstance(sort.verdict(evidence), str)]
    return Use(own, unserved, is_searched, next((why for _, why in elsewhere() if why), ""))


def _telling_mentions(evidence: Evidence, column: str) -> list[tuple[searched.Mention, str]]:
    """The mentions that search or seem to, each with its reason."""
    found = [
        (mention, next(filter(None, map(hints.SEARCH, mention.around)), ""))
        for mention in searched.mentions(evidence.index, column)
    ]
    return [pair for pair in found if pair[0].searches or pair[1]]


def _sorts_by_model(evidence: Evidence) -> dict[str, list[Sort]]:
    found: dict[str, list[Sort]] = {}
    for sort in evidence.derived(sorts):
        found.setdefault(sort.model.key, []).append(sort)
    return found
