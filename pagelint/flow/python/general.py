"""Follows a long function once for all callers whose arguments differ only in what it ignores.

The function is first followed with general arguments: a row is just a row of its model, and plain
data is just unknown. Only if what it then does turns on them is it followed with the real ones.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.events.reads import Count, LazyLoad, Measure, QueryAction, Read
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change
from pagelint.flow.python.summaries import Outcome, Summary
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    Choice,
    Const,
    FieldValue,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Term,
    Text,
    Unknown,
    Value,
    flags_of,
    items,
    lookup,
    mapping,
    options,
    truth,
    unknown,
    with_attribute,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import GENERAL, PARAM, ROW, STEP, UNCAPPED, UNSEEN, Condition, Query
from pagelint.project.symbols import ClassInfo, External

_MARK = GENERAL | PARAM | UNSEEN
_ANY = unknown(_MARK)
_ANY_TRUE = Unknown(_MARK, known="true")
_HOLDERS = frozenset((Choice, Mapping, Row, Instance, Many, Items))
_FLAGLESS = frozenset((Const, ClassInfo, External, Function))
_AS_THEY_ARE = frozenset((ClassInfo, Function, Query))
_KEPT = (Const, Items, Instance, Unknown, ClassInfo)
_STEPS = (Const(1), Const(-1))
# In syntax nodes. A shorter body costs less to follow again than to generalise.
LONG = 23
_VERY_LONG = 200
# The strings that can change what code does to a database: names; templates, classes and SQL.
_NAME = re.compile(r"-?\w+")
_CODE = re.compile(
    r"\S*\.(html?|j2|jinja2?|txt|xml|[A-Z]\w+)"
    r"|\s*(SELECT|INSERT|UPDATE|DELETE|WITH|CREATE|WHERE|ORDER|LIMIT|AND|select|insert)\s.*"
    r"|\s*(?i:update \S+ set|delete from)\s.*",
    re.DOTALL,
)


def is_left_to_itself(length: int, given: dict[str, Value]) -> bool:
    """Whether a function that is far away is too long to follow, as it is given no query.

    It is still analysed by itself, and from each function that calls it directly.
    """
    return length > _VERY_LONG and not any(map(_holds_query, given.values()))


def arguments(function: Function, given: dict[str, Value], far: bool) -> dict[str, Value]:
    general: dict[str, Value] = {}
    for parameter in function.info.node.parameters:
        value, starred = given[parameter.name], parameter.kind[0] == "*"
        if type(value) is Unknown and not value.known:
            value = _ANY
        else:
            value = generalise(value, starred)
            if far and not starred and (general or function.bound is None):
                value = _row_or_any(value)
        general[parameter.name] = value
    return general


def _row_or_any(value: Value) -> Value:
    if isinstance(value, _KEPT) or not _is_data(value, rows_too=True):
        return value
    kept = [one for one in options(value) if isinstance(one, (Row, ClassInfo))]
    return _ANY if not kept else kept[0] if type(kept[0]) is Row else value


def generalise(value: Value, keep_shape: bool = False) -> Value:
    if type(value) is Unknown:
        return _ANY_TRUE if value.known == "true" else _ANY
    if type(value) is FieldValue:
        return _ANY
    if type(value) is Const:
        held = value.value
        named = _NAME.fullmatch(held) if isinstance(held, str) else held is None
        return value if named or isinstance(held, bool) or not _is_data(value) else _ANY
    if type(value) is Row:
        kept = value.attributes and tuple([p for p in value.attributes if _holds_query(p[1])])
        return Row(
            value.model,
            value.orm,
            _MARK,
            (),
            (),
            kept,
            False,
            "",
            value.guessed,
            value.locked,
            value.new,
        )
    if type(value) is Instance:
        kept = tuple([(k, _general_attribute(v)) for k, v in value.attributes])
        return Instance(value.cls, kept, _MARK)
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, Choice):
        live = [one for one in options(value) if not _is_data(one)]
        return join([*map(generalise, live), _ANY_TRUE if truth(value) else _ANY])
    if isinstance(value, Many) and not value.whole and not _is_data(value):
        return Many(generalise(value.item), value.over)
    if keep_shape and not _parts(value) and type(value) in (Items, Mapping):
        return value
    if isinstance(value, Items) and (keep_shape or _is_names(value) or not _is_data(value)):
        return items(map(generalise, value.items))
    if isinstance(value, Mapping) and (keep_shape or not _is_data(value)):
        rest = value.rest and Many(generalise(value.rest.item), value.rest.over)
        return mapping([(key, generalise(item)) for key, item in value.entries], rest)
    return _ANY if _is_data(value) else value


def _general_attribute(value: Value) -> Value:
    if not _is_data(value):
        return generalise(value)
    return _ANY_TRUE if type(value) is not Const and truth(value) else _ANY


def _parts(value: Value) -> tuple[Value, ...]:
    if type(value) not in _HOLDERS:
        return ()
    if isinstance(value, Choice):
        return options(value)
    if isinstance(value, Mapping):
        return (*[item for _, item in value.entries], *([value.rest] if value.rest else ()))
    if isinstance(value, (Row, Instance)):
        return tuple([item for _, item in value.attributes])
    if isinstance(value, Many):
        return (value.item,)
    return value.items if isinstance(value, Items) else ()


def _is_data(value: Value, rows_too: bool = False) -> bool:
    """Whether nothing in it can lead to a query."""
    if type(value) is Unknown or type(value) is FieldValue:
        return True
    if type(value) is Row or type(value) is Instance:
        return rows_too and not _holds_query(value)
    if type(value) is Const:
        return type(value.value) is not str or not _is_code(value.value)
    if type(value) in _HOLDERS:
        whole = type(value) is Many and value.whole
        return not whole and all(map(_is_data, _parts(value), repeat(rows_too)))
    if type(value) is External:
        return value.dotted.rpartition(".")[2].isupper()  # a setting or a constant
    if type(value) is Text:
        return not _is_code(_rendered(value))
    return value.name in "+-*/" if type(value) is Term else rows_too and type(value) is ClassInfo


@lru_cache(maxsize=4096)
def _is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


def _is_names(value: Items) -> bool:
    return all(isinstance(item, Const) and _NAME.fullmatch(str(item.value)) for item in value.items)


def _holds_query(value: Value) -> bool:
    if type(value) in _HOLDERS:
        return any(map(_holds_query, _parts(value)))
    return type(value) is Query


def _rendered(text: Text) -> str:
    return "".join([part if isinstance(part, str) else "x" for part in text.parts])


def _has_loads(value: Value) -> bool:
    """Whether it holds a row that is more than a row of its model."""
    if isinstance(value, Row) and (value.eager or value.opaque or value.annotations):
        return True
    if isinstance(value, Row) and value.attributes and not value.new:
        return True
    return any(map(_has_loads, _parts(value)))


def specialise(
    summary: Summary, general: dict[str, Value], given: dict[str, Value], flags: int
) -> Summary | None:
    """What the general summary means for the real arguments, with these flags; or else None."""
    if type(summary.result) is Const and not summary.events and not summary.changed:
        return summary
    real = _Real(flags & ~UNCAPPED, given, summary.wrote)
    if flags & (UNCAPPED | STEP) and not summary.wrote and _may_be_number(summary.result):
        return None
    if any(map(_adds_some, summary.events)) and any(one in _STEPS for one in given.values()):
        return None
    try:
        events, result = real.outcome(summary)
        changed = {
            name: real.changed(given[name], general[name], after)
            for name, after in summary.changed.items()
            if name in given
        }
    except _TurnsOnArgumentsError:
        return None
    return summary.giving(result, events, changed)


def _adds_some(event: Event[Any]) -> bool:
    """Whether it changes a counter by an amount that may be an argument."""
    return type(event.action) is Change and event.action.how == "add" and not event.action.sign


def _may_be_number(value: Value) -> bool:
    parts = value.items if isinstance(value, Items) else options(value)
    return any(isinstance(part, Unknown) and part.flags & GENERAL for part in parts)


class _TurnsOnArgumentsError(Exception):
    pass


@dataclass(slots=True)
class _Real:
    """Puts what is known of the real arguments in the place of the general ones."""

    flags: int
    given: dict[str, Value]
    wrote: bool
    _loads: bool | None = None

    @property
    def loads(self) -> bool:
        """Whether their rows come with eager loads or annotations, or may."""
        if self._loads is None:
            self._loads = any(map(_has_loads, self.given.values()))
        return self._loads

    def outcome(self, summary: Summary) -> Outcome:
        """It only turns on the arguments' flags and loads, so most callers share it."""
        known = summary.specialised
        outcome = known.get((self.flags, None))
        if outcome is None:
            outcome = known.get((self.flags, self.loads)) if known else None
        if outcome is None:
            events = tuple(filter(None, map(self.event, summary.events)))
            outcome = events, self.value(summary.result)
            known[self.flags, self._loads] = outcome
        return outcome

    def _flags(self, own: int) -> int:
        return own & ~_MARK | self.flags if own & GENERAL else own

    def _query(self, query: Query) -> Query:
        parent = query.parent and replace(query.parent, flags=self._flags(query.parent.flags))
        return query.but(
            flags=self._flags(query.flags),
            parent=parent,
            filters=tuple(map(self._condition, query.filters)),
            optional=tuple(map(self._condition, query.optional)),
        )

    def _condition(self, condition: Condition) -> Condition:
        operand = condition.operand
        if operand and operand.flags & GENERAL:
            return replace(condition, operand=replace(operand, flags=self._flags(operand.flags)))
        if condition.parts:
            return replace(condition, parts=tuple(map(self._condition, condition.parts)))
        return condition

    def event(self, event: Event[Any]) -> Event[Any] | None:
        action = event.action
        if type(action) is NotQuery:
            return replace(event, action=replace(action, flags=self._flags(action.flags)))
        if isinstance(action, LazyLoad) and action.row_flags & GENERAL:
            turns = True
        elif not isinstance(action, QueryAction):
            return event
        else:
            query = action.query
            bounds = (query.offset, query.limit, getattr(action, "offset", None))
            if any(bound and bound.flags & GENERAL for bound in bounds):
                raise _TurnsOnArgumentsError
            if not query.flags & GENERAL:
                return event
            counts = isinstance(action, (Count, Measure, Read))
            turns = counts and (self.loads or self.flags & ROW > 0 or query.guessed)
        if turns and self.wrote and event.loop is None and len(event.chain) > 1:
            return None  # it is incidental to the write; the function that holds it reports it
        if turns or not isinstance(action, QueryAction):
            raise _TurnsOnArgumentsError
        return replace(event, action=replace(action, query=self._query(action.query)))

    def changed(self, before: Value, general: Value, after: Value) -> Value:
        if isinstance(before, (Row, Instance)) and isinstance(after, (Row, Instance)):
            if isinstance(after, Row) and after.eager:
                raise _TurnsOnArgumentsError
            known = getattr(general, "attributes", ())
            for name, value in after.attributes:
                if lookup(known, name) != value and (
                    isinstance(before, Instance) or not before.new
                ):
                    before = with_attribute(before, name, self.value(value))
            return before
        return before if _is_data(after) and not _is_data(before) else self.value(after)

    def value(self, value: Value) -> Value:
        if type(value) is Unknown:
            if not value.flags & GENERAL:
                return value
            query = value.query and self._query(value.query)
            return Unknown(self._flags(value.flags), value.origin, value.known, query)
        if type(value) in _FLAGLESS:
            return value
        if isinstance(value, Choice):
            return join(map(self.value, options(value)))
        if isinstance(value, Items):
            return items(map(self.value, value.items))
        if isinstance(value, Mapping):
            rest = value.rest and self._many(value.rest)
            return mapping([(key, self.value(item)) for key, item in value.entries], rest)
        if isinstance(value, Instance):
            pairs = tuple([(name, self.value(item)) for name, item in value.attributes])
            return Instance(value.cls, pairs, self._flags(value.flags))
        if isinstance(value, Many):
            return self._many(value)
        own = flags_of(value)
        if not own & GENERAL:
            return value
        if _is_data(value) and not isinstance(value, Text):
            return unknown(self._flags(own))
        if isinstance(value, Text) and _is_data(value):
            return replace(value, flags=self._flags(own))
        if isinstance(value, Row) and (self.wrote or value.new or not self.loads):
            doubt = value.opaque or (self.loads and not value.new)
            return replace(value, flags=self._flags(own), attributes=(), opaque=doubt)
        if isinstance(value, Query) and not (value.sliced or self.loads or self.flags & ROW):
            return self._query(value)
        if self.wrote:
            return unknown(self._flags(own))
        raise _TurnsOnArgumentsError

    def _many(self, value: Many) -> Many:
        query = value.query and self._query(value.query)
        return replace(value, item=self.value(value.item), query=query)
