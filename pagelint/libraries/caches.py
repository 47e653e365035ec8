"""Django's cache, Flask-Caching, Redis clients, dictionary memos and `functools`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pagelint.flow.events.caching import (
    Aggregated,
    CacheDrop,
    CacheRead,
    CacheWrite,
    Memoised,
    Store,
)
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls
from pagelint.flow.stored.inputs import Context, reach
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    AggregateResult,
    Choice,
    Const,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Term,
    Text,
    Unknown,
    Value,
    options,
    string,
)
from pagelint.project import decorators, hints
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, values
from pagelint.syntax.calls import is_self
from pagelint.syntax.usage import path_of

LIBRARY = Library()
_REDIS = [
    *(
        f"{package}.{name}"
        for package in ("redis", "valkey", "aioredis")
        for name in ("Redis", "StrictRedis", "Valkey", "RedisCluster", "from_url")
    ),
    "django_redis.get_redis_connection",
    "flask_redis.FlaskRedis",
]
# What the constructors below give. No import can have these names.
_CLIENTS: dict[str, Store] = {"redis.client()": "redis", "flask_caching.client()": "flask"}
_REDIS_EXPIRIES = ("ex", "px", "exat", "pxat", "keepttl")
# With any of these, the project decides for itself when an entry is served.
_OWN_GATES = ("unless", "make_cache_key", "make_name", "is_stale", "forced_update")

# A list view's options that let the client filter, and the parameter if it is no field's name.
_CLIENT_FILTERS = {"filterset_fields": "", "filterset_class": "", "search_fields": "search"}


@LIBRARY.function(*_REDIS, *(f"type:{name}" for name in _REDIS))
def _redis(frame: Frame, call: Call) -> Value:
    return External("redis.client()")


@LIBRARY.function("flask_caching.Cache", "type:flask_caching.Cache")
def _flask_cache(frame: Frame, call: Call) -> Value:
    return External("flask_caching.client()")


def _store(frame: Frame, owner: Value, receiver: facts.Node | None) -> Store | None:
    if isinstance(owner, External):
        if owner.dotted == "django.core.cache.cache":
            return "django"
        if owner.dotted in _CLIENTS:
            return _CLIENTS[owner.dotted]
    elif not isinstance(owner, Unknown):
        return None
    name = last_name(receiver)
    if name == "caches" or _is_alias_of_caches(frame, receiver):
        return "django"
    return "redis" if hints.REDIS(name) else "cache" if hints.STORE(name) else None


def _is_alias_of_caches(frame: Frame, receiver: facts.Node | None) -> bool:
    """`name = caches["alias"]`, in the function or in the module."""
    if not isinstance(receiver, facts.Name):
        return False
    names = frame.scope.module.names
    if "caches" not in names:
        return False
    uses = (frame.usage.parents.get(load) for load in frame.usage.loads.get("caches", ()))
    statements = [frame.usage.parents.get(use) for use in uses if use is not None]
    return any(
        isinstance(node, facts.Assign)
        and last_name(node.value) == "caches"
        and path_of(node.targets[0]) == receiver.id
        for node in (*statements, getattr(names.get(receiver.id), "node", None))
    )


def _shape(keys: tuple[Value, ...]) -> str:
    def one(key: Value) -> str:
        key = options(key)[0]
        if isinstance(key, Text):
            return "".join(part if isinstance(part, str) else "{}" for part in key.parts)
        return string(key) or "{}"

    shape = " ".join(map(one, keys))
    return shape if any(character.isalnum() for character in shape) else ""


def _entry(call: Call, store: Store) -> tuple[Store, str, Span, tuple[Span, ...]]:
    names = ("name", "key") if call.name.startswith("h") else ("key",)
    if store == "redis" and len(names) == 1:
        names = ("name",)
    keys = tuple(call.get(n, name) or UNKNOWN for n, name in enumerate(names))
    sites = tuple(call.site_of(n, name) for n, name in enumerate(names))
    return store, _shape(keys), call.receiver_site, sites


def _aggregates(value: Value | None) -> Iterator[Aggregated]:
    if isinstance(value, AggregateResult):
        yield Aggregated(value.query, "count" if value.function == "len" else value.function)
    elif isinstance(value, Many):
        if value.query is not None and value.query.group:
            yield Aggregated(value.query, "")
        else:
            yield from _aggregates(value.item)
    elif isinstance(value, Mapping):
        for part in (value.rest, *(held for _, held in value.entries)):
            yield from _aggregates(part)
    elif isinstance(value, Items | Choice | Term):
        parts = getattr(value, "items", None) or getattr(value, "args", None) or options(value)
        for part in parts:
            yield from _aggregates(part) if part is not value else ()


def _stored(frame: Frame, value: Value | None, node: facts.Node | None) -> tuple[Aggregated, ...]:
    found = list(_aggregates(value))
    if not found and isinstance(node, facts.Call) and last_name(node) == "dumps":
        names = (part.id for part in walk(node.args) if isinstance(part, facts.Name))
        found = [aggregate for name in names for aggregate in _aggregates(frame.names.get(name))]
    return tuple(dict.fromkeys(found))


@LIBRARY.method("get", "aget", "hget")
def _get(frame: Frame, owner: Value, call: Call) -> None:
    store = _store(frame, owner, call.receiver) if call.args or call.keywords else None
    # Callers only have a say in an entry that is handed to them.
    if store and (frame.is_root or _list_view(frame) or _is_returned(frame, call.site)):
        frame.emit(CacheRead(*_entry(call, store)), call.site)


def _is_returned(frame: Frame, site: Span) -> bool:
    def search() -> bool:
        frame.index.memo.read(site.path)
        ref = nodes.at(frame.index, site)
        return ref is not None and values.is_returned(ref)

    return frame.index.memo.get(("returned", site), search, False)


@LIBRARY.method("set", "aset", "add", "aadd", "setex", "psetex", "setnx", "hset")
def _set(frame: Frame, owner: Value, call: Call) -> None:
    index = 2 if call.name.endswith(("setex", "hset")) else 1
    aggregates = _stored(frame, call.get(index, "value"), call.node(index, "value"))
    if not aggregates and (view := _list_view(frame)):
        aggregates = _totals_of_list(frame, view, call.site_of(index, "value"))
    if aggregates and (store := _store(frame, owner, call.receiver)):
        value = call.site_of(index, "value")
        frame.emit(
            CacheWrite(*_entry(call, store), value, aggregates, _expires(call, store)), call.site
        )


def _list_view(frame: Frame) -> ClassInfo | None:
    """The view, if this is a method that answers for a list in Django REST framework."""
    if frame.function is None or frame.function.node.name not in ("list", "get"):
        return None
    view = frame.names.get("self")
    bases = frame.index.library_bases(view.cls) if isinstance(view, Instance) else ()
    is_view = any(base.startswith("rest_framework") for base in bases)
    return view.cls if is_view and isinstance(view, Instance) else None


def _totals_of_list(frame: Frame, view: ClassInfo, value: Span) -> tuple[Aggregated, ...]:
    """A paged response holds the total that its paginator took, under the client's filters."""
    context = Context.around(frame.index, frame.schema, value)
    stored = context.at(value) if context else None
    made_by = [ref for _, ref in reach([(context, stored)]).values()] if context and stored else []
    called = {call[1] for ref in made_by if (call := ref.method_call) and is_self(call[0].node)}
    if (
        called.isdisjoint(("list", "get"))
        and not {"paginate_queryset", "filter_queryset"} <= called
    ):
        return ()
    filters: list[tuple[str, Span]] = []
    for option, parameter in _CLIENT_FILTERS.items():
        declared = frame.index.member(view, option)
        if isinstance(declared, Variable) and getattr(declared.value, "value", ...) is not None:
            listed = frame.index.constant(declared.scope, declared.value)
            names = listed if isinstance(listed, tuple) and not parameter else (parameter or "...",)
            filters += [(str(name), declared.site) for name in names]
    actions = (event.action for event in frame.events)
    totals = [
        action.query.but(limit=None, offset=None)
        for action in actions
        if isinstance(action, Count)
        or (isinstance(action, Page) and action.pager and action.pager.counts)
    ]
    return tuple(Aggregated(query, "count", tuple(filters)) for query in totals[:1])


@LIBRARY.method("get_or_set", "aget_or_set")
def _get_or_set(frame: Frame, owner: Value, call: Call) -> None:
    store, default = _store(frame, owner, call.receiver), call.get(1, "default")
    if store is None or default is None:
        return
    node = call.node(1, "default")
    # It runs on a miss alone, so what it does is not this function's cost.
    aside = Frame(frame.machine, frame.scope, frame.function, frame.depth)
    aside.names = dict(frame.names)
    if isinstance(default, Function):
        default = calls.call(aside, default, Call(call.site))
    elif isinstance(node, facts.Attribute) and node.name == "count":
        frame.events[:] = [event for event in frame.events if event.site != frame.site(node)]
        default = calls.evaluate(aside, facts.Call(node.start, node.end, node, (), ()))
    frame.height, frame.cut = max(frame.height, aside.height), frame.cut or aside.cut
    if aggregates := _stored(frame, default, node):
        entry, value = _entry(call, store), call.site_of(1, "default")
        frame.emit(CacheRead(*entry), call.site)
        frame.emit(CacheWrite(*entry, value, aggregates, _expires(call, store)), call.site)


def _expires(call: Call, store: Store) -> bool:
    if store == "redis":
        given = (call.get(None, name) for name in _REDIS_EXPIRIES)
        positional = call.name == "set" and len(call.args) > 2
        return call.open or positional or "setex" in call.name or any(given)
    # Both libraries have a default timeout, and each its own way to say "never".
    never = {"django": NONE, "flask": Const(0)}.get(store)
    return never is None or call.get(2, "timeout") != never


@LIBRARY.method(
    *("delete", "adelete", "delete_many", "adelete_many", "delete_pattern", "unlink", "hdel"),
    *("incr", "decr", "aincr", "adecr", "inc", "dec", "incrby", "decrby", "hincrby"),
    *("expire", "expireat", "pexpire", "touch", "clear", "aclear", "flushdb"),
)
def _drop(frame: Frame, owner: Value, call: Call) -> None:
    if store := _store(frame, owner, call.receiver):
        listed = [k for a in call.args for k in (a.items if isinstance(a, Items) else (a,))]
        keys = listed if call.name in ("delete", "unlink", "delete_many") else listed[:1]
        for key in keys or [UNKNOWN]:
            shape = "" if call.name == "delete_pattern" else _shape((key,))
            sites = (call.site_of(0),) if call.args else ()
            frame.emit(CacheDrop(store, shape, call.receiver_site, sites), call.site)


@LIBRARY.method("__setitem__")
def _remember(frame: Frame, owner: Value, call: Call) -> None:
    """`memo[key] = aggregate`, where the function also asks whether the memo has that key."""
    stored, memo = call.get(1) or UNKNOWN, path_of(call.receiver)
    aggregates = tuple(dict.fromkeys(_aggregates(stored)))
    if not aggregates or not memo or not call.nodes:
        return
    key = _render(call.nodes[0])
    asked = [node for node in frame.usage.nodes.values() if _asks(frame, node, memo, key)]
    if asked := [node for node in asked if node.start < call.site.start]:
        entry = CacheRead("dictionary", "", call.receiver_site, (call.site_of(0),))
        first = min(asked, key=lambda node: node.start)
        inside = next(part for part in walk([first]) if _render(part) == key)
        frame.emit(replace(entry, key=(frame.site(inside),)), frame.site(first))
        write = CacheWrite(
            entry.store, "", entry.holder, entry.key, call.site_of(1), aggregates, False
        )
        frame.emit(write, call.site)


def _render(node: facts.Node) -> str:
    """The same text for the same key, be it a tuple or an f-string."""
    return " ".join(
        repr(part.value) if isinstance(part, facts.Constant) else last_name(part)
        for part in walk([node])
    )


def _asks(frame: Frame, node: facts.Node, memo: str, key: str) -> bool:
    if isinstance(node, facts.Compare) and node.ops in (("in",), ("not in",)):
        return path_of(node.operands[1]) == memo and _render(node.operands[0]) == key
    if isinstance(node, facts.Call) and node.args:
        return path_of(node.func) == f"{memo}.get" and _render(node.args[0]) == key
    if isinstance(node, facts.Subscript) and path_of(node.value) == memo:
        statement = frame.usage.parents.get(node)
        tried = statement is not None and isinstance(frame.usage.parents.get(statement), facts.Try)
        return tried and getattr(statement, "value", None) is node and _render(node.index) == key
    return False


def _decorated(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(subject, FunctionInfo) or not decorators.is_cached(frame.index, subject):
        return
    for node in subject.node.decorators:
        if action := _memoised(frame, subject, node):
            root = Root("framework", subject.key, subject.site)
            yield Entry(root, partial(Frame.emit, action=action, site=subject.scope.site(node)))


def _memoised(frame: Frame, info: FunctionInfo, node: facts.Node) -> Memoised | None:
    index, scope = frame.index, info.scope.module
    func = node.func if isinstance(node, facts.Call) else node
    name = index.library_name(scope, func)
    parameters = tuple(parameter.name for parameter in info.node.parameters)
    if name in ("functools.cache", "functools.lru_cache"):
        return Memoised("dictionary", None, parameters, False)
    if name not in ("flask_caching.cached", "flask_caching.memoize"):
        return None
    if not isinstance(node, facts.Call) or not isinstance(func, facts.Attribute):
        return None
    if any(k.name is None or k.name in _OWN_GATES for k in node.keywords) or len(node.args) > 1:
        return None
    if name.endswith("memoize"):
        ignored = index.constant(scope, keyword(node, "args_to_ignore"))
        key = tuple(p for p in parameters if not isinstance(ignored, tuple) or p not in ignored)
    else:
        given = keyword(node, "key_prefix")
        prefix = "view/%s" if given is None else index.constant(scope, given)
        if not isinstance(prefix, str):
            return None
        # A view's parameters are parts of the path.
        key = (*parameters, "request.path", "request.view_args") if "%s" in prefix else ()
        if keyword(node, "query_string") is not None:
            key += ("request.args", "request.values", "request.query_string")
    timeout = index.constant(scope, node.args[0] if node.args else keyword(node, "timeout"))
    return Memoised("flask", scope.site(func.value), key, timeout != 0)


LIBRARY.entries.append(_decorated)
