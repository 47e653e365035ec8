"""The standard library's ways to make a function of another, or to call one for each item."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import attributes, calls, expressions, loops
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import UNKNOWN, Const, Function, Term, Unknown, Value, string, term
from pagelint.source import facts

LIBRARY = Library()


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


@LIBRARY.method("__call__")
def _call(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Term) or not made.args:
        return None
    first, *rest = made.args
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
