"""The state of one function, module or template while it is followed."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pagelint.flow.budget import MAX_DEPTH, Budget, Work
from pagelint.flow.events.guards import Expression
from pagelint.flow.events.reads import Count
from pagelint.flow.events.trace import Action, Event
from pagelint.flow.python import guards
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import Assumption, Function, Many, Origin, Value
from pagelint.flow.values.query import Query
from pagelint.project import decorators
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, TemplateInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import Usage, Use

if TYPE_CHECKING:
    from pagelint.flow.machine import Machine

Ending = Literal["", "return", "raise", "break", "continue"]


@dataclass(slots=True)
class Repetition:
    """A loop that is being followed."""

    over: Literal["rows", "fixed", "unknown"]
    query: Query | None = None
    size: int | None = None


class Frame:
    # With this many attributes in a dictionary, CPython looks up each method anew.
    __slots__ = (
        *("machine", "index", "schema", "scope", "language", "function", "is_root", "depth"),
        *("height", "cut", "budget", "widens", "hops", "variable", "calls", "names", "versions"),
        *("trail", "guards", "tests", "definitions", "decided", "detail", "origins", "repetitions"),
        *("events", "leaving", "continued", "jumps", "reached", "returned", "yielded", "changed"),
        *("nested", "classes", "mentions", "blocks", "notes", "trying", "wrote", "looked_up"),
        "hedged",
    )

    def __init__(
        self,
        machine: Machine,
        scope: Scope,
        function: FunctionInfo | None = None,
        depth: int = MAX_DEPTH,
        is_root: bool = False,
    ) -> None:
        self.machine = machine
        self.index = machine.index
        self.schema = machine.schema
        self.scope = scope
        self.language = scope.language if isinstance(scope, TemplateInfo) else "python"
        self.function = function
        self.is_root = is_root
        # Calls left to go down, the most that were used, and whether any call was left out.
        self.depth = depth
        self.height = 0
        self.cut = False
        # The frame that `summarise` has just asked for goes on with its caller's budget.
        caller, machine.caller = machine.caller, None
        self.budget: Budget | None = caller.budget if caller else None
        self.widens: bool = caller.widens if caller else False
        # How many module-level values are being worked out, one for the other.
        self.hops: int = caller.hops if caller else 0
        self.variable: Variable | None = None
        self.calls: list[Work] = []

        self.names: dict[str, Value] = {}
        self.versions: dict[str, int] = {}
        # What the names held before the current branch changed them.
        self.trail: dict[str, Value | None] = {}
        self.guards: tuple[Assumption, ...] = ()
        # For each key among `guards`: the test, and the version of its names.
        self.tests: dict[str, tuple[facts.Node | Expression, int]] = {}
        # The expressions assigned to each name, each with the tests that led there.
        self.definitions: dict[str, list[tuple[facts.Node, tuple[Assumption, ...]]]] = {}
        # Code was left out for what is known of this call alone, or is left to a subclass.
        self.decided = False
        # Only in a detailed analysis: why each expression is unknown.
        self.detail = machine.detail
        self.origins: dict[facts.Node, Origin] = {}
        self.repetitions: list[Repetition] = []

        self.events: list[Event[Any]] = []
        # Ranges of events after which the code leaves its loop.
        self.leaving: list[tuple[int, int, Ending]] = []
        self.continued = 0
        # The names at each `break` and `continue` of the innermost loop.
        self.jumps: list[dict[str, Value]] = []
        self.reached: set[str] = set()
        self.returned: list[Value] = []
        self.yielded: list[Many] = []
        # The parameters whose objects were changed, and what they were at each `return`.
        self.changed: dict[str, list[Value]] = {}
        # Kept by roots: nested functions and classes, and strings that may name a template.
        self.nested: dict[facts.Function, Function] = {}
        self.classes: list[ClassInfo] = []
        self.mentions: dict[str, Span] = {}
        self.blocks: dict[str, tuple[TemplateInfo, facts.Block]] = {}
        # For handlers that must remember something from one call to the next.
        self.notes: dict[Hashable, Any] = {}
        self.trying = 0
        self.wrote = False
        # The place of the first event that comes after a look in a cache.
        self.looked_up: int | None = None
        # The code has looked for a ready number on a row, so a count is only its fallback.
        self.hedged = False

    @property
    def usage(self) -> Usage:
        if self.function:
            return self.machine.syntax.usage(self.function.node)
        scope = self.scope
        if isinstance(scope, TemplateInfo):
            return self.machine.syntax.usage(scope)
        # It goes through all the definitions inside, and the memo passes those reads on.
        usage = self.index.memo.get(("usage", scope), lambda: Usage(scope.statements()), None)
        return usage or Usage(())

    @property
    def self_name(self) -> str:
        parameters = self.function.node.parameters if self.function else ()
        if self.function and self.function.nested:
            return "self"
        return parameters[0].name if parameters else ""

    def site(self, node: facts.Node) -> Span:
        return Span(self.scope.path, node.start, node.end)

    def imports(self, *packages: str) -> bool:
        """Whether the file imports any of these top-level packages."""
        return self.scope.module.imports_any(packages)

    def bind(self, name: str, value: Value) -> None:
        """The name now stands for another object."""
        self.versions[name] = self.versions.get(name, 0) + 1
        if name not in self.trail:
            self.trail[name] = self.names.get(name)
        self.names[name] = value

    def refine(self, name: str, value: Value) -> None:
        """More is known about the object that the name stands for."""
        if name not in self.trail:
            self.trail[name] = self.names.get(name)
        self.names[name] = value

    def change(self, name: str, value: Value) -> None:
        """The object was changed, which a caller that passed it in gets to see."""
        if name in self.names:
            if name not in self.versions:
                self.changed.setdefault(name, [])
            self.refine(name, value)

    def as_passed(self, name: str) -> str:
        """The name, if it is a parameter that still holds what the caller gave; else ""."""
        parameters = self.function.node.parameters if self.function else ()
        return name if name not in self.versions and any(p.name == name for p in parameters) else ""

    def use_of(self, site: Span | None) -> Use:
        if site is None or site.path != self.scope.path:
            return "value"
        use = self.usage.use_of(site.start, site.end)
        if use == "returned" and self.function and decorators.is_cached(self.index, self.function):
            return "value"
        return use

    def memoised(self, first: int) -> None:
        """The events from that one on only happen when a memo has no answer."""
        for index in range(first, len(self.events)):
            if self.events[index].loop is None:
                self.events[index] = replace(self.events[index], incidental=True)

    def emit(self, action: Action, site: Span) -> None:
        if (action.detail and not self.machine.detail) or (action.local and not self.is_root):
            return
        if self.hedged and isinstance(action, Count):
            return
        self.wrote = self.wrote or action.writes
        if action.looks_up and self.looked_up is None and not self.repetitions:
            self.looked_up = len(self.events)
        event = Event(action, (site,))
        if action.has_result:
            event.use, event.use_site = self.use_of(site), site
        if action.guarded:
            event.tests = guards.current(self)
        self.events.append(event)
