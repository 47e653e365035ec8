"""PGL203: pages over an order with ties."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import edits, seeks
from pagelint.flow.events.pages import Page
from pagelint.flow.values.query import Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, uses
from pagelint.judge.paging.growth import grows
from pagelint.judge.paging.pages import placed
from pagelint.judge.paging.seeks import is_cursor
from pagelint.project.schema import Field
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_PYTHON_CLOCK = re.compile(r"auto_now\w*=True|\bdefault(_factory)?=(?![\w.]*func\.)[^,]*now\b")
_SHUFFLED = re.compile(r"""order_by\(\s*(["']\?["']|[\w.]*\b(random|rand|Random)\(\))\s*\)$""")


def _is_unstable(evidence: Evidence, seen: Occurrence[Page]) -> bool:
    schema, query, pager = evidence.schema, seen.action.query, seen.action.pager
    seeks = pager.paginator.seeks if pager else ""
    series = seeks or pages.is_numbered(evidence, seen) or is_cursor(evidence, query)
    if not series or not grows(evidence, query):
        return False
    if is_shuffled(evidence, query):
        return True
    order = orders.order_of(schema, query)
    if seeks == "first":
        field = schema[query.model].fields.get(order[0].column) if order else None
        if field is None or not orders.has_ties(schema, query, order[:1]):
            return False
        if _has_time_of_day(evidence, field):
            return False
        # With a unique order it only fails where ties run to thousands.
        return field.kind == "boolean" or bool(orders.has_ties(schema, query, order))
    stamped = any(_is_stamped(evidence, query, key.column) for key in order)
    return not stamped and bool(orders.has_ties(schema, query, order))


def is_shuffled(evidence: Evidence, query: Query) -> bool:
    """Whether it is sorted by chance alone, and so anew for each page."""
    return query.order_site is not None and bool(_SHUFFLED.search(evidence.text(query.order_site)))


def _is_stamped(evidence: Evidence, query: Query, column: str) -> bool:
    """Whether each row gets its own reading of Python's clock there, to the microsecond."""
    key, fields = query.model, evidence.schema[query.model].fields
    field = fields.get(column)
    if field is None or field.site is None or not _has_time_of_day(evidence, field):
        return False
    # MySQL drops the fraction unless it is told not to.
    exact = evidence.knowledge.dialect != "mysql"
    declared = _PYTHON_CLOCK.search(evidence.text(field.site))
    # Rows not yet stamped tie, unless a filter, as on their state, leaves them out.
    tested = (part for c in query.filters for part in (c.parts if c.op == "not" else (c,)))
    filled = not field.null or any(
        c.column in fields and not fields[c.column].target for c in tested
    )
    clocked = evidence.derived(_clocked_columns)
    return exact and bool(declared or (filled and uses.stamps(evidence, key, column, clocked)))


def _clocked_columns(evidence: Evidence) -> set[str]:
    """The names of the columns that Python's clock fills in every model that has them."""
    verdicts: dict[str, bool] = {}
    for model in evidence.schema.models.values():
        for name, field in model.fields.items():
            if field.kind == "time" and field.site is not None:
                clocked = _PYTHON_CLOCK.search(evidence.text(field.site)) is not None
                exact = clocked and _has_time_of_day(evidence, field)
                verdicts[name] = exact and verdicts.get(name, True)
    return {name for name, clocked in verdicts.items() if clocked}


def _has_time_of_day(evidence: Evidence, field: Field) -> bool:
    declared = evidence.text(field.site) if field.site else field.declared_as
    return field.kind == "time" and "time" in declared.replace(field.name, "", 1).lower()


def _may_not_happen(evidence: Evidence, query: Query, keys: set[str]) -> bool:
    """Code that picks among orders is not known to ever pick none. `keys` are those it picks."""
    if query.order or not keys:
        return False
    return not orders.order_of(evidence.schema, query) or "" in keys or "?" in keys


def unstable(evidence: Evidence) -> dict[Span, list[Occurrence[Page]]]:
    found = pages.pages(evidence)
    branches: dict[object, set[str]] = defaultdict(set)
    for seen in found:
        query = seen.action.query
        branches[seen.event.chain, query.origin].update(key.column for key in query.order or ())
    wrong, given = set(), defaultdict(set)
    for seen in found:
        query = seen.action.query
        doubtful = _may_not_happen(evidence, query, branches[seen.event.chain, query.origin])
        if not doubtful and _is_unstable(evidence, seen):
            wrong.add(seen)
            for site in seen.event.chain:
                given[site].add((query.model, query.order_site))
    # Each order is a mistake of its own, so a helper that is given several is not the place.
    shared = [site for site, kinds in given.items() if len(kinds) > 1]
    blamed: dict[Span, list[Occurrence[Page]]] = defaultdict(list)
    for site, group in placed(evidence, found, wrong.__contains__, shared, by_order=True).items():
        for seen in group:
            # A setting or a paginator class serves any order; the view's query is at fault.
            pager = seen.action.pager
            general = pager is not None and (pager.default or pager.own)
            blamed[seen.event.chain[0] if general else site].append(seen)
    return blamed


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in unstable(evidence).items():
        seen = group[0]
        query, pager = seen.action.query, seen.action.pager
        rows, order = evidence.rows_of(query.model), orders.order_of(evidence.schema, query)
        added = orders.render(orders.made_unique(evidence.schema, query, order))
        if is_shuffled(evidence, query):
            message = (
                f"This shuffles {rows} anew for each page, so a row can be on two pages or on none"
            )
            help = "Order by a stored random column and the key, which stay put between pages"
            fix = seeks.seek(evidence, query, pager)
        elif pager and pager.paginator.seeks == "first" and order:
            first = orders.render(order[:1])
            message = (
                f"The cursor seeks on {first} alone, in which {rows} tie, "
                "so pages can repeat rows or never end"
            )
            help = "Begin the order with a column that is unique or nearly so, such as the key"
            fix = seeks.seek(evidence, query, pager)
        else:
            how = f"by {orders.render(order)}, in which they can tie" if order else "in no order"
            message = f"This pages {rows} {how}, so a row can be on two pages or on none"
            help = f"End the order with {added}" if order else f"Order the query by {added}"
            fix = edits.tie_breaker(evidence, group)
        ordered = query.order_site or (evidence.schema[query.model].site if order else None)
        related = [*pages.related_places(seen), (ordered, "the order is set here")]
        yield evidence.finding(RULE.code, seen, site, message, help, related, fix)


RULE = Rule(
    code="PGL203",
    name="unstable-page-order",
    summary="Pages are taken in no order, a random one, or one with ties.",
    why="""\
Each page is a query of its own, and the database may put rows that tie in another order each time:
PostgreSQL does, since it sorts differently for each LIMIT. Some rows then show twice and others
never. The cursors of DRF and ninja seek on the first sort column alone, so for them that column
must be nearly unique by itself.""",
    silent="""\
- Orders that hold a primary key, a unique column, or all of a unique constraint but for columns
  that the query compares with `=`.
- Orders that are not wholly in sight, such as expressions or a name that the client sends.
- A cursor on a timestamp, whose few ties it handles.
- Single pages, and sets that are bounded or likely small.""",
    fix="""\
Unsafe: the primary key is added to the order, in the direction of its last column. Rows that tied
may come in another order than before. It is shown instead for raw SQL and for cursors.""",
    bad="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).offset(page * 50).limit(50)).all()
""",
    good="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).order_by(Order.id).offset(page * 50).limit(50)).all()
""",
    check=check,
)
