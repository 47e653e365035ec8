"""What the frameworks' modules have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from pagelint.flow.database.searches import note_result
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import attributes, calls, loops, names, targets, templates
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    UNKNOWN,
    Instance,
    Many,
    Row,
    Unknown,
    Value,
    many,
    with_attribute,
)
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Symbol, Variable
from pagelint.source import facts
from pagelint.source.places import Span

_SELF = "<self>"
_GIVEN_URL_PARTS = ("setup", "dispatch", "get", "list", "retrieve")


class Driven:
    """An object whose methods a framework calls in turn; each sees what the last has set on it."""

    def __init__(
        self, frame: Frame, instance: Instance, receiver: facts.Node | None = None
    ) -> None:
        self.frame = frame
        self.instance = instance
        self.cls = instance.cls
        self.site = self.cls.site(self.cls.node)
        self._receiver = receiver

    def call(self, name: str, /, *args: Value, **named: Value) -> Value:
        held = facts.Name(self.site.start, self.site.end, _SELF)
        self.frame.bind(_SELF, self.instance)
        made = Call(self.site, args, tuple(named.items()), (), name, held, by_framework=True)
        made.open = name in _GIVEN_URL_PARTS
        result = calls.send(self.frame, self.instance, made)
        self._become(self.frame.names[_SELF])
        return result

    def get(self, name: str) -> Value | None:
        return attributes.own(self.frame, self.instance, name, self.site_of(name))

    def set(self, name: str, value: Value) -> None:
        self._become(with_attribute(self.instance, name, value))

    def _become(self, changed: Value) -> None:
        if isinstance(changed, Instance) and changed is not self.instance:
            self.instance = changed
            targets.update(self.frame, self._receiver, changed)

    def defines(self, name: str) -> bool:
        return self.frame.index.member(self.cls, name) is not None

    def site_of(self, name: str) -> Span:
        """The declaration of that attribute, or else the class."""
        member = self.frame.index.member(self.cls, name)
        return member.site if isinstance(member, Variable) else self.site


def driven(
    is_ours: Callable[[Frame, ClassInfo], bool],
) -> Callable[[Callable[[Driven, Call], Value | None]], Callable[..., Any]]:
    """Makes a method handler of a function that is given the object, if its class `is_ours`."""

    def wrap(method: Callable[[Driven, Call], Value | None]) -> Callable[..., Any]:
        def handler(frame: Frame, owner: Value, call: Call) -> Value | None:
            if isinstance(owner, Instance) and is_ours(frame, owner.cls):
                return method(Driven(frame, owner, call.receiver), call)
            return None

        return handler

    return wrap


def from_library(frame: Frame, cls: ClassInfo, package: str, *words: str) -> bool:
    """Whether it extends a class of that package with one of the words in its name."""
    return _names_one(frame.index.library_bases(cls), package, words)


@lru_cache(maxsize=4096)
def _names_one(bases: tuple[str, ...], package: str, words: tuple[str, ...]) -> bool:
    return any(
        name.startswith(package) and any(word in name.partition(".")[2] for word in words)
        for name in bases
    )


def is_named(symbol: Symbol | None, names: Iterable[str]) -> bool:
    """Whether one of the dotted names means this class or function, by any path to it."""
    if isinstance(symbol, External):
        return any(symbol.name == External(name).name for name in names)
    if isinstance(symbol, Variable):
        path, own = symbol.scope.path, symbol.scope.inner(symbol.name)
    elif isinstance(symbol, ClassInfo | FunctionInfo):
        path, _, own = symbol.key.partition("::")
    else:
        return False
    # A package may export what one of its modules defines.
    folders = f"/{path.removesuffix('.py')}/"
    parts = (name.rpartition(".") for name in names)
    return any(last == own and f"/{held.replace('.', '/')}/" in folders for held, _, last in parts)


def meta_option(frame: Frame, cls: ClassInfo, name: str) -> Variable | None:
    meta = frame.index.member(cls, "Meta")
    found = frame.index.member(meta, name) if isinstance(meta, ClassInfo) else None
    return found if isinstance(found, Variable) else None


def declared_calls(frame: Frame, cls: ClassInfo) -> dict[str, tuple[Variable, facts.Call]]:
    """The class attributes that are made by a call, as fields and columns are."""
    found = {}
    for base in reversed(frame.index.ancestors(cls)):
        for name, member in base.names.items():
            if isinstance(member, Variable) and isinstance(member.value, facts.Call):
                found[name] = member, member.value
            else:
                found.pop(name, None)
    return found


def listed(frame: Frame, variable: Variable | None) -> dict[str, Span] | None:
    """The strings of a list written out, or of a sum of such lists, each with its place."""

    def gather(variable: Variable, node: facts.Node | None, depth: int) -> dict[str, Span] | None:
        if isinstance(node, facts.Starred):
            return gather(variable, node.value, depth)
        if isinstance(node, facts.Constant) and isinstance(node.value, str):
            return {node.value: variable.scope.site(node)}
        if isinstance(node, facts.Display | facts.Binary):
            parts = node.items if isinstance(node, facts.Display) else node.operands
            return {
                k: v for part in parts for k, v in (gather(variable, part, depth) or {}).items()
            }
        other = frame.index.resolve(variable.scope, node)
        return (
            gather(other, other.value, depth - 1) if isinstance(other, Variable) and depth else None
        )

    return gather(variable, variable.value, 4) if variable else None


def follow_path(frame: Frame, value: Value, path: list[str], site: Span) -> Value:
    """`value.a.b`, calling what is callable on the way."""
    for name in path:
        call = Call(site, name=name)
        value = each(value, lambda one, call=call: templates.look_up(frame, one, call))  # type: ignore[misc]
    return value


def all_rows(frame: Frame, value: Value, site: Span, model: str | None = None) -> Many:
    """The items of a list, a query or a related manager. `model` is what they are declared as."""

    def listing(one: Value) -> Value:
        if isinstance(one, Query) and not frame.machine.orms[one.orm].can_load(one):
            return calls.send(frame, one, Call(site, name="all"))
        return one

    source = loops.iterate(frame, each(value, listing), site, None)
    if isinstance(source.item, Unknown) and source.query is None and model is not None:
        return many(any_row(frame, model, source.item.flags), "rows")
    return source


def any_row(frame: Frame, model: str | None, flags: int = 0) -> Value:
    return Row(model, frame.schema[model].orm, flags, opaque=True) if model else UNKNOWN


def declared_model(frame: Frame, cls: ClassInfo) -> str | None:
    """The key of the project's model that `Meta.model` names."""
    variable = meta_option(frame, cls, "model")
    found = variable and names.value_of(frame, variable)
    model = frame.schema.of_class(found.key) if isinstance(found, ClassInfo) else None
    return model.key if model else None


# A query that a function returns is run by a framework, or by a caller out of sight.
LIBRARY = Library(results=[note_result])
