"""What an adapter calls to tell of its writes and hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pagelint.flow.database import changes as numeric
from pagelint.flow.events.guards import Guard
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import (
    HOOK_ROW,
    SOME,
    Change,
    Hook,
    HookKind,
    Occasion,
    Op,
    Reload,
    Write,
    Writing,
)
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry
from pagelint.flow.python import calls
from pagelint.flow.python.summaries import distinct
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Choice,
    Column,
    Const,
    Function,
    Items,
    Pairs,
    Row,
    Value,
    lookup,
    options,
    string,
    with_attribute,
)
from pagelint.flow.values.query import PARAM, Condition, Operand, Query
from pagelint.project.schema import FOREIGN, Model
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.usage import path_of

Fires = tuple[HookKind, ...]
# Among a new object's attributes, once it has been saved.
_SAVED = "<saved>"
# All that a method calls if it only passes a save or a deletion on.
_PLUMBING = {"super", "save", "asave", "delete", "adelete", "add", "commit", "flush", "refresh"}


def statement(
    frame: Frame, query: Query, op: Op, api: str, site: Span, fires: Fires = (), **more: Any
) -> None:
    """A statement writes any number of the query's rows. `more` sets other fields of `Write`."""
    write = Write(query.orm, query.model, op, api, fires, guessed=query.guessed)
    write.filters = query.filters
    frame.emit(replace(write, **more), site)


def update(
    frame: Frame,
    query: Query,
    api: str,
    site: Span,
    values: Pairs,
    fires: Fires = (),
    open: bool = False,
) -> None:
    """An UPDATE of the query's rows. It is `open` if it may set more than `values`."""
    model = frame.schema[query.model]
    columns = tuple(field_name(model, name) for name, _ in values)
    constants = tuple(one for one in given(model, values) if one.operand)
    columns += (SOME,) * open
    statement(frame, query, "update", api, site, fires, columns=columns, values=constants)
    changes(frame, query, values, site)


def given(model: Model, values: Pairs) -> tuple[Condition, ...]:
    """What holds for a row that is given these values. Only a constant has an operand."""

    def holding(name: str, value: Value) -> Condition:
        if value == NONE:
            return Condition("null", name, Operand(True, True))
        return Condition("=", name, Operand(value.value, True) if type(value) is Const else None)

    return tuple(holding(field_name(model, name), value) for name, value in values)


def given_to_all(frame: Frame, objects: Value | None) -> tuple[Condition, ...]:
    """What holds for each of a list of new objects, as far as their constructors show it."""
    held = objects.items if isinstance(objects, Items) else (getattr(objects, "item", UNKNOWN),)
    rows = [row for one in held for row in options(one)]
    if not rows or not all(isinstance(row, Row) and row.new for row in rows):
        return ()
    each = [given(frame.schema[r.model], r.attributes) for r in rows if isinstance(r, Row)]
    # Where they differ, all that is known is that the field is given.
    return tuple(
        dict.fromkeys(
            one if all(one in other for other in each) else Condition("=", one.column)
            for own in each
            for one in own
        )
    )


def changes(frame: Frame, query: Query, values: Pairs, site: Span, new: bool = False) -> None:
    """The query's rows get these values; they are being inserted if `new`."""
    row = picked_row(frame, query)
    for name, value in values:
        model = frame.schema[query.model]
        if query.model == FOREIGN:
            model = numeric.model_with(frame, name, row.rpartition(".")[2]) or model
        field = model.find_field(name)
        # A decorator may make a column of a method.
        unseen = model.key.startswith(FOREIGN) or name in model.members
        if not (numeric.is_numeric(field) if field else unseen):
            continue
        change = Change(query.orm, model.key, field.name if field else name, "set", row=row)
        change.filters, change.new, change.guessed = query.filters, new, query.guessed
        change.locked = query.locked or _is_locked(frame, row)
        change = numeric.classify(frame, change, value)
        if change.how != "set" or (field and not (new and isinstance(value, Const))):
            frame.emit(change, site)


def _is_locked(frame: Frame, path: str) -> bool:
    held = frame.names.get(path, NONE)
    return any(isinstance(one, Row) and one.locked for one in options(held))


def picked_row(frame: Frame, query: Query) -> str:
    """ "post" for a filter of the key by `post.pk`, and "post.topic" for one by `post.topic_id`."""
    keys = frame.schema[query.model].primary_key or ("id",)
    for condition in query.filters:
        if condition.op == "=" and condition.column in keys and condition.operand:
            path = path_of(numeric.node_at(frame, condition.operand.site))
            owner, _, last = path.rpartition(".")
            held = frame.names.get(owner)
            # A child's foreign key may be called as the parent's primary key is.
            link = frame.schema[held.model].find_field(last) if isinstance(held, Row) else None
            if owner:
                is_own = last in ("pk", *keys) and not (link and link.target and not link.primary)
                return owner if is_own else path.removesuffix("_id")
    return ""


def field_name(model: Model, name: str) -> str:
    """The field that an attribute, a column or a to-one relation stands for."""
    field, relation = model.find_field(name), model.relations.get(name)
    return field.name if field else (relation and relation.key) or name


def fields(model: Model, value: Value | None) -> tuple[str, ...] | None:
    """The fields in a list such as `update_fields`; None if there is no list."""
    if value is None or value == NONE:
        return None
    if isinstance(value, Choice):
        lists = [fields(model, one) for one in options(value)]
        return tuple(dict.fromkeys(name for one in lists for name in one or (SOME,)))
    names = [
        item.name if isinstance(item, Column) else string(item)
        for item in (
            value.items if isinstance(value, Items) else options(getattr(value, "item", value))
        )
    ]
    return tuple(field_name(model, name) if name else SOME for name in names)


def create(frame: Frame, query: Query, call: Call, fires: Fires, skips: bool = False) -> None:
    """One row is inserted, with the call's keywords for values."""
    model = frame.schema[query.model]
    filters = query.filters + given(model, call.keywords)
    more = {
        "bulk": False,
        "skips": skips,
        "filters": filters,
        "row": assigned_name(frame, call.site),
    }
    statement(frame, query, "insert", call.name, call.site, fires, **more)
    changes(frame, query.but(filters=()), call.keywords, call.site, new=True)


def assigned_name(frame: Frame, site: Span) -> str:
    """The variable that the expression there is assigned to, if any."""
    node = numeric.node_at(frame, site)
    parent = frame.usage.parents.get(node) if node else None
    if isinstance(parent, facts.Await):
        parent = frame.usage.parents.get(parent)
    targets = parent.targets if isinstance(parent, facts.Assign) else ()
    return min(map(path_of, targets), key=lambda path: "." in path, default="")


def one_row(
    frame: Frame,
    row: Row,
    op: Op,
    call: Call,
    fires: Fires,
    node: facts.Node | None = None,
    **more: Any,
) -> None:
    """An object is saved or deleted: `node`, or else the call's receiver."""
    path = path_of(node or call.receiver)
    if (
        node is None
        and isinstance(call.receiver, facts.Call)
        and last_name(call.receiver) == "super"
    ):
        path = frame.self_name
        if frame.function and frame.function.node.name != call.name:
            fires = tuple(kind for kind in fires if kind != "override")
    if op == "save" and row.new and lookup(row.attributes, _SAVED) is None:
        if frame.names.get(path) is row:  # only its first save inserts it
            frame.refine(path, with_attribute(row, _SAVED, TRUE))
        op = "insert"
        query = Query(row.orm, row.model, call.site, call.site)
        changes(frame, query, row.attributes, call.site, new=True)
        more["filters"] = given(frame.schema[row.model], row.attributes)
    write = Write(row.orm, row.model, op, call.name, fires, False, row=path, guessed=row.guessed)
    frame.emit(replace(write, **more), call.site)


def reload(frame: Frame, node: facts.Node | None, site: Span) -> None:
    """The object that `node` names is read anew."""
    if path := path_of(node):
        frame.emit(Reload(path), site)


def hook(
    frame: Frame,
    model: str,
    kind: HookKind,
    on: tuple[Occasion, ...],
    function: Value,
    site: Span,
    parameter: int | str,
    tests: tuple[Guard, ...] = (),
    **more: Any,
) -> None:
    """Declare a hook. `parameter` is the position or the keyword by which it gets the row.

    It runs only if the `tests` hold. `more` sets other fields of `Hook`.
    """
    if not frame.is_root or not isinstance(function, Function):
        return
    known = frame.schema.models.get(model)
    # A many-to-many signal is given one of the two ends, not the link.
    row = Row(model, known.orm, PARAM, opaque=True) if known and kind != "link" else UNKNOWN
    name, blank = facts.Name(site.start, site.end, HOOK_ROW), facts.Other(site.start, site.end, ())
    call = Call(site, open=True, by_framework=True)
    if isinstance(parameter, str):
        call.keywords, call.nodes = ((parameter, row),), (name,)
    else:
        call.args = (*[UNKNOWN] * parameter, row)
        call.nodes = (*[blank] * parameter, name)

    def run(inner: Frame) -> None:
        calls.call(inner, function, call)
        guard(inner, 0, tests)

    recorded(frame, Hook(model, kind, on, function.info.key, **more), site, run)


def guard(frame: Frame, first: int, tests: tuple[Guard, ...]) -> None:
    """The events from that one on also depend on tests that are not written in Python."""
    frame.events[first:] = [replace(e, tests=tests + e.tests) for e in frame.events[first:]]


def deferred(frame: Frame, function: Value, call: Call) -> None:
    """A call that runs later, such as a task. Only its writes are this code's doing."""
    first = len(frame.events)
    calls.call(frame, function, call)
    frame.events[first:] = [e for e in frame.events[first:] if isinstance(e.action, Writing)]


def recorded(frame: Frame, declared: Hook, site: Span, run: Callable[[Frame], object]) -> None:
    """Declare a hook, such as a trigger, that writes what `run` emits on the frame it is given."""
    inner = Frame(frame.machine, frame.scope)
    run(inner)
    events = tuple(event for event in distinct(inner.events) if isinstance(event.action, Writing))
    frame.emit(replace(declared, events=events), site)


def overrides(
    frame: Frame,
    subject: ClassInfo | FunctionInfo,
    orm: str,
    methods: Iterable[tuple[str, tuple[Occasion, ...]]],
) -> Iterator[Entry]:
    """For `Library.entries`: a model's own methods of these names, as hooks."""
    model = frame.schema.models.get(subject.key)
    if not isinstance(subject, ClassInfo) or model is None or model.orm != orm or model.abstract:
        return
    for name, on in methods:
        own = [base.names.get(name) for base in frame.index.ancestors(subject)]
        found = [info for info in own if isinstance(info, FunctionInfo)]
        if any(map(_does_more, found)):
            yield hook_entry(found[0], [model.key], "override", on, 0)


def _does_more(info: FunctionInfo) -> bool:
    return any(
        isinstance(node, facts.Assign | facts.AugAssign)
        or (isinstance(node, facts.Call) and last_name(node) not in _PLUMBING)
        for node in walk(info.node.body.get())
    )


def hook_entry(
    info: FunctionInfo,
    models: Iterable[str],
    kind: HookKind,
    on: tuple[Occasion, ...],
    parameter: int | str,
    before: bool = False,
) -> Entry:
    """For `Library.entries`: a function that its name or its decorator makes a hook."""

    def run(frame: Frame) -> None:
        for model in models:
            hook(frame, model, kind, on, Function(info), info.site, parameter, before=before)

    return Entry(Root("framework", f"{info.key}:hook", info.site), run)
