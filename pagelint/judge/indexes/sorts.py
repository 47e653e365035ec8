"""The sorts that end in a limit, which an index could cut short."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Grade
from pagelint.flow.events.pages import Page
from pagelint.flow.values.query import Order
from pagelint.judge.indexes.declared import (
    gives_order,
    indexes_of,
    leading_columns,
    render,
    shows_its_filters,
    sort_keys,
)
from pagelint.judge.paging.growth import size
from pagelint.judge.paging.orders import order_of
from pagelint.judge.paging.pages import pages
from pagelint.judge.paging.seeks import is_seeking
from pagelint.project.schema import Model
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


@dataclass
class Sort:
    seen: Occurrence[Page]
    model: Model
    keys: list[Order]
    # It is one of a series of pages, not just the first few rows.
    paged: bool

    @property
    def site(self) -> Span:
        """The call that sets the order; for the model's own order, the page."""
        return self.seen.action.query.order_site or self.seen.event.chain[0]

    @property
    def equal(self) -> list[str]:
        return leading_columns(self.model, self.seen.action.query)

    @property
    def is_clear(self) -> bool:
        return shows_its_filters(self.model, self.seen.action.query)

    @property
    def order(self) -> str:
        return f"`{', '.join(map(_render, self.keys))}`"

    @property
    def columns(self) -> str:
        return f"`({', '.join([*self.equal, *map(_render, self.keys)])})`"

    def verdict(self, evidence: Evidence) -> Grade | str:
        """The grade of sorting the whole set for one page, or why that does not happen."""
        query = self.seen.action.query
        for index in indexes_of(evidence, self.model):
            if gives_order(self.model, query, index, self.keys):
                return f"the index on {render(index)} gives the order"
        if "migration" in self.seen.root.roles:
            return "a migration runs once"
        found = size(evidence, query).verdict
        guess = "the receiver is only guessed to be a query" if query.guessed else ""
        return found if isinstance(found, str) else found.doubted(guess)


def _render(key: Order) -> str:
    return f"{'-' * key.descending}{key.column}{f' nulls {key.nulls}' if key.nulls else ''}"


def sorts(evidence: Evidence) -> list[Sort]:
    found = []
    for seen in pages(evidence):
        query = seen.action.query
        model = evidence.schema[query.model]
        if keys := sort_keys(model, query, order_of(evidence.schema, query)):
            paged = bool(seen.action.pager or query.offset) or is_seeking(evidence, query)
            found.append(Sort(seen, model, keys, paged))
    return found
