"""PGL203's fix: the key joins the order, at a place where it reaches the page and nothing else."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.counts import escapes, fates, loading
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet, offer
from pagelint.fixes.safety import AllowList, Safety, has_unread_manager
from pagelint.fixes.steps import KINDS
from pagelint.flow.database import keys
from pagelint.flow.events.pages import Page
from pagelint.flow.values.query import Order, Query
from pagelint.judge.paging import orders, pages
from pagelint.orms.django.models import is_unmanaged
from pagelint.project.symbols import ClassInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import calls, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_SORTABLE = AllowList(
    unsafe="filter order eager columns annotate join distinct group limit combine unseen "
    "related_order variants foreign hook",
    touches="order_by",
    never_safe="rows that tie may come in another order than they did",
)
# Each place is checked against its whole function, and nobody reviews so large a fix.
_MOST_PLACES = 100
_KEEPING = {name for name, kind in KINDS.items() if kind in ("copy", "filter", "eager", "join")}
_KEEPING |= {"annotate", "reverse"}
_PROJECTING = {name for name, kind in KINDS.items() if kind == "columns"}
_GROUPING = {"distinct", "annotate", "group_by"}
_ALIASING = ("aliased", ".alias(", "with_polymorphic")
_COMBINING = {"union", "union_all", "intersection", "difference"}


def tie_breaker(evidence: Evidence, group: list[Occurrence[Page]]) -> Fix | None:
    queries = [seen.action.query for seen in group]
    order, added = _orders(evidence, queries[0])

    def build(snippet: Snippet) -> Safety:
        require(
            _SORTABLE.assess(evidence, [q.but(guessed=False) for q in queries]).level != "shown"
        )
        # An order that the client may pick from a list is no page that the code takes.
        require(all(seen in windows.pages_at(evidence, seen) for seen in group))
        places = {
            (seen.event.site, seen.action.query.order_site or seen.action.subject): seen
            for seen in group
        }
        require(len(places) <= _MOST_PLACES)
        ways = {_way(evidence, seen): None for seen in places.values()}
        # A key at the page serves every branch that leads there.
        at_page = {seen.event.site: seen for way, seen in ways if way is _at_page}
        safety = Safety()
        for way, seen in ways:
            if at_page.get(seen.event.site, seen) is seen:
                edited = way(snippet, seen)
                safety = safety.at_most("shown", fates.handed_out(evidence, edited, group))
            safety = safety.refuted(_assumed_key(evidence, seen.action.query))
        return safety

    message = f"Sort by {orders.render(added)}{' too' * bool(order)}"
    return offer(evidence, message, build, _SORTABLE.assess(evidence, queries))


def _orders(evidence: Evidence, query: Query) -> tuple[tuple[Order, ...], tuple[Order, ...]]:
    """The order in force, and the keys that it lacks."""
    order = keys.order_in_force(evidence.schema, query)
    return order, orders.made_unique(evidence.schema, query, order)


def _assumed_key(evidence: Evidence, query: Query) -> str:
    """Django assumes an `id` in a table that it did not make. Only whole rows prove it is there."""
    model, added = evidence.schema[query.model], _orders(evidence, query)[1]
    if query.orm != "django" or query.shape == "rows":
        return ""
    is_assumed = any(key.column == "id" and not model.fields["id"].site for key in added)
    classes = filter(None, map(evidence.index.find_class, (model.key, *model.bases)))
    if (
        is_assumed
        and "id" not in query.columns
        and any(is_unmanaged(evidence.index, c) for c in classes)
    ):
        return f"`{model.name}` is not managed and declares no key, so its table may have no `id`"
    return ""


# Makes the edit, and gives the expression that it sorts.
Way = Callable[[Snippet, "Occurrence[Page]"], NodeRef]


def _way(evidence: Evidence, seen: Occurrence[Page]) -> tuple[Way, Occurrence[Page]]:
    query, added = seen.action.query, _orders(evidence, seen.action.query)[1]
    require(dialect_of(query.orm).pages.editable and not query.combined and query.distinct != "on")
    require(added and all(key.column in evidence.schema[query.model].fields for key in added))
    if query.distinct and query.columns and query.model not in query.columns:
        require(all(key.column in query.columns for key in added))  # PostgreSQL takes no other
    # The key's table must be one that the query still selects from.
    is_own = (":" not in column or column == query.model for column in query.columns)
    require(query.joins or not query.columns or any(is_own))
    for way in (_in_order, _at_page, _in_view):
        try:
            way(Snippet(evidence), seen)
            return way, seen
        except Unfixable:
            continue
    raise Unfixable


def _in_order(snippet: Snippet, seen: Occurrence[Page]) -> NodeRef:
    """Add the key to the call or declaration that gives the order."""
    evidence, query = snippet.evidence, seen.action.query
    require(query.order)
    ref, added = snippet.at(query.order_site), _orders(evidence, query)[1]
    sharing = evidence.derived(_by_order_site).get(ref.site, ())
    require(all(one.model == query.model and _is_alike(one, query) for one in sharing))
    if isinstance(ref.node, facts.Assign) and last_name(ref.node.targets[0]) == "ordering":
        ref = ref.child(ref.node.value or ref.node)
    node = ref.node
    if isinstance(node, facts.Constant):
        snippet.edit(ref.site, f"({ref.text}, {_listed(snippet, ref, query, added)})")
        return ref
    if isinstance(node, facts.Display):
        items = node.items
    else:
        require(isinstance(node, facts.Call) and last_name(node) == "order_by")
        items = getattr(node, "args", ())
        require(all(isinstance(one, facts.Constant) for one in items) or not _is_generic(ref))
        if dialect_of(query.orm).pages.adds_to_order:  # a later order would come after the key
            chain = (*values.following(rows := _rows(snippet, seen)), *rows.links())
            require(any(link.node is node for link in chain))
        _check_not_regrouped(evidence, ref, query)
        _check_page_left_alone(evidence, [ref, *values.following(ref)][-1], query)
        # A caller out of sight may pass a query that is grouped, or takes distinct values.
        require(not Lineage(evidence, ref, [query]).is_passed)
        is_paged = any(windows.unpaged(link) is not link for link in values.following(ref))
        require(is_paged or not fates.loss(evidence, [ref], query.model))
    require(items and ref.source[items[-1].end : node.end].count(")") <= 1)
    end = Span(ref.site.path, items[-1].end, items[-1].end)
    snippet.edit(end, f", {_listed(snippet, ref, query, added)}")
    return ref


def _by_order_site(evidence: Evidence) -> dict[Span | None, list[Query]]:
    found: dict[Span | None, list[Query]] = {}
    for seen in pages.pages(evidence):
        found.setdefault(seen.action.query.order_site, []).append(seen.action.query)
    return found


def _is_alike(one: Query, other: Query) -> bool:
    """Whether the same keys make both unique: a group or a distinct row has its own."""

    def parts(query: Query) -> object:
        return query.group, query.columns if query.distinct and query.shape != "rows" else ()

    return parts(one) == parts(other)


def _rows(snippet: Snippet, seen: Occurrence[Page]) -> NodeRef:
    """The expression that the page is taken from."""
    if seen.action.pager:
        require(windows.only_queries(snippet.evidence, seen))
        return windows.paginator_rows(snippet.evidence, seen)
    ref, query = snippet.at(seen.event.site), seen.action.query
    whole = [ref, *values.following(ref)][-1]
    steps = [link for link in whole.links() if windows.unpaged(link) is not link]
    bounds = [bound.site for bound in (query.limit, query.offset) if bound and bound.site]
    require(steps and all(whole.site.holds(site) for site in bounds))
    return windows.unpaged(steps[-1])


def _at_page(snippet: Snippet, seen: Occurrence[Page]) -> NodeRef:
    """Sort the query as it is given to the paginator or the limit, for every caller alike."""
    evidence, query = snippet.evidence, seen.action.query
    rows, group = _rows(snippet, seen), windows.pages_at(evidence, seen)
    queries = [one.action.query for one in group]
    lineage = Lineage(evidence, rows, queries)
    require(not lineage.objection and all(_is_alike(one, query) for one in queries))
    require(not any(one.combined or one.distinct == "on" or one.inner for one in queries))
    # Only a `select()` takes an order once it has a limit.
    is_limited = any(windows.unpaged(step) is not step for step in lineage.steps)
    require(not is_limited or all(one.style == "select" for one in queries))
    if _is_generic(rows):
        require(references.are_all_callers_seen(evidence, rows.functions[0].name, group))
    require(not loading.may_be_loaded(evidence, rows, queries))
    _check_page_left_alone(evidence, rows, query)
    order, added = _orders(evidence, query)
    for one in queries:
        require(all(key.column in evidence.schema[one.model].fields for key in added))
    if dialect_of(query.orm).pages.adds_to_order:
        # An order that is set after the limit would come second.
        later = (s for q in queries if (s := q.order_site) and s.path == rows.site.path)
        statement = rows.statement.site
        require(not any(statement.holds(site) and site.end > rows.node.end for site in later))
        require(all(one.action.after is None or one.action.skips for one in group))
        owner = _owner(snippet, rows, queries)
        _append(snippet, rows, _listed(snippet, rows, query, added, owner))
        return rows
    # A new order replaces the old, so every branch must be known to have the same.
    require(seen.action.pager or not lineage.doubt or _begins_here(rows, queries))
    require(all(_orders(evidence, one)[0] == order for one in queries))
    require(query.orm != "peewee" or all(one.model == query.model for one in queries))
    _append(snippet, rows, _whole_order(snippet, rows, query))
    return rows


def _check_page_left_alone(evidence: Evidence, rows: NodeRef, query: Query) -> None:
    """What is built on the page must not bring the key into play."""
    starts = [rows, *list(values.following(rows))[-1:]]
    calls = (call for one in starts for call in escapes.later_calls(evidence, one, query.model))
    later = {last_name(call.node) for call in calls}
    require("order_by" not in later or not dialect_of(query.orm).pages.adds_to_order)
    is_merged = query.distinct or not later.isdisjoint(_GROUPING)
    require(query.shape != "rows" or not is_merged or later.isdisjoint(_PROJECTING))


def _begins_here(rows: NodeRef, queries: list[Query]) -> bool:
    return all(rows.site.holds(query.origin) for query in queries)


def _is_generic(ref: NodeRef) -> bool:
    """Whether the query is one that callers or subclasses give to this function."""
    pending, seen = [ref], set()
    for current in pending:
        first = list(current.links())[-1]
        if last_name(first.node) == "super":
            return True
        if isinstance(first.node, facts.Name) and first.functions and first.node not in seen:
            seen.add(first.node)
            is_query = first is current or values.next_call(first) is not None
            for bound in variables.reaching(first, first.node.id) if is_query else ():
                if isinstance(bound.node, facts.Parameter):
                    call = values.next_call(first)
                    is_session = call is not None and last_name(call.node) == "query"
                    if not is_session and first.node.id not in ("self", "cls"):
                        return True
                elif value := getattr(bound.node, "value", None):
                    pending.append(bound.child(value))
    return False


def _in_view(snippet: Snippet, seen: Occurrence[Page]) -> NodeRef:
    """Where a framework takes the page, sort the query that the view's class gives it."""
    evidence, query = snippet.evidence, seen.action.query
    require(not dialect_of(query.orm).pages.adds_to_order and seen.action.pager)
    ref = snippet.at(seen.action.subject)
    sharing = [s.action.query for s in pages.pages(evidence) if s.action.subject == ref.site]
    sharing += [
        s.action.query
        for s in pages.pages(evidence)
        if s.root == seen.root and s.event.site == seen.event.site
    ]
    require(all(one.model == query.model and _is_alike(one, query) for one in sharing))
    require(all(_orders(evidence, one)[0] == _orders(evidence, query)[0] for one in sharing))
    if isinstance(ref.node, facts.Assign) and ref.node.value:
        require(last_name(ref.node.targets[0]) == "queryset")
        ref = ref.child(ref.node.value)
    require(isinstance(ref.node, facts.Call | facts.Attribute | facts.Name))
    if values.variable_of(ref):
        # Other branches may change the variable too, so the order goes where it is returned.
        returned = [use for use in values.uses_of(ref) if type(use.statement.node) is facts.Exit]
        require(len(returned) == 1 and returned[0].parent is not None)
        ref = returned[0]
    require(ref.parent and isinstance(ref.parent.node, facts.Exit | facts.Assign))
    if _is_generic(ref):
        cls = calls.class_of(evidence.index, ref)
        require(cls and cls.key == seen.root.key and not references.subclasses(evidence, cls))
    _check_not_regrouped(evidence, ref, query)
    _append(snippet, ref, _whole_order(snippet, ref, query))
    return ref


def _append(snippet: Snippet, ref: NodeRef, listed: str) -> None:
    if last_name(ref.node) == "order_by" and getattr(ref.node, "args", None) == ():
        snippet.edit(Span(ref.site.path, ref.node.end - 1, ref.node.end - 1), listed)
    else:
        snippet.append(ref, f".order_by({listed})")


def _whole_order(snippet: Snippet, ref: NodeRef, query: Query) -> str:
    """The order in force with its key, for an ORM in which `order_by` replaces the order."""
    model = snippet.evidence.schema[query.model]
    order, added = _orders(snippet.evidence, query)
    require(not has_unread_manager(snippet.evidence, query))
    require("reverse" not in query.steps)  # it would turn the new order round too
    require(all(key.column not in ("", "?") and not key.nulls for key in order))
    if query.order is None and order:  # as it is written: "author" may differ from "author_id"
        order = tuple(Order(name.lstrip("-+"), name.startswith("-")) for name in model.ordering)
    else:
        for key in order:
            passed = snippet.evidence.schema.follow(model.key, key.column)
            require(len(passed) <= key.column.count(".") and ":" not in key.column)
    return _listed(snippet, ref, query, order + added)


def _listed(
    snippet: Snippet, ref: NodeRef, query: Query, wanted: tuple[Order, ...], owner: str = ""
) -> str:
    if query.orm in ("sqlalchemy", "peewee"):
        owner = owner or _owner(snippet, ref, [query])
    dialect = dialect_of(query.orm).pages
    return ", ".join(dialect.sort_key(snippet, ref, owner, key) for key in wanted)


def _owner(snippet: Snippet, ref: NodeRef, queries: list[Query]) -> str:
    """What names the queries' model at the place: its class, an alias, `cls` or `self.model`."""
    named = {_own_name(snippet, ref, query) for query in queries}
    if len(named) == 1 and "" not in named:
        return named.pop()
    require(len({query.model for query in queries}) == 1)
    require(all(name == "" or name.startswith("self.") for name in named))
    return snippet.project(ref, queries[0].model)


def _own_name(snippet: Snippet, ref: NodeRef, query: Query) -> str:
    """The variable or attribute that the query selects from; "" if that is the model's class."""
    evidence, origin = snippet.evidence, snippet.at(query.origin)
    if query.parent:
        return ""
    entity = _entity(origin, query)
    first = list(entity.links())[-1]
    if entity.text.startswith("self.") and _is_same_object(evidence, origin, ref):
        return entity.text
    binders = variables.mentions(origin, first.text)[1] if origin.functions else []
    if len(binders) == 1 and origin.functions[:1] == ref.functions[:1] and first == entity:
        return entity.text
    # Under an alias, the class itself would name another copy of the table.
    found = evidence.index.resolve(entity.module, entity.node) if not binders else None
    is_class = isinstance(entity.node, facts.Name | facts.Attribute) and isinstance(
        found, ClassInfo
    )
    require(is_class or not any(word in origin.source for word in _ALIASING))
    require(not isinstance(found, Variable) or first != entity)
    return ""


def _entity(origin: NodeRef, query: Query) -> NodeRef:
    """The `M` of `select(M)`, `session.query(M.column)`, `M.query` and Peewee's `M.select()`."""
    node, call = origin.node, origin.method_call
    if call and query.orm == "peewee":
        return call[0]
    entity = origin.child(node.args[0]) if isinstance(node, facts.Call) and node.args else origin
    is_member = entity == origin or query.shape != "rows"
    inner = entity.node
    return entity.child(inner.value) if is_member and isinstance(inner, facts.Attribute) else entity


def _is_same_object(evidence: Evidence, origin: NodeRef, ref: NodeRef) -> bool:
    """Whether `self` at both places is an object of one family of classes."""
    first, second = calls.class_of(evidence.index, origin), calls.class_of(evidence.index, ref)
    is_method = bool(ref.functions) and any(p.name == "self" for p in ref.functions[0].parameters)
    return bool(is_method and first and second and second in evidence.index.mro(first))


def _check_not_regrouped(evidence: Evidence, ordered: NodeRef, query: Query) -> None:
    """A sort key becomes part of what another use of the query groups, or takes as distinct."""
    if query.group or (query.shape != "rows" and query.distinct):
        return
    if query.shape != "rows":
        later = escapes.later_calls(evidence, ordered, query.model)
        require(_GROUPING.isdisjoint(last_name(call.node) for call in later))
    for use in escapes.users(evidence, [ordered], query.model, _KEEPING):
        after = set(escapes.methods_after(use))
        if after & (_PROJECTING | _GROUPING) - _KEEPING:
            after.update(last_name(c.node) for c in escapes.later_calls(evidence, use, query.model))
        require(not (after & _PROJECTING and (after & _GROUPING or query.distinct)))
        require("order_by_extend" not in after)
        require(query.order or not after & _COMBINING)
