"""What the count rules' fixes need each ORM to write.

Most dialects only give the expressions. One whose queries are not method chains overrides the
rules' methods instead. A method raises `Unfixable` where the ORM has no way to write its code.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix, FixLevel
from pagelint.fixes.counts import grouping, listing, measuring, ordering
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.listing import COUNTER_CACHE as COUNTER_CACHE
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.reads import Aggregate, Count, Measure, Read
from pagelint.flow.values.query import Annotation
from pagelint.project.schema import Relation
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    pass


class CountDialect:
    # Django's template language can call its queries' methods.
    in_django_templates = False
    # A count is a coroutine, whatever the call looks like.
    always_awaited = False
    # What clears a query's order, and the methods after which that is too late.
    no_order = ".order_by()"
    limiting: tuple[str, ...] = ("limit", "offset", "slice", "paginate", "fetch")
    # Methods that are sure to give a query for the same kind of rows, and run nothing.
    deriving: tuple[str, ...] = ()
    # Methods that run a query, or pass its rows on: `all` in SQLAlchemy.
    loading: tuple[str, ...] = ()
    # The level of a count's rewrite as a test for existence, and that test's name in a help line.
    exists_level: FixLevel = "unsafe"
    exists_name = "`.exists()`"
    # Whether `.distinct().count()` counts each row once.
    counts_distinct = True
    # A prefetched relation is counted in memory.
    counts_prefetched = False
    subquery_name = "a correlated subquery"

    def count(self, draft: Draft, case: Case[Measure], rows: NodeRef) -> str:
        """The number of `rows`, an expression given to `len`."""
        return self.count_of(draft, case, measuring.query_under(self, case, rows))

    def counted_query(self, case: Case[Measure], rows: NodeRef) -> NodeRef:
        """The query whose rows that expression loads."""
        return measuring.query_under(self, case, rows)

    def count_of(self, draft: Draft, case: Case[Measure], query: NodeRef) -> str:
        """The number of a query's rows."""
        return f"{draft.receiver(query)}.count()"

    def any_rows(self, draft: Draft, case: Case[Measure], rows: NodeRef) -> str:
        """Whether there are any such rows."""
        return f"{draft.receiver(measuring.query_under(self, case, rows))}.exists()"

    def exists(self, draft: Draft, case: Case[Count], count: NodeRef) -> str:
        """What stands in for the call that counts, to give a boolean. An `await` stays."""
        call = count.method_call
        if call is None or call[1] != "count":
            raise Unfixable
        return count.text.rpartition("count")[0] + "exists()"

    def exists_of(self, draft: Draft, case: Case[Count]) -> str:
        """Shown code for that test, where the call can't be rewritten."""
        return f"{draft.receiver(case.action.subject)}.exists()"

    def capped(self, draft: Draft, case: Case[Count], count: NodeRef, cap: int) -> None:
        """Make the call count no more than `cap` rows."""
        call = count.method_call
        require(call and call[1] == "count" and not getattr(count.node, "args", ()))
        assert call is not None
        draft.append(call[0], f"{self.no_order * bool(case.query.order)}.limit({cap})")

    def select_count(self, draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
        """Put the count on the queries that yield the rows, and make the reader take it."""
        raise Unfixable

    def as_subqueries(self, draft: Draft, case: Case[Any], found: list[Annotation]) -> None:
        """Turn each aggregate over a join into a correlated subquery."""
        raise Unfixable

    def eager_load(self, draft: Draft, query: NodeRef, model: str, path: list[Relation]) -> str:
        """The ".method(...)" that makes a query of `model` load those relations, one by one."""
        raise Unfixable

    def load_eagerly(
        self, draft: Draft, case: Case[Any], feeds: Feeds, path: list[Relation]
    ) -> None:
        require(not feeds.views)
        for anchor in feeds.anchors:
            draft.append(anchor, self.eager_load(draft, anchor, feeds.model, path))

    def eager_call(self, case: Case[Any], model: str, path: list[Relation]) -> str:
        """That eager load as a call, for the help line."""
        try:
            draft, loop = Draft(case.evidence), case.event.loop
            rows = draft.at((loop.query or loop).site if loop else None)
            return self.eager_load(draft, rows, model, path).lstrip(".")
        except Unfixable:
            return ""

    def shown_load(self, case: Case[Any], feeds: Feeds, path: list[Relation], message: str) -> Fix:
        """An eager load that is right here, but that `load_eagerly` does not apply."""
        raise Unfixable

    def counts_with_rows(self, case: Case[Count]) -> str:
        """Shown code that gets every row's count at once; "" if there is none to show."""
        return ""

    def reads_with_rows(self, case: Case[Read]) -> str:
        """Shown code that does the read for all rows at once."""
        return ""

    # The rules

    def per_row_count(self, case: Case[Count]) -> Advice:
        return listing.count_with_rows(self, case)

    def ordered_count(self, case: Case[Count]) -> Advice:
        return ordering.clear(self, case)

    def pointless_order(self, case: Case[Count]) -> Advice:
        return ordering.drop(self, case)

    def count_by_loading(self, case: Case[Measure]) -> Advice:
        return measuring.count_instead(self, case)

    def count_as_exists(self, case: Case[Count]) -> Advice:
        return measuring.exists_instead(self, case)

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        return Advice("Compute each aggregate in a subquery of its own", None)

    def repeated_count(self, case: Case[Count]) -> Advice:
        return grouping.count_distinct(self, case)

    def aggregate_under_page(self, case: Case[Any], found: list[Annotation]) -> Advice:
        return grouping.ungroup(self, case, found)

    def per_row_query(self, case: Case[Read]) -> Advice:
        return Advice(
            f"Fetch what {case.evidence.quote(case.site)} needs for all rows at once",
            shown(
                "Fetch it for all rows at once",
                listing.before_loop(case, lambda: self.reads_with_rows(case)),
            ),
        )

    def per_row_lazy_load(self, case: Case[Any], model: str, relation: str) -> Advice:
        """The action is a `LazyLoad`, or the `Read` of a bare relation."""
        return listing.load_with_rows(self, case, model, relation)


def shown(message: str, code: str) -> Fix | None:
    return Fix("shown", message, code=code) if code else None
