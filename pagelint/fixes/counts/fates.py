"""Where a query goes after the place at which a fix changes it: an allow-list of its uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from pagelint.fixes import references
from pagelint.fixes.counts import escapes
from pagelint.fixes.steps import KINDS
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import values, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

# It is still a query, whose next uses are among the others; or its rows are fetched here; or it
# goes to code out of sight, which may build anything on it.
Fate = Literal["kept", "loaded", "lost"]

_LAZY = KINDS.keys() - {"count", "first", "one", "scalar", "scalars", "execute"}
_PAGING = {"page", "get_page", "object_list"}
_LOADING = {"list", "tuple", "set", "sorted", "reversed", "iter", "enumerate", "zip", "len", "bool"}
_LOADING |= {"any", "all", "sum", "min", "max", "map", "chain", "execute", "scalars", "exec"}
_LOADING |= {"paginate", "paginate_queryset", "prefetch", "prefetch_related_objects", "extend"}
_PASSING = ("Paginator", "filter_queryset")
_SHOWING = ("render", "template", "context", "serializer", "table")
_WRAPPERS = (facts.Display, facts.Dictionary, facts.Conditional, facts.Boolean)
_READERS = (facts.For, facts.Clause, facts.Await, facts.Unary, facts.Compare, facts.Starred)


def of_query(
    evidence: Evidence, starts: list[NodeRef], model: str, pages: bool = True
) -> Iterator[tuple[NodeRef, Fate]]:
    """Each use of the queries, and of the queries, paginators and pages that are made from them."""
    pending, seen, is_page = starts, set(starts), False
    while pending and (pages or not is_page):
        uses, pending = list(escapes.users(evidence, pending, model, _LAZY)), []
        for use in uses:
            end, names = [use, *values.following(use)][-1], set(escapes.methods_after(use))
            if not names <= _LAZY | _PAGING:
                continue  # it gives something else, such as a number
            call, fate = _call_of(end), fate_of(evidence, end)
            is_cut = any(type(one.node) is facts.Subscript for one in values.following(use))
            # Code that is given a page has little left to do but to read it.
            yield end, "loaded" if fate == "lost" and (is_page or is_cut) else fate
            onward = call if call and last_name(call.node).endswith("Paginator") else end
            if (onward is call or is_cut or names & _PAGING) and onward not in seen:
                seen.add(onward)
                pending.append(onward)
        is_page = True


def _call_of(value: NodeRef) -> NodeRef | None:
    """The call that it is an argument of."""
    outer = (
        value.parent.parent
        if isinstance(value.holder, facts.Keyword) and value.parent
        else value.parent
    )
    return outer if outer and isinstance(outer.node, facts.Call) else None


def fate_of(evidence: Evidence, end: NodeRef) -> Fate:
    holder, call = end.holder, _call_of(end)
    if call is not None:
        name = last_name(call.node)
        if name.endswith(_PASSING) or name in KINDS.keys() - _LOADING:
            return "kept"
        if escapes.parameters_given(evidence, end):
            return "kept"
        made = evidence.index.library_name(call.module, getattr(call.node, "func", None))
        if name in _LOADING or made.endswith(("Table", "Serializer")):
            return "loaded"
    elif isinstance(holder, _READERS) or getattr(holder, "test", None) is end.node:
        return "loaded"
    elif end.block is not None or values.variable_of(end):
        return "kept"
    elif isinstance(holder, facts.Assign) and all(map(path_of, holder.targets)):
        is_read = all(_is_only_code(evidence, last_name(one)) for one in holder.targets)
        return "kept" if is_read or _is_for_view(evidence, end) else "lost"
    elif isinstance(holder, facts.Exit):
        is_kept = _is_for_view(evidence, end) or evidence.derived(_is_called, end.functions[0].name)
        return "kept" if is_kept else "lost"
    elif isinstance(holder, facts.Conditional | facts.Boolean) and end.parent:
        return "lost" if fate_of(evidence, end.parent) != "loaded" else "loaded"
    return "kept" if _is_for_view(evidence, end) or _is_shown(end) else "lost"


def _is_for_view(evidence: Evidence, ref: NodeRef) -> bool:
    """Whether it is in a class that a framework asks for its rows."""
    cls = class_of(evidence.index, ref)
    bases = evidence.index.library_bases(cls) if cls else ()
    return any(word in base for base in bases for word in ("View", "Admin", "Resource", "Feed"))


def _is_only_code(evidence: Evidence, name: str) -> bool:
    """Whether no string says the name, as one does for `getattr`."""
    with suppress(Unfixable):
        return not any(type(use.node) is facts.Constant for use in references.uses(evidence, name))
    return False


def _is_called(evidence: Evidence, name: str) -> bool:
    """Whether each mention of the function is a call, and there is one."""
    try:
        uses = [use for use in references.uses(evidence, name) if not _is_a_relation(use)]
    except Unfixable:
        return False
    is_hook = name == "get_queryset"
    calls = [getattr(use.holder, "func", None) is use.node for use in uses]
    return bool(calls) and all(calls) and not is_hook


def _is_a_relation(use: NodeRef) -> bool:
    return getattr(use.holder, "name", "") in ("related_name", "backref", "back_populates")


def _is_shown(end: NodeRef) -> bool:
    """Whether it is given a name in a function that fills a template or a serializer."""
    if not end.functions or not (values.label_of(end) or _call_of(end)):
        return False
    scope = variables.function_of(end)
    called = (one.node for one in variables.below(scope) if isinstance(one.node, facts.Call))
    names = [end.functions[-1].name, *map(last_name, called)]
    return any(word in name.lower() for name in names for word in _SHOWING)


def loss(evidence: Evidence, starts: list[NodeRef], model: str) -> str:
    """Why other code may build on the queries in ways that can't be seen; "" if none can."""
    # A page is never lost, and a shared paginator would lead to all its callers.
    lost = (use for use, fate in of_query(evidence, starts, model, pages=False) if fate == "lost")
    return next((f"{evidence.quote(use.site)} goes to code out of sight" for use in lost), "")


def handed_out(evidence: Evidence, start: NodeRef, group: Sequence[Occurrence[Any]]) -> str:
    """Why a caller out of sight may build on the query, though it has its limit; "" if none can."""
    # What a framework calls, it also takes the result of.
    if all(seen.root.handler or seen.root.kind != "function" for seen in group):
        return ""
    query, pending = group[0].action.query, [start]
    for one in pending:
        # The callers of one paginator share its page.
        name, pages = evidence.derived(_follow_out, one, query.orm, query.model)
        if name:
            return f"`{name}` returns the query to callers out of sight, which may build on it"
        pending += [page for page in pages if page not in pending]
    return ""


def _follow_out(
    evidence: Evidence, start: NodeRef, orm: str, model: str
) -> tuple[str, list[NodeRef]]:
    """The function that returns the query to outsiders, or else the pages that are cut from it."""
    stays_lazy = orm in ("django", "tortoise")  # through `all()` and a slice
    lazy = _LAZY if stays_lazy else _LAZY - {"all"}
    lazy = lazy if orm == "peewee" else lazy - {"paginate"}
    pages: list[NodeRef] = []
    for use in escapes.users(evidence, [start], model, lazy):
        chain = [use, *values.following(use)]
        cuts = [link.node for link in chain[1:] if isinstance(link.node, facts.Subscript)]
        is_run = any(not stays_lazy or type(cut.index) is not facts.Slice for cut in cuts)
        if is_run or not lazy.issuperset(escapes.methods_after(use)):
            continue
        end = chain[-1]
        pages += [end] * (bool(cuts) and end not in pages)
        while end.parent and isinstance(end.holder, _WRAPPERS):
            end = end.parent
        is_returned = isinstance(end.holder, facts.Exit) and end.functions
        if is_returned and _is_for_outsiders(evidence, end, model):
            return end.functions[0].name, []
    return "", pages


def _is_for_outsiders(evidence: Evidence, inside: NodeRef, model: str) -> bool:
    """Whether the function around the node is public, and nothing in sight calls it."""
    function = inside.functions[0]
    if function.name.startswith("_") or _is_for_view(evidence, inside):
        return False
    sites = references.occurrences(evidence, function.name)
    is_method = class_of(evidence.index, inside) is not None
    if is_method and not all(site.path.endswith(".py") for site in sites):
        return False  # a template, which only reads the rows
    with suppress(Unfixable):
        if any("property" in last_name(one) for one in function.decorators):
            reads = references.uses(evidence, function.name)
            return not any(isinstance(read.node, facts.Attribute) for read in reads)
        return not any(escapes.calls_of(evidence, inside, model))
    return True
