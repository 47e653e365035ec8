"""The ways in which code comes by a queryset or a row."""

from __future__ import annotations

import re
from dataclasses import replace

from pagelint.flow.database import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, targets
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import NONE, UNKNOWN, Instance, Many, Row, Value, string
from pagelint.flow.values.query import UNKNOWN_ORDER, UNSEEN_STEP, Query
from pagelint.orms.common import model_key, unseen_relation
from pagelint.orms.tortoise import queries
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library(packages=("tortoise",), symbolic=("tortoise.",))
_ASYNC_FOR = re.compile(r"\basync\s+for[\s(]*$")
# The methods of a queryset that a model has too.
_AWAITED = ("get", "get_or_none", "first", "last", "latest", "earliest", "exists", "in_bulk")
_ON_MODELS = ("all", "filter", "exclude", "annotate", "select_for_update", *_AWAITED)


def start(key: str, site: Span) -> Query:
    return Query("tortoise", key, site, site, style="queryset")


def any_queryset(key: str, site: Span) -> Query:
    """A queryset that code out of sight has made."""
    return start(key, site).but(order=UNKNOWN_ORDER, shared=True, opaque=True).after(UNSEEN_STEP)


def managed(frame: Frame, key: str, manager: str, site: Span) -> Value:
    """What the manager's `get_queryset` gives; the plain table if there is no manager."""
    if not manager:
        return start(key, site)

    def adopt(query: Value) -> Query:
        if not isinstance(query, Query):
            return start(key, site).obscure(site)
        return query.but(origin=site, site=site).after("own:get_queryset")

    own = start(key, site).but(style="manager", manager=manager)
    return each(calls.hook(frame, own, "get_queryset", site), adopt)


def all_rows(frame: Frame, key: str, site: Span) -> Value:
    return managed(frame, key, "".join(frame.schema[key].query_classes), site)


def model_method(frame: Frame, key: str, call: Call) -> Value | None:
    """The class methods that read."""
    if call.name == "fetch_for_list":
        _fetch(frame, call.get(0) or UNKNOWN, call.node(0), call.args[1:], call)
        return NONE
    if call.name not in _ON_MODELS:
        return None
    if len(call.keywords) != len(kept := [k for k in call.keywords if k[0] != "using_db"]):
        nodes = [call.node(None, name) for name, _ in kept]
        own = (*call.nodes[: len(call.args)], *filter(None, nodes))
        call = replace(call, keywords=tuple(kept), nodes=own)
    query = all_rows(frame, key, call.site)
    if call.name == "exists":
        query = calls.send(frame, query, replace(call, name="filter"))
    return calls.send(frame, query, call)


def fetch_related(frame: Frame, row: Row, call: Call) -> Value:
    """It asks the database, whatever has been fetched before."""
    for value in call.args:
        name = (string(value) or "").partition("__")[0]
        if (relation := frame.schema[row.model].relations.get(name)) is not None:
            query = rows.related_query(frame, row, relation, None, call.site)
            rows.read(
                frame, query.derive(call.site, style="queryset", bare=True), "load", call.site
            )
    _fetch(frame, row, call.receiver, call.args, call)
    return NONE


def _fetch(
    frame: Frame, held: Value, node: facts.Node | None, given: tuple[Value, ...], call: Call
) -> None:
    def load(value: Value) -> Value:
        if isinstance(value, Row):
            return replace(value, eager=queries.eager_loads(frame, value.eager, given, call))
        if isinstance(value, Many):
            return replace(value, item=each(value.item, load), shared=True)
        queries.eager_loads(frame, (), given, call)
        return UNKNOWN  # no longer a parameter as it came

    targets.update(frame, node, each(held, load))


def node_after(frame: Frame, site: Span) -> facts.Node | None:
    """The expression or statement that holds the one at that place."""
    node = frame.usage.nodes.get((site.start, site.end)) if site.path == frame.scope.path else None
    return frame.usage.parents.get(node) if node else None


def is_async_for(source: str, node: facts.Node) -> bool:
    if not isinstance(node, facts.For | facts.Clause):
        return False
    start = node.target.start
    return bool(_ASYNC_FOR.search(source[max(start - 40, 0) : start]))


@LIBRARY.method(*_ON_MODELS)
def _foreign_model(frame: Frame, owner: Value, call: Call) -> Value | None:
    """`Post.filter(...)`, where no model is in sight."""
    key = model_key(frame, owner) if isinstance(owner, External) else None
    if key is None or frame.schema[key].orm not in ("", "tortoise"):
        return None
    if not frame.imports("tortoise") or frame.imports("peewee"):
        return None
    if call.name in _AWAITED and not isinstance(node_after(frame, call.site), facts.Await):
        return None
    return model_method(frame, key, call)


@LIBRARY.method("all", "filter")
def _unseen_relation(frame: Frame, owner: Value, call: Call) -> Value | None:
    query = unseen_relation(frame, "tortoise", owner, call)
    if query is None or last_name(call.receiver).endswith("model"):
        return None
    # A model class has `all()` too, so an unknown object's attribute needs more to go by.
    counted = last_name(node_after(frame, call.site)) == "count"
    if query.opaque and not (counted and frame.imports("tortoise")):
        return None
    return calls.send(frame, query.but(style="relation"), call)


@LIBRARY.function("type:tortoise.QuerySet")
def _annotated(frame: Frame, call: Call) -> Value:
    row = call.args[0]
    return any_queryset(row.model if isinstance(row, Row) else FOREIGN, call.site)


@LIBRARY.constructors.append
def _own_queryset(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance) or not frame.index.inherits(made.cls, {"tortoise.QuerySet"}):
        return None
    key = model_key(frame, call.get(0, "model")) or FOREIGN
    return start(key, call.site).but(custom=made.cls.key)
