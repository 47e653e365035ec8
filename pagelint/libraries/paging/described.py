"""Reads the calls of every paginator whose record says how: see `Paginator.rows`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from pagelint.flow.events.pages import Paging
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, targets
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Const,
    Instance,
    Mapping,
    Value,
    flags_of,
    items,
    lookup,
    mapping,
    options,
    unknown,
)
from pagelint.flow.values.query import REQUEST, UNCAPPED, Query
from pagelint.libraries.common import is_named
from pagelint.libraries.paging import common, paginators
from pagelint.libraries.paging.common import CLIENT, Request
from pagelint.orms.common import model_key
from pagelint.project.paginator import Paginator
from pagelint.project.symbols import External
from pagelint.source import facts
from pagelint.source.places import Span

# What a paginator's object was given, and the whole set that a page was taken from.
_GIVEN, WHOLE = "<given>", "<whole>"
# Among the arguments: there are more, out of sight.
_OPEN = "**"

Arguments = dict[str, Value]
# By the last name of each of their calls.
Records = dict[str, list[Paginator]]


def library(records: Iterable[Paginator]) -> Library:
    made = Library()
    described: Records = {}
    for record in (record for record in records if record.rows):
        for last in dict.fromkeys(name.rpartition(".")[2] for name in record.calls):
            described.setdefault(last, []).append(record)
            made.function(f"*.{last}")(partial(_called, record))
        made.method(*record.methods)(partial(_method, described, record))
    made.constructors.append(partial(_constructed, described))
    made.method("__init__")(partial(_initialised, described))
    return made


def arguments(parameters: tuple[str, ...], call: Call) -> Arguments:
    given = dict(zip(parameters, call.args, strict=False)) | dict(call.keywords)
    return given | {_OPEN: TRUE} if call.open else given


def page(
    frame: Frame, record: Paginator, given: Arguments, places: tuple[Span, ...], name: str = ""
) -> Value:
    """What the paginator returns for these arguments. `name` is what the code calls it."""
    absent, site = UNKNOWN if _OPEN in given else NONE, places[-1]
    number, size = given.get(record.page, NONE), given.get(record.size, absent)
    counting = given.get(record.count_option, NONE)
    pager = Paging(
        record, name or record.name, record.counts if counting == NONE else counting == TRUE
    )
    if number == NONE:
        number = CLIENT if "page" in record.from_request or not record.page else absent
    if given.get(record.maximum, TRUE if record.capped else absent) != NONE:
        size = unknown(REQUEST) if size == NONE or flags_of(size) & UNCAPPED else size
    elif size == NONE and "size" in record.from_request:
        size, pager.uncapped = CLIENT, site
    request = Request(
        pager,
        places,
        None if record.seeks else Const(1) if number == NONE else number,
        UNKNOWN if size == NONE else size,
    )
    # A subclass may take its query under a name of its own.
    queries = (v for v in given.values() if any(isinstance(one, Query) for one in options(v)))
    whole = each(given.get(record.rows) or next(queries, UNKNOWN), partial(_query_of, frame, site))
    taken = common.take(frame, whole, request)
    if record.returns == "query":
        taken = each(taken, lambda one: one.but(shared=False) if isinstance(one, Query) else one)
    else:
        taken = common.listed(frame, taken, site)
    if record.returns == "page":
        taken = common.page_object(frame, record.items, taken, **{WHOLE: whole})
    return items((taken, UNKNOWN)) if record.in_tuple else taken


def _query_of(frame: Frame, site: Span, rows: Value) -> Value:
    """Peewee's paginators also take a model."""
    key = model_key(frame, rows)
    is_model = key is not None and frame.schema[key].orm == "peewee"
    return calls.hook(frame, rows, "select", site) if is_model else rows


def _made(frame: Frame, record: Paginator, call: Call, name: str, own: Instance | None) -> Value:
    given = arguments(record.parameters, call)
    if not record.methods:
        return page(frame, record, given, (call.site,), name)
    holder = own or common.library_object(frame, record.calls[0])
    held = {_GIVEN: mapping(given.items())}
    return common.with_attributes(common.placed(holder, (call.site,)), **held)


def _called(record: Paginator, frame: Frame, call: Call) -> Value | None:
    if "." in call.name:
        ours = is_named(External(call.name), record.calls)
    else:  # the settings may describe one of the project's own functions
        node = frame.usage.nodes.get((call.site.start, call.site.end))
        func = node.func if isinstance(node, facts.Call) else None
        ours = is_named(frame.index.resolve(frame.scope.module, func), record.calls)
    return _made(frame, record, call, call.name.rpartition(".")[2], None) if ours else None


def _inherited(frame: Frame, records: Records, made: Instance) -> Paginator | None:
    for base in frame.index.mro(made.cls):
        for record in records.get(base.name.rpartition(".")[2], ()):
            if is_named(base, record.calls):
                return record
    return None


def _constructed(records: Records, frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance) or (record := _inherited(frame, records, made)) is None:
        return None
    order = frame.index.ancestors(made.cls)
    declared = next((n for n, base in enumerate(order) if is_named(base, record.calls)), None)
    if any("__init__" in base.names for base in order[:declared]):
        # It has called `super().__init__`, if at all, with arguments of its own.
        return common.placed(made, (call.site,))
    # A class that the settings describe is taken at their word, whatever its code does.
    return _made(frame, record, call, made.cls.name, made if declared is None else None)


def _initialised(records: Records, frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Instance) or (record := _inherited(frame, records, owner)) is None:
        return None
    made = _made(frame, record, call, owner.cls.name, owner)
    if isinstance(made, Instance):
        held = {name: value for name, value in made.attributes if name != common.KIND}
        targets.update(frame, call.receiver, common.with_attributes(owner, **held))
    return NONE


def _method(
    records: Records, record: Paginator, frame: Frame, owner: Value, call: Call
) -> Value | None:
    held = lookup(owner.attributes, _GIVEN) if isinstance(owner, Instance) else None
    if not isinstance(owner, Instance) or not isinstance(held, Mapping):
        return None
    if (
        not common.kind_of(frame, owner, record.calls)
        and _inherited(frame, records, owner) != record
    ):
        return None
    given = dict(held.entries) | arguments(record.method_parameters, call)
    places = (call.site,) if record.rows in record.method_parameters else common.places_of(owner)
    return page(frame, record, given, places or (call.site,), common.class_name(owner))


LIBRARY = library(one for one in vars(paginators).values() if isinstance(one, Paginator))
