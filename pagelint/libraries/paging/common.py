"""What all paginators do: take a page of rows, and hand it back in an object of their own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pagelint.flow.database import paging
from pagelint.flow.database.rows import load, measure
from pagelint.flow.events.pages import OtherPage, Page, Paginator, Paging
from pagelint.flow.events.trace import Event
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import attributes, calls, loops, origins
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Many,
    Term,
    Value,
    flags_of,
    lookup,
    many,
    operand,
    options,
    shared,
    string,
    term,
    unknown,
    with_attribute,
)
from pagelint.flow.values.query import REQUEST, UNCAPPED, Operand, Query
from pagelint.project.symbols import ClassInfo
from pagelint.source import facts
from pagelint.source.lazy import Lazy
from pagelint.source.places import Span

LIBRARY = Library()
CLIENT = unknown(REQUEST | UNCAPPED)
# No Python code can name these attributes.
KIND, _ROWS = "<kind>", "<rows>"


def use(paginator: Paginator, name: str = "", counts: bool = True) -> Paging:
    """One use of a paginator, perhaps through a subclass called `name`, or with its count off."""
    return Paging(paginator, name or paginator.name, paginator.counts and counts)


def used_as(paginator: Paginator, made: Instance | ClassInfo, counts: bool = True) -> Paging:
    """One use of a paginator through an object or a class, which may be the project's subclass."""
    made = made if isinstance(made, Instance) else Instance(made)
    defined = None if lookup(made.attributes, KIND) else made.cls.site(made.cls.node)
    return replace(use(paginator, class_name(made), counts), defined=defined)


def library_object(frame: Frame, kind: str, **held: Value) -> Instance:
    """An object of a library's class. Like the project's own, it keeps what code sets on it."""
    module = frame.scope.module

    def make() -> ClassInfo:
        node = facts.Class(0, 0, "<library>", (), (), (), Lazy(()))
        return ClassInfo(module.path, node.name, module, node)

    cls = frame.index.memo.get(("library class", module), make, None)
    assert cls is not None
    return with_attributes(Instance(cls), **{KIND: Const(kind)}, **held)


def with_attributes(instance: Instance, /, **held: Value) -> Instance:
    for name, value in held.items():
        changed = with_attribute(instance, name, value)
        assert isinstance(changed, Instance)
        instance = changed
    return instance


def kind_of(frame: Frame, value: Value, kinds: tuple[str, ...]) -> str:
    """Which of the library classes the value is an object of, or extends; "" if none."""
    if not isinstance(value, Instance):
        return ""
    own = string(lookup(value.attributes, KIND))
    bases = (own,) if own else frame.index.library_bases(value.cls)
    return next((base for base in bases if base in kinds), "")


def class_name(instance: Instance) -> str:
    own = string(lookup(instance.attributes, KIND))
    return own.rpartition(".")[2] if own else instance.cls.name


def option(frame: Frame, owner: Instance, name: str, default: Value = NONE) -> Value:
    return attributes.own(frame, owner, name, owner.cls.site(owner.cls.node)) or default


def page_object(frame: Frame, attribute: str, rows: Value, /, **held: Value) -> Instance:
    """A page, whose rows are under `attribute` and are also what iterating over it gives."""
    return library_object(frame, "page", **{_ROWS: Const(attribute), attribute: rows}, **held)


@LIBRARY.method("__iter__", "__getitem__")
def _rows_of_page(frame: Frame, owner: Value, call: Call) -> Value | None:
    name = string(lookup(owner.attributes, _ROWS)) if isinstance(owner, Instance) else None
    if name is None or not isinstance(owner, Instance):
        return None
    rows = loops.iterate(frame, lookup(owner.attributes, name) or UNKNOWN, call.site, None)
    single = call.name == "__getitem__" and not isinstance(call.get(0), Term)
    return rows.item if single else many(rows.item, rows.over, rows.query)


@LIBRARY.method("__len__")
def _length_of_page(frame: Frame, owner: Value, call: Call) -> Value | None:
    name = string(lookup(owner.attributes, _ROWS)) if isinstance(owner, Instance) else None
    if name is None or not isinstance(owner, Instance):
        return None
    rows = shared(lookup(owner.attributes, name) or UNKNOWN)
    return each(rows, lambda one: measure(frame, one, call.site, None))


@dataclass(slots=True)
class Request:
    """A page that a paginator is asked for. A cursor's has no number."""

    pager: Paging
    # Where a finding may stand, outermost first.
    places: tuple[Span, ...]
    number: Value | None = CLIENT
    size: Value = UNKNOWN
    size_site: Span | None = None

    @property
    def offset(self) -> Operand | None:
        if self.number is None:
            return None
        constant = all(isinstance(one, Const) for one in options(self.number))
        flags = 0 if constant else flags_of(self.number)
        return Operand(0 if constant else None, constant, flags, self.places[-1])


def take(frame: Frame, rows: Value, request: Request) -> Value:
    """The page: a query with its limit and offset, or a part of a list."""
    site, offset = request.places[-1], request.offset
    limit = operand(request.size, request.size_site)

    if frame.detail:
        origins.note_other(frame, rows, "paginator", site)

    def one(source: Value) -> Value:
        if isinstance(source, Query) and paging.is_empty(source):
            return source
        if isinstance(source, Query) and source.loaded:
            source = loops.iterate(frame, source, site, None)
        if isinstance(source, Query):
            page = source.derive(site, limit=limit, offset=offset, shared=True)
            taken = Page(page, request.pager, offset is not None, source.site)
            frame.events.append(Event(OtherPage() if source.limit else taken, request.places))
            return page
        frame.events.append(Event(OtherPage(), request.places))
        if isinstance(source, Many):
            first = len(frame.events)
            part = paging.take_rows(frame, source, offset, limit, site, request.pager)
            frame.events[first:] = [Event(e.action, request.places) for e in frame.events[first:]]
            return part
        if isinstance(source, Instance) and request.number is not None:
            bounds = term("builtins.slice", (request.number, request.number), site)
            return calls.hook(frame, source, "__getitem__", site, bounds)
        return source

    return each(rows, one)


def listed(frame: Frame, rows: Value, site: Span) -> Value:
    """A page's rows as a list. Any query is taken to be runnable: the paginator runs it."""

    def one(source: Value) -> Value:
        return shared(load(frame, source, site)) if isinstance(source, Query) else source

    return each(rows, one)


@contextmanager
def own_paginator(frame: Frame, pager: Paging, places: tuple[Span, ...]) -> Iterator[None]:
    """Pages that the project's paginator takes meanwhile are those of the view at `places`."""
    first = len(frame.events)
    yield
    for index, event in enumerate(frame.events[first:], first):
        if not isinstance(event.action, Page):
            continue
        inner = event.action.pager
        # It may also hand the work to a second paginator, which knows of no view.
        if inner is None or event.chain[0] != places[0] != inner.view:
            action = replace(event.action, pager=replace(inner or pager, own=True, view=places[0]))
            frame.events[index] = replace(event, action=action, chain=places + event.chain)


@contextmanager
def asked_by(frame: Frame, call: Call) -> Iterator[None]:
    """Pages that are taken meanwhile stand at a declaration, and this call asks for them."""
    first = len(frame.events)
    yield
    for index, event in enumerate(() if call.by_framework else frame.events[first:], first):
        if isinstance(event.action, Page) and event.action.pager:
            pager = replace(event.action.pager, asked=call.site)
            frame.events[index] = replace(event, action=replace(event.action, pager=pager))


def declaration(frame: Frame, cls: ClassInfo, *names: str) -> tuple[Span, ...]:
    """Where a view turns paging on: its own line, or the class and then the line it inherits."""
    own = cls.site(cls.node)
    for name in names:
        member = frame.index.member(cls, name)
        if member is not None and not isinstance(member, ClassInfo):
            return (member.site,) if member.scope is cls else (own, member.site)
    return (own,)


def places_of(instance: Instance) -> tuple[Span, ...]:
    """The places that `placed` has given the paginator."""
    return getattr(lookup(instance.attributes, "<places>"), "sites", ())


def placed(instance: Instance, places: tuple[Span, ...]) -> Instance:
    return with_attributes(instance, **{"<places>": term("places", (), None, sites=places)})
