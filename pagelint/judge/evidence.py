"""What the rules are given: the events of the whole project, and the means to word a finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, TypeVarTuple

from pagelint.findings import EntryPoint, Finding, Fix, Grade, Related, Route
from pagelint.flow.events.trace import A, Event, FileTraces, Root, Trace
from pagelint.project.knowledge import Knowledge
from pagelint.project.quoting import Quoting
from pagelint.source.places import Location, Span

if TYPE_CHECKING:
    from pagelint.project.index import Index
    from pagelint.project.schema import Schema

T = TypeVar("T")
Keys = TypeVarTuple("Keys")
_UNGRADED = Grade("warning", "")
# A span as a tuple, which is far quicker to hash.
_PLAIN = attrgetter("path", "start", "end")


@dataclass(slots=True, eq=False)
class Occurrence(Generic[A]):
    """An event with the trace that it is part of."""

    event: Event[A]
    trace: Trace

    @property
    def action(self) -> A:
        return self.event.action

    @property
    def root(self) -> Root:
        return self.trace.root


@dataclass(frozen=True, slots=True)
class Silence:
    """Why a rule that looked at an event does not report it."""

    code: str
    chain: tuple[Span, ...]
    reason: str


class HelpAndFix(Protocol):
    @property
    def help(self) -> str: ...
    @property
    def fix(self) -> Fix | None: ...


# Builds a finding's fix, or its help and fix. It is called only if the finding is shown.
FixBuilder = Callable[[], Fix | HelpAndFix | None]


class Evidence(Quoting):
    def __init__(
        self,
        index: Index,
        schema: Schema,
        units: dict[str, FileTraces],
        knowledge: Knowledge,
        note: Callable[[str], None] | None,
    ) -> None:
        super().__init__(index)
        self.schema = schema
        self.knowledge = knowledge
        self.note = note
        # The keys of the functions, serializers and templates that something is seen to use.
        self.reached = {key for unit in units.values() for key in unit.reached}
        self.traces = [
            trace
            for unit in units.values()
            for trace in unit.traces
            if trace.root.kind != "fallback" or trace.root.key not in self.reached
        ]
        self._derived: dict[Any, Any] = {}
        self.silences: set[Silence] = set()
        # By the finding's place, code and level.
        self.fix_builders: dict[tuple[Location, str, str], FixBuilder] = {}

    @cached_property
    def _by_type(self) -> dict[type, list[Occurrence[Any]]]:
        found: dict[type, list[Occurrence[Any]]] = defaultdict(list)
        for trace in self.traces:
            for event in trace.events:
                found[type(event.action)].append(Occurrence(event, trace))
        return found

    def derived(self, compute: Callable[[Evidence, *Keys], T], *keys: *Keys) -> T:
        """Something that several rules need, worked out once for these further arguments."""
        key = compute, *keys
        if key not in self._derived:
            self._derived[key] = compute(self, *keys)
        result: T = self._derived[key]
        return result

    def all(self, kind: type[A]) -> list[Occurrence[A]]:
        """Each event of that kind, once for each root that it is reached from."""
        return self._by_type.get(kind, [])

    def in_context(self, kind: type[A]) -> list[Occurrence[A]]:
        """The events as their outermost callers see them.

        A function is also analysed by itself, with nothing known about its arguments. What that
        gives is left out wherever a caller is in sight.
        """
        if kind not in self._derived:
            self._derived[kind] = list(self._outermost(self.all(kind)))
        result: list[Occurrence[A]] = self._derived[kind]
        return result

    def _outermost(self, found: list[Occurrence[A]]) -> Iterator[Occurrence[A]]:
        chains = [tuple(map(_PLAIN, seen.event.chain)) for seen in found]
        deepest = dict.fromkeys(chains, 0)
        for chain, seen in zip(chains, found, strict=True):
            depth = seen.event.depth
            for start in range(len(chain)):
                if deepest.get(chain[start:], depth) < depth:
                    deepest[chain[start:]] = depth
        for chain, seen in zip(chains, found, strict=True):
            root = seen.root
            if root.kind == "function" and root.key in self.reached:
                covered = deepest[chain] > seen.event.depth and not root.roles
                if covered or seen.action.is_assumed():
                    continue
            yield seen

    def is_bounded(self, key: str) -> bool:
        """Whether the settings declare that the model stays small."""
        return self._is_listed(key, self.knowledge.bounded)

    def is_growing(self, key: str) -> bool:
        """Whether the settings declare that the model grows."""
        return self._is_listed(key, self.knowledge.growing)

    def _is_listed(self, key: str, listed: tuple[str, ...]) -> bool:
        lower = {name.lower() for name in self.names_of(key)} if listed else set()
        return any(name.lower() in lower for name in listed)

    def names_of(self, key: str) -> list[str]:
        """What the settings may call a model."""
        model = self.schema[key]
        return [name for name in (model.table, f"{model.app}.{model.name}", model.name) if name]

    # Wording

    def rows_of(self, key: str) -> str:
        """ "`Post` rows", or "rows" if the model has no name."""
        name = self.schema[key].name
        return f"`{name}` rows" if name else "rows"

    def view(self, seen: Occurrence[Any], site: Span | None = None) -> Location:
        """Where flake8 reports a site in a template."""
        return self.locate(self.rendering_call(seen.event.chain, site) or seen.root.site)

    def silent(self, code: str, at: Occurrence[Any] | Span, reason: str) -> None:
        """Records why a rule says nothing here, for `pagelint explain`. The reason is a clause."""
        self.silences.add(Silence(code, (at,) if isinstance(at, Span) else at.event.chain, reason))

    def entry_point(self, root: Root) -> EntryPoint:
        name = root.key.rpartition("::")[2] or root.site.path
        return EntryPoint(name, self.locate(root.site), root.handler)

    def route(self, at: Occurrence[Any] | Span, grade: Grade, also: Iterable[Span] = ()) -> Route:
        """`also` has places off the call chain where a `noqa` accepts this route."""
        chain = (at,) if isinstance(at, Span) else at.event.chain
        steps = tuple(self.locate(site) for site in dict.fromkeys((*chain, *also)))
        if isinstance(at, Span):
            return Route(steps, grade)
        query, grade = getattr(at.action, "query", None), grade.doubted(at.root.widened)
        return Route(steps, grade, self.entry_point(at.root), query and self.locate(query.origin))

    def finding(
        self,
        code: str,
        seen: Occurrence[Any] | None,
        site: Span,
        message: str,
        help: str,
        related: Iterable[tuple[Span | None, str]] = (),
        fix: Fix | FixBuilder | None = None,
        *,
        grade: Grade = _UNGRADED,
        routes: Iterable[Route] = (),
        tables: Iterable[str] = (),
        cost: str = "",
        counts_per_row: int = 0,
        rows_examined: int = 0,
    ) -> Finding:
        """Give `grade` for a finding with one route, or `routes` for one that callers share.

        `tables` are model keys; by default, the model of the event's query.
        """
        others = {place: text for place, text in related if place and not site.holds(place)}
        in_template = seen is not None and not site.path.endswith(".py")
        ways = tuple(dict.fromkeys(routes)) or (self.route(seen or site, grade),)
        worst = max((way.grade for way in ways), key=lambda one: one.rank)
        if callable(fix):
            self.fix_builders.setdefault((self.locate(site), code, worst.level), fix)
            fix = None
        query = getattr(seen.action, "query", None) if seen else None
        models = [self.schema[key] for key in list(tables) or ([query.model] if query else [])]
        return Finding(
            code,
            message,
            self.locate(site),
            help,
            tuple(Related(self.locate(place), text) for place, text in others.items()),
            fix,
            self.view(seen, site) if seen and in_template else None,
            worst.level,
            worst.reason,
            ways,
            tuple(f"{m.app}.{m.name}".lstrip(".") for m in models if m.name),
            cost,
            counts_per_row,
            rows_examined,
        )
