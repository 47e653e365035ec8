"""The standard library's ways to make a function of another, or to call one for each item."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import attributes, calls, expressions, handed, loops
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    Function,
    Many,
    Term,
    Unknown,
    Value,
    items,
    string,
    term,
)
from pagelint.flow.values.query import Query
from pagelint.source import facts

LIBRARY = Library()
_BOUND = "<bound method>"


@LIBRARY.function("functools.partial", "operator.attrgetter", "operator.methodcaller")
def _keep(frame: Frame, call: Call) -> Value | None:
    return call.as_term(call.name) if call.args else None


@LIBRARY.function(
    "asgiref.sync_to_async", "asgiref.async_to_sync", "channels.database_sync_to_async"
)
def _wrapped(frame: Frame, call: Call) -> Value | None:
    node = call.node(0)
    if isinstance(call.get(0), Unknown) and isinstance(node, facts.Attribute):
        # A library's method is no value by itself, so keep its name and its receiver.
        owner = expressions.evaluate(frame, node.value)
        method = term("operator.methodcaller", (Const(node.name),), call.site)
        return term("functools.partial", (method, owner), call.site)
    return call.get(0)


@LIBRARY.function("builtins.staticmethod", "functools.cache", "functools.lru_cache")
def _same_function(frame: Frame, call: Call) -> Value | None:
    return call.args[0] if call.args and isinstance(call.args[0], Function) else None


@LIBRARY.function("builtins.property")
def _property(frame: Frame, call: Call) -> Value | None:
    getter = call.get(0, "fget")
    return term(attributes.PROPERTY, (getter,), None) if isinstance(getter, Function) else None


@LIBRARY.function("asyncio.to_thread", "anyio.run_sync", "*.run_in_threadpool")
def _in_thread(frame: Frame, call: Call) -> Value | None:
    return _call_argument(frame, call, 0)


@LIBRARY.method("run_in_executor")
def _in_executor(frame: Frame, loop: Value, call: Call) -> Value | None:
    return _call_argument(frame, call, 1)


def _call_argument(frame: Frame, call: Call, index: int) -> Value | None:
    """Calls the argument at `index` with those after it."""
    function, rest = call.get(index), index + 1
    if not isinstance(function, Function | Term):
        return None
    inner = replace(call, args=call.args[rest:], nodes=call.nodes[rest:], receiver=None)
    return calls.call(frame, function, replace(inner, name="__call__"))


@LIBRARY.function("asyncio.gather")
def _gather(frame: Frame, call: Call) -> Value | None:
    """Coroutines are followed where they are called, so they stand for their results already."""
    if call.open:
        return next((value for value, _ in call.rest if isinstance(value, Many)), None)
    return items(
        expressions.awaited(frame, value, call.site_of(n)) for n, value in enumerate(call.args)
    )


def bound_method(owner: Value, name: str) -> Value | None:
    """A query's method that is not called at once, as in `narrow = rows.filter`."""
    if type(owner) is Query and name in handed.QUERY_METHODS:
        return term(_BOUND, (owner, Const(name)), None)
    return None


@LIBRARY.method("__call__")
def _call(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Term) or not made.args:
        return None
    first, *rest = made.args
    if made.name == _BOUND:
        return calls.send(frame, first, replace(call, name=string(rest[0]) or ""))
    if made.name == "functools.partial":
        args, keywords = (*rest, *call.args), made.keywords + call.keywords
        return calls.call(frame, first, replace(call, args=args, keywords=keywords, nodes=()))
    name, value = string(first) or "", call.get(0) or UNKNOWN
    if made.name == "operator.methodcaller":
        return calls.send(frame, value, Call(call.site, tuple(rest), made.keywords, name=name))
    if made.name != "operator.attrgetter":
        return None
    for part in name.split("."):
        value = attributes.read(frame, value, part, call.site)
    return value


@LIBRARY.method("map", "imap", "imap_unordered")
def _pool(frame: Frame, owner: Value, call: Call) -> Value | None:
    if len(call.args) != 2 or not isinstance(call.args[0], (Function, Term)):
        return None
    source = loops.iterate(frame, call.args[1], call.site, call.node(1))
    return loops.apply(frame, call.args[0], source, call.site_of(1), call.site_of(0))
