"""PGL201's code: a seek in the query's own order, its cursor, and the lines of the view."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.counts import numbers
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.lineage import passed_for
from pagelint.fixes.pages import indexes, page_objects, windows
from pagelint.fixes.pages.plan import Key, Plan, narrowed, plan_for
from pagelint.fixes.pages.snippet import Snippet, show, top_of
from pagelint.fixes.pages.windows import Retired
from pagelint.flow.database import joins
from pagelint.flow.events.pages import OfferedOrders, Page, Paging
from pagelint.project.symbols import ClassInfo, Variable, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import calls, nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_MOST_CALLERS = 3
_QUERY_STRINGS = ("GET", "args", "query_params", "params")
_JSON = ("jsonify", "JsonResponse", "JSONResponse", "ORJSONResponse", "Response", "json_response")
_READING_PAGES = ("paginate_queryset", "paginator", "get_paginated_response")
_PAGE_NUMBERS = ("count", "page", "offset")
_VIEW_OPTIONS = ("page_size", "page_size_query_param", "max_page_size")
_OWN_PAGING = ("get_paginator", "paginate_queryset", "paginator_class", "paginate_orphans")


@dataclass(frozen=True)
class Helpers:
    """The code of the two functions that every seek has, and their names."""

    cursor: str
    seek: str
    code: str


def seek(evidence: Evidence, seen: Occurrence[Page]) -> Fix | None:
    group, pager = windows.pages_at(evidence, seen), seen.action.pager
    try:
        require(dialect_of(seen.action.query.orm).pages.editable)
        plan = plan_for(evidence, [one.action.query for one in group])
    except Unfixable:
        return None

    def build(snippet: Snippet) -> None:
        require(windows.only_queries(evidence, seen))
        require(not any(_lets_client_sort(one) for one in group))
        if pager is None or pager.paginator.cursor_as == "query":
            _by_hand(snippet, seen, plan)
        elif pager.own:
            raise Unfixable
        elif pager.paginator.cursor_as in ("class", "decorator"):
            _cursor_class(snippet, group, plan)
        elif pager.paginator.cursor_as == "paginator":
            (_list_view if pager.view else _paginator)(snippet, group, plan)
        else:
            require(pager.paginator.cursor_as == "page")
            _flask(snippet, seen, plan)
        snippet.notes += indexes.for_seek(evidence, plan)

    return show(evidence, "Seek past the last row of the page before", build)


def _lets_client_sort(seen: Occurrence[Page]) -> bool:
    offers = (event.action for event in seen.trace.events)
    return any(isinstance(o, OfferedOrders) and o.applies_to(seen.action.query) for o in offers)


def _helpers(snippet: Snippet, ref: NodeRef, plan: Plan) -> Helpers:
    top, dialect = top_of(ref), dialect_of(plan.query.orm).pages
    cursor, seek = (snippet.fresh(ref, f"{plan.noun}_{word}") for word in ("cursor", "seek"))
    dumps, loads = (snippet.library(top, name, "json") for name in ("dumps", "loads"))
    encode, decode = (
        snippet.library(top, f"urlsafe_b64{way}code", "base64") for way in ("en", "de")
    )
    written, read = zip(*(_coded(snippet, top, key) for key in plan.keys), strict=True)
    lasts = ", ".join(key.last for key in plan.keys)
    errors = "ArithmeticError, AttributeError, TypeError, ValueError"
    if not any(key.type in ("decimal.Decimal", "uuid.UUID") for key in plan.keys):
        errors = "TypeError, ValueError"
    lines = [
        f"def {cursor}(row):",
        f"    values = [{', '.join(written)}]",
        f"    return {encode}({dumps}(values).encode()).decode()\n\n",
        f"def {seek}(rows, cursor):",
        f"    rows = rows{dialect.order_by(snippet, top, plan)}",
        "    try:",
        f"        [{lasts}] = {loads}({decode}(cursor))",
        *(f"        {key.last} = {value}" for key, value in zip(plan.keys, read, strict=True)),
        f"    except ({errors}):  # no cursor: the first page",
        "        return rows",
        narrowed("    return rows", *dialect.after(snippet, top, plan)),
    ]
    return Helpers(cursor, seek, "\n".join(lines))


def _coded(snippet: Snippet, top: NodeRef, key: Key) -> tuple[str, str]:
    """Code that puts a key's value into JSON, and code that takes it out again."""
    require(key.type)
    module, _, name = key.type.rpartition(".")
    value = f"row.{key.attribute}"
    if not module:
        return f"str({value})" if name == "str" else value, f"{name}({key.last})"
    maker = snippet.library(top, name, module)
    if module == "datetime":
        return f"{value}.isoformat()", f"{maker}.fromisoformat({key.last})"
    return f"str({value})", f"{maker}({key.last})"


def _request_read(given: list[NodeRef]) -> tuple[str, str] | None:
    """The query string that the values are read from, and the name that is read, as code."""
    for ref in (one for value in given for one in variables.below(value)):
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Subscript) and last_name(node.value) in _QUERY_STRINGS:
            return ref.text_of(node.value), ref.text_of(node.index)
        is_get = call and call[1] == "get" and last_name(call[0].node) in _QUERY_STRINGS
        if call and is_get and isinstance(node, facts.Call) and node.args:
            return call[0].text, ref.text_of(node.args[0])
    return None


def _by_hand(snippet: Snippet, seen: Occurrence[Page], plan: Plan) -> None:
    window = windows.window_at(snippet.at(seen.event.site))
    ref, load = window.whole, windows.load_of(window.whole)
    require(ref.functions and values.next_call(load.whole) is None)
    retired = Retired(window.position, windows.words(window.size), [ref.site])
    cursor = _cursor_for(snippet, windows.pages_at(snippet.evidence, seen), retired, 0)
    helpers = _helpers(snippet, ref, plan)
    snippet.define(ref, helpers.code)
    limited = dialect_of(plan.query.orm).pages.limited(window.size, ref)
    snippet.replace(ref, f"{helpers.seek}({window.rows.text}, {cursor}){limited}")
    is_list = load.awaited or last_name(load.whole.node) in ("list", "all")
    has_rows = is_list or plan.query.orm == "django"
    if has_rows and _send_cursor(snippet, load.whole, helpers.cursor, is_list):
        return
    group = windows.pages_at(snippet.evidence, seen)
    require(values.is_returned(load.whole) and not ref.functions[0].decorators)
    # A view that sent no cursor would leave its client with the first page.
    require(not any(one.root.handler and not one.event.depth for one in group))
    callers = {one.event.chain[:-1] for one in group} - {()}
    for chain in callers:
        require(len(chain) == 1 and is_list and isinstance(load.whole.holder, facts.Exit))
        call = snippet.at(chain[0])
        name = _beside_callee(snippet, call, helpers.cursor, ref)
        require(_send_cursor(snippet, numbers.awaited(call), name, is_list))
    if not callers:
        snippet.notes.append(
            f"give the client `{helpers.cursor}(row)` for the page's last row, to send as `after`."
        )


def _beside_callee(snippet: Snippet, call: NodeRef, name: str, home: NodeRef) -> str:
    """How a caller says a new name of the called function's module."""
    if call.site.path == home.site.path:
        return name
    callee = home.functions[0]
    imported = (one for one in call.module.body if isinstance(one, facts.Import))
    source = next((one for one in imported if one.member == callee.name and not one.level), None)
    if source is None or snippet.evidence.index.imported(call.site.path, source) is not (
        home.module.names.get(callee.name)
    ):
        raise Unfixable
    return snippet.library(call, name, source.module)


def _cursor_for(
    snippet: Snippet, group: list[Occurrence[Page]], retired: Retired, depth: int
) -> str:
    """Code for the cursor, which comes from wherever the position came from."""
    retired.remove(snippet)
    require(not retired.loops and depth <= _MOST_CALLERS)
    if read := _request_read(retired.values):
        require(not retired.parameters)
        return f"{read[0]}.get({snippet.string(retired.values[0], 'after')})"
    require(len(retired.parameters) == 1)
    (bound,) = retired.parameters
    parameter, function = bound.node, bound.parent.node if bound.parent else None
    assert isinstance(parameter, facts.Parameter) and isinstance(function, facts.Function)
    name = snippet.fresh(retired.values[0], "after")
    later = function.parameters[function.parameters.index(parameter) + 1 :]
    is_optional = all(one.default or one.kind != "plain" for one in later)
    require(is_optional or not parameter.default)
    own = [seen for seen in group if len(seen.event.chain) == depth + 1]
    if any(references.uses(snippet.evidence, function.name)):
        require(not any(seen.root.handler for seen in own))
        _change_callers(snippet, group, bound, name, depth)
    else:
        require(own)
        if any(seen.root.handler for seen in own):
            # Only a typed parameter is known to come from the query string.
            routes = "".join(map(bound.text_of, function.decorators))
            require(parameter.annotation and routes and parameter.name not in windows.words(routes))
            require(is_optional)
    default = (" = None" if parameter.annotation else "=None") * is_optional
    snippet.edit(bound.site, f"{name}{': str | None' * bool(parameter.annotation)}{default}")
    return name


def _change_callers(
    snippet: Snippet, group: list[Occurrence[Page]], bound: NodeRef, name: str, depth: int
) -> None:
    """Each caller passes a cursor where it passed the position."""
    evidence, function = snippet.evidence, getattr(bound.holder, "name", "")
    assert isinstance(bound.node, facts.Parameter)
    require(len(list(references.definitions(evidence, function))) == 1)
    require(references.are_all_callers_seen(evidence, function, group))
    for given in passed_for(evidence, bound, bound.node):
        call = given.parent
        assert call is not None and isinstance(call.node, facts.Call)
        require(call.functions)
        named = next((one for one in call.node.keywords if one.value is given.node), None)
        arguments = (*call.node.args, *(one.value for one in call.node.keywords))
        others = (call.text_of(one) for one in arguments if one is not given.node)
        kept = windows.words(" ".join(others))
        retired = Retired((given,), kept, [given.site])
        cursor = _cursor_for(snippet, group, retired, depth + 1)
        snippet.edit(call.module.site(named or given.node), f"{name}={cursor}" if named else cursor)


def _send_cursor(snippet: Snippet, page: NodeRef, cursor: str, is_list: bool) -> bool:
    """Add the next page's cursor to the one dictionary that reports the page, if there is one."""
    name = values.variable_of(page)
    uses = values.uses_of(page) if name else []
    holders = {o.node: o for use in uses for o in use.upwards() if type(o.node) is facts.Dictionary}
    function = page.functions[0]
    # A declared response would drop an entry that it does not know.
    is_declared = "response" in "".join(map(page.text_of, function.decorators))
    if len(holders) != 1 or is_declared or last_name(function.returns) not in ("", "dict"):
        return False
    (holder,) = holders.values()
    # A template would go on linking to page numbers, and other code may drop the entry.
    ends = [one for one in values.holders(holder) if not values.variable_of(one)]
    is_sent = (type(one.holder) is facts.Exit or last_name(one.holder) in _JSON for one in ends)
    if not all(is_sent) or "context" in function.name:
        return False
    assert isinstance(holder.node, facts.Dictionary)
    entries = zip(holder.node.keys, map(holder.module.site, holder.node.values), strict=True)
    key = next((key for key, site in entries if any(site.holds(u.site) for u in uses)), None)
    if key is None or "next" in (getattr(one, "value", None) for one in holder.node.keys):
        return False
    rows = name if is_list else f"list({name})"
    entry = f"{snippet.string(holder, 'next')}: {cursor}({rows}[-1]) if {name} else None"
    windows.add_before(snippet, holder.module.site(key), entry)
    return True


def _page_class(snippet: Snippet, ref: NodeRef, plan: Plan, members: str, run: str = "") -> str:
    """Defines a page that offers what the paginator's did, with the cursor as the next number."""
    helpers, dialect = _helpers(snippet, ref, plan), dialect_of(plan.query.orm).pages
    name = snippet.fresh(ref, f"{plan.noun.title().replace('_', '')}Page")
    # SQLAlchemy folds a join's repeats together, so a short page would pass for the last.
    repeats = any(not one.pinned for one in joins.to_many(snippet.evidence.schema, plan.query))
    require(not repeats or plan.query.distinct or plan.query.orm == "django")
    found = f"{helpers.seek}(rows, cursor){dialect.limited('size + 1', None)}"
    snippet.define(
        ref,
        f"{helpers.code}\n\n\nclass {name}(list):\n"
        "    def __init__(self, rows, cursor, size):\n"
        f"        found = {(run or 'list({})').format(found)}\n"
        "        super().__init__(found[:size])\n"
        f"        self.cursor = {helpers.cursor}(self[-1]) if len(found) > size else None\n"
        + members,
    )
    return name


def _cursor_in_place(snippet: Snippet, number: NodeRef, size: str, gone: list[Span]) -> str:
    """Code that reads the cursor under the name that the page number had."""
    retired = Retired((number,), windows.words(size), gone)
    read = _request_read(retired.values)
    if read is None or retired.parameters or retired.loops:
        raise Unfixable
    retired.remove(snippet)
    return f"{read[0]}.get({read[1]})"


def _paginator(snippet: Snippet, group: list[Occurrence[Page]], plan: Plan) -> None:
    made = snippet.at(group[0].event.site)
    call = made.node
    require(made.functions and isinstance(call, facts.Call) and last_name(call) == "Paginator")
    assert isinstance(call, facts.Call)
    rows, size = argument(call, 0, "object_list"), argument(call, 1, "per_page")
    require(rows and size and len(call.args) + len(call.keywords) == 2)
    assert rows and size
    uses = values.uses_of(made)
    asked = [c for c in map(values.next_call, uses) if c and last_name(c.node).endswith("page")]
    require(asked and last_name(asked[0].node) in ("page", "get_page"))
    taken, retry = asked[0], asked[0].statement.parent
    assert isinstance(taken.node, facts.Call)
    # `try: page = paginator.page(n)`, with handlers that only take another page.
    is_retried = retry and isinstance(retry.node, facts.Try) and len(retry.node.body) == 1
    gone = retry.site if retry and is_retried and asked[1:] else taken.site
    require(all(gone.holds(one.site) for one in asked) and len(taken.node.args) == 1)
    others = [use for use in uses if not gone.holds(use.site)]
    removed = page_objects.adapt(snippet, taken, others, page_objects.DJANGO)
    number, sized = taken.child(taken.node.args[0]), made.text_of(size)
    cursor = _cursor_in_place(snippet, number, sized, [gone, *removed])
    name = _page_class(snippet, made, plan, page_objects.DJANGO.members)
    # A `Paginator` also takes its size as a string.
    is_number = isinstance(snippet.evidence.index.constant(made.module, size), int)
    page = f"{name}({made.text_of(rows)}, {cursor}, {sized if is_number else f'int({sized})'})"
    if not values.variable_of(made):
        return snippet.replace(taken, page)
    # The rows' variable may be given another value before the page is taken.
    for read in windows.numbers_in(made.child(rows)):
        binders = variables.mentions(read, read.text)[1]
        require(
            not any(
                call.end < one.node.start < gone.start
                for one in binders
                if not one.site.holds(gone)
            )
        )
    snippet.remove(made.statement.site)
    if gone == taken.site:
        snippet.replace(taken, page)
    else:
        require(values.variable_of(taken))
        snippet.edit(gone, f"{values.variable_of(taken)} = {page}")


def _flask(snippet: Snippet, seen: Occurrence[Page], plan: Plan) -> None:
    ref, rows = snippet.at(seen.event.site), windows.paginator_rows(snippet.evidence, seen)
    call, method = ref.node, ref.method_call
    require(ref.functions and method and isinstance(call, facts.Call))
    assert method and isinstance(call, facts.Call)
    require(all(one.name for one in call.keywords) and len(call.args) <= (rows.node in call.args))
    number, size, most = (keyword(call, name) for name in ("page", "per_page", "max_per_page"))
    request = snippet.library(top_of(ref), "request", "flask")
    sized = ref.text_of(size) if size else ""
    if not sized:
        require(most)
        asked = f"{request}.args.get({snippet.string(ref, 'per_page')}, 20, type=int)"
        sized = f"max({asked}, 1)"
    if most and not (sized.isdigit() and int(sized) <= getattr(most, "value", 0)):
        sized = f"min({sized}, {ref.text_of(most)})"
    removed = page_objects.adapt(snippet, ref, [], page_objects.FLASK)
    cursor = f"{request}.args.get({snippet.string(ref, 'page')})"
    if number:
        cursor = _cursor_in_place(snippet, ref.child(number), sized, [ref.site, *removed])
    run = "{}.all()"
    if rows.node in call.args or rows.node is keyword(call, "select"):
        require(method[0].text in ref.module.names)
        run = f"{method[0].text}.session.scalars({{}}).unique().all()"
    name = _page_class(snippet, ref, plan, page_objects.FLASK.members, run)
    parts = [rows.text, cursor, sized]
    gap = f"\n{ref.indent}" if "\n" in ref.text or len("".join(parts)) > 50 else ""
    listed = f",{gap or ' '}".join(parts).replace("\n", "\n    ")
    snippet.replace(ref, f"{name}({gap}{'    ' * bool(gap)}{listed}{',' * bool(gap)}{gap})")


def _view_class(snippet: Snippet, group: list[Occurrence[Page]]) -> tuple[ClassInfo, NodeRef]:
    """The one view that takes these pages, which no other class inherits from."""
    evidence = snippet.evidence
    views = {seen.action.pager.view for seen in group if seen.action.pager}
    require(len(views) == 1)
    ref = nodes.around(evidence.index, views.pop())
    cls = calls.class_of(evidence.index, ref)
    if cls is None or references.subclasses(evidence, cls) or ref.functions:
        raise Unfixable
    return cls, ref


def _list_view(snippet: Snippet, group: list[Occurrence[Page]], plan: Plan) -> None:
    index, (cls, ref) = snippet.evidence.index, _view_class(snippet, group)
    require(all(base.startswith("django.") for base in index.library_bases(cls)))
    require(not any(index.member(cls, name) for name in _OWN_PAGING))
    page_objects.check_view(snippet, cls, plan.model)
    name = _page_class(snippet, ref, plan, page_objects.DJANGO.members)
    snippet.add_method(
        ref,
        "def paginate_queryset(self, queryset, page_size):\n"
        f"    page = {name}(queryset, self.request.GET.get(self.page_kwarg), int(page_size))\n"
        "    return None, page, page, True",
    )


def _cursor_class(snippet: Snippet, group: list[Occurrence[Page]], plan: Plan) -> None:
    """A library's cursor seeks on the first key alone, and copes with only a few ties in it."""
    pager, first = group[0].action.pager, plan.keys[0]
    assert pager is not None
    require(plan.query.orm == pager.paginator.cursor_orm)
    require(len(plan.keys) == 1 or first.type == "datetime.datetime")
    site = snippet.at(group[0].event.chain[0])
    listed = [snippet.string(site, "-" * key.descending + key.attribute) for key in plan.keys]
    order = f"({', '.join(listed)}{',' * (len(listed) == 1)})"
    module = pager.paginator.calls[0].partition(".")[0] + ".pagination"
    base = snippet.library(top_of(site), "CursorPagination", module)
    if pager.paginator.cursor_as == "decorator":
        decorator = snippet.at(group[0].event.site)
        require(isinstance(decorator.node, facts.Name | facts.Call))
        options = getattr(decorator.node, "keywords", ())
        require(all(one.name == "page_size" for one in options))
        given = ", ".join([base, f"ordering={order}", *map(decorator.text_of, options)])
        called = getattr(decorator.node, "func", decorator.node)
        return snippet.edit(decorator.site, f"{decorator.text_of(called)}({given})")
    index, (cls, ref) = snippet.evidence.index, _view_class(snippet, group)
    require(not index.member(cls, "paginate_queryset"))
    # An extra action may page another query through the same class, or read the page's numbers.
    for node in walk([base.node for base in index.ancestors(cls)], bodies=True):
        require(
            last_name(node) not in _READING_PAGES
            and getattr(node, "name", "") not in _READING_PAGES
        )
        require(not isinstance(node, facts.Constant) or node.value not in _PAGE_NUMBERS)
    snippet.notes.append("the response keeps its `next` and `previous` links, and has no `count`.")
    lines = [f"ordering = {order}", *_page_options(snippet, cls, pager)]
    name = snippet.fresh(ref, f"{plan.noun.title().replace('_', '')}Cursor")
    snippet.define(ref, f"class {name}({base}):\n" + "\n".join(f"    {line}" for line in lines))
    own = cls.names.get("pagination_class")
    if isinstance(own, Variable) and own.value:
        snippet.replace(cls.site(own.value), name)
    else:
        body = next(one for one in ref.upwards() if one.node is cls.node)
        require(cls.node.body.get())
        snippet.insert_before(body.child(cls.node.body.get()[0]), f"pagination_class = {name}")


def _page_options(snippet: Snippet, view: ClassInfo, pager: Paging) -> list[str]:
    """The sizes that the view's own pagination class sets. One with methods can't be replaced."""
    index = snippet.evidence.index
    chosen = index.member(view, "pagination_class")
    found = (
        index.resolve(chosen.scope.module, chosen.value) if isinstance(chosen, Variable) else None
    )
    own = index.ancestors(found) if isinstance(found, ClassInfo) else []
    require(own or pager.name == pager.paginator.name)
    renamed = {"default_limit": "page_size", "max_limit": "max_page_size"}
    options: dict[str, object] = {}
    if pager.paginator.maximum in renamed:  # the client keeps its say in the size
        options = {"page_size_query_param": "limit", "max_page_size": 100}
    for cls in reversed(own):
        for name, member in cls.names.items():
            require(isinstance(member, Variable) and renamed.get(name, name) in _VIEW_OPTIONS)
            assert isinstance(member, Variable)
            value = index.constant(member.scope, member.value)
            require(isinstance(value, int | str))
            options[renamed.get(name, name)] = value
    return [f"{name} = {value!r}".replace("'", '"') for name, value in options.items()]
