"""What flow tells the rules: which action happens where, through which calls, in which loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pagelint.flow.events.guards import Guard
from pagelint.flow.values.query import Query
from pagelint.source.codec import stored
from pagelint.source.places import Span
from pagelint.syntax.usage import Use


@dataclass(slots=True, unsafe_hash=True)
class Action:
    # Callers do not inherit it: it is recorded once, by the function that holds it.
    local: ClassVar[bool] = False
    # Its event keeps the tests that lead to it.
    guarded: ClassVar[bool] = False
    # Its event says what becomes of its result.
    has_result: ClassVar[bool] = False
    # It writes rows; or it looks in a cache, so that the reads after it only run on a miss.
    writes: ClassVar[bool] = False
    looks_up: ClassVar[bool] = False
    # Only of interest in a loop, and only to the rules that ask for every query.
    detail: ClassVar[bool] = False

    def is_assumed(self) -> bool:
        """Whether it rests on a guess about a parameter, which any known caller overrules."""
        return False

    def reach(self) -> int:
        """How many calls away it is still of use to any rule."""
        return 100

    def worth_keeping(self, event: Event[Any]) -> bool:
        """Whether any rule can use the event, now that it has reached its root."""
        return event.loop is not None or not self.detail

    def seen_from(self, arguments: dict[str, str]) -> Action:
        """The action in a caller's words, given the text that it passed for each parameter."""
        return self


A = TypeVar("A", bound=Action, covariant=True)


@stored
@dataclass(slots=True, unsafe_hash=True)
class Loop:
    """Code that runs once per item."""

    # The iterable, or the declaration that makes a framework call the code.
    site: Span
    # "loop", or the framework's word for it, such as "serializer".
    kind: str
    # The items are known to be rows; `query` yields them, if it is in sight.
    rows: bool
    query: Query | None
    # The number of turns, if the code fixes it; and where the items come from.
    size: int | None = None
    flags: int = 0


@stored
@dataclass(slots=True, unsafe_hash=True)
class Event(Generic[A]):
    action: A
    # The calls that lead to it, outermost first; the last is the action's own place.
    chain: tuple[Span, ...]
    # How many calls deep it is. Calls that a framework makes are not in the chain.
    depth: int = 0
    # The innermost loop that repeats it, and the part of the chain that starts in that loop.
    loop: Loop | None = None
    in_loop: int = 0
    use: Use = "value"
    # The expression whose value is so used.
    use_site: Span | None = None
    # A read that is not a loop's fault: it is memoised, or lies deep inside a call that writes.
    incidental: bool = False
    # The parameter that holds the whole statement. The action's place is then the caller's call.
    supplier: str = ""
    # The innermost tests that lead to it, outermost first, if its action is `guarded`.
    tests: tuple[Guard, ...] = ()

    @property
    def site(self) -> Span:
        return self.chain[-1]

    @property
    def loop_site(self) -> Span:
        """The expression inside the loop that leads to the action."""
        return self.chain[-self.in_loop]


@stored
@dataclass(slots=True, unsafe_hash=True)
class Root:
    """Where the analysis began.

    A "fallback" is a template or serializer analysed with nothing known about its input; it only
    counts if no other code is seen to use it.
    """

    kind: Literal["module", "function", "framework", "fallback"]
    key: str
    site: Span
    # It runs to answer a request.
    handler: bool = False
    # What frameworks and adapters know it as, such as "command" or "migration".
    roles: tuple[str, ...] = ()
    # Why it was followed with less precision, as a plain clause; as a rule "".
    widened: str = ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Trace:
    """All that happens from one root, in the order of the code."""

    root: Root
    events: tuple[Event[Any], ...]


@stored
@dataclass(slots=True, unsafe_hash=True)
class FileTraces:
    """The traces that begin in one file."""

    traces: tuple[Trace, ...]
    # The keys of the functions, serializers and templates that they use.
    reached: tuple[str, ...]
    failure: str = ""
    # For the cache: the strings that may name a template.
    mentions: tuple[tuple[str, Span], ...] = ()
