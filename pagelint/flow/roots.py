"""Begins the analysis at every function, class and module of a file."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from pagelint.flow.budget import PRECISIONS, Budget, OverBudgetError
from pagelint.flow.events.trace import FileTraces, Root, Trace
from pagelint.flow.events.writes import worth_storing
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.machine import Machine
from pagelint.flow.python import annotations as types
from pagelint.flow.python import calls, functions, statements, templates
from pagelint.flow.python.summaries import distinct
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    Function,
    Instance,
    Items,
    Mapping,
    Value,
    flagged,
    options,
    shared,
    unknown,
)
from pagelint.flow.values.query import PARAM
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, TemplateInfo, flatten
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk


@dataclass
class Piece:
    """What one function, one body or one class's life cycle adds to a file's traces."""

    traces: list[Trace] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)
    mentions: dict[str, Span] = field(default_factory=dict)


# Given a piece's key and a way to follow it, it may answer with what it has kept.
Reuse = Callable[[str, Callable[[], Piece]], Piece]


def analyse_file(machine: Machine, path: str, reuse: Reuse | None = None) -> FileTraces:
    return _File(machine, path, reuse).analyse()


class _File:
    def __init__(self, machine: Machine, path: str, reuse: Reuse | None) -> None:
        self.machine, self.reuse = machine, reuse
        self.module = machine.index.module(path)
        self.traces: list[Trace] = []
        self.reached: set[str] = set()
        self.mentions: dict[str, Span] = {}
        # For questions to the libraries, which records nothing.
        self.scratch = Frame(machine, self.module)
        self.roles = ("migration",) if _is_migration(path) else ()

    def analyse(self) -> FileTraces:
        self._scope(self.module, Span(self.module.path, 0, 0))
        for finder in (finder for library in self.machine.libraries for finder in library.files):
            for entry in finder(self.scratch, self.module):
                self._trace(entry.root, self.module, None, entry.run)
        for name, site in self.mentions.items():
            self._mentioned(name, site)
        return FileTraces(tuple(self.traces), tuple(sorted(self.reached)))

    def _piece(self, key: str, work: Callable[[], None]) -> None:
        def follow() -> Piece:
            outer, piece = (self.traces, self.reached, self.mentions, self.reuse), Piece()
            self.traces, self.reached, self.mentions = piece.traces, piece.reached, {}
            self.reuse = None  # what is defined inside it is a part of it
            work()
            piece.mentions = self.mentions
            self.traces, self.reached, self.mentions, self.reuse = outer
            return piece

        piece = self.reuse(key, follow) if self.reuse else follow()
        self.traces += piece.traces
        self.reached |= piece.reached
        self.mentions = piece.mentions | self.mentions if piece.mentions else self.mentions

    def _scope(self, scope: Scope, site: Span) -> None:
        root = Root("module", f"{scope.path}::{scope.qualname}", site)

        def run(frame: Frame) -> None:
            statements.execute(frame, scope.statements())

        self._piece(f"body {scope.qualname}", partial(self._trace, root, scope, None, run))
        for number, node in enumerate(_definitions(scope.statements())):
            found = scope.names.get(node.name)
            if isinstance(node, facts.Function):
                if not isinstance(found, FunctionInfo) or found.node is not node:
                    hidden = FunctionInfo(scope, node, f"{scope.inner(node.name)}@{number}")
                    self._function(Function(hidden))
                else:
                    self._piece(f"def {found.qualname}", partial(self._function, Function(found)))
            elif isinstance(found, ClassInfo) and found.node is node:
                self._class(found)

    def _class(self, cls: ClassInfo) -> None:
        self._scope(cls, cls.site(cls.node))
        self._piece(f"class {cls.qualname}", partial(self._life_cycle, cls))

    def _life_cycle(self, cls: ClassInfo) -> None:
        self._entries(cls)
        for info in _loops_over_hooks(self.scratch, cls):
            root = Root("framework", f"{cls.key}.{info.node.name}", cls.site(cls.node))
            self._trace(root, info.scope, info, self._runner(Function(info), cls))

    def _entries(self, subject: ClassInfo | FunctionInfo) -> None:
        scope = subject if isinstance(subject, ClassInfo) else subject.scope
        for library in self.machine.libraries:
            for finder in library.entries:
                for entry in finder(self.scratch, subject):
                    self._trace(entry.root, scope.module, None, entry.run)

    def _function(self, function: Function) -> None:
        info = function.info
        info.node.body.get()  # it depends on its definition, whatever is remembered of that
        roles = {
            role
            for library in self.machine.libraries
            for finder in library.roles
            for role in finder(self.scratch, info)
        }
        root = Root("function", info.key, info.site, "handler" in roles, tuple(sorted(roles)))
        self._trace(root, info.scope, info, self._runner(function, info.owner))
        self._entries(info)

    def _runner(self, function: Function, cls: ClassInfo | None) -> Callable[[Frame], None]:
        def run(frame: Frame) -> None:
            frame.names = dict(function.closure) | parameters(frame, function.info, cls)
            result = functions.run_body(frame, function.info)
            for library in self.machine.libraries:
                for handler in library.results:
                    handler(frame, function.info, result)

        return run

    def _mentioned(self, name: str, site: Span) -> None:
        """A template that the code names, though it is not seen to be rendered."""
        path = self.machine.index.layout.template(name, site.path)
        if path is None or path in self.reached:
            return
        django = "django" in self.machine.packages
        template = templates.load(self.scratch, path, name, "django" if django else "jinja")
        if isinstance(template, TemplateInfo):
            root = Root("fallback", path, site)
            self._trace(root, template, None, lambda frame: templates.follow(frame, template))

    def _trace(
        self, root: Root, scope: Scope, info: FunctionInfo | None, run: Callable[[Frame], object]
    ) -> None:
        for precision in PRECISIONS:
            frame = Frame(self.machine, scope, info, precision.depth, is_root=True)
            budget = frame.budget = Budget(precision)
            frame.widens = bool(precision.reason)
            with suppress(OverBudgetError):
                run(frame)
                break
        root = replace(root, widened=precision.reason)
        events = worth_storing([e for e in distinct(frame.events) if e.action.worth_keeping(e)])
        if events or root.widened:
            self.traces.append(Trace(replace(root, roles=root.roles + self.roles), tuple(events)))
        # What is only reached from a guess is not known to be used.
        if root.kind != "fallback":
            reached = frame.reached.union(*[work.reached for work in budget.charged])
            self.reached |= reached - {root.key}
        if root.kind in ("module", "function"):
            self.mentions = frame.mentions | self.mentions
            for function in frame.nested.values():
                self._function(function)
            for cls in dict.fromkeys(frame.classes):
                self._class(cls)


def parameters(frame: Frame, info: FunctionInfo, cls: ClassInfo | None) -> dict[str, Value]:
    """What a function's parameters hold when no caller is in sight."""
    values: dict[str, Value] = {}
    method = cls is not None and not info.nested and "staticmethod" not in info.decorators
    for index, parameter in enumerate(info.node.parameters):
        if cls and method and index == 0 and parameter.kind == "plain":
            on_class = "classmethod" in info.decorators or parameter.name == "cls"
            values[parameter.name] = cls if on_class else _self(frame, cls, info)
        else:
            values[parameter.name] = shared(_parameter(frame, info, parameter))
    return values


def _self(frame: Frame, cls: ClassInfo, info: FunctionInfo) -> Value:
    value = any_instance(frame, cls, info)
    for library in frame.machine.libraries:
        for handler in library.selves:
            value = handler(frame, info, value) or value
    return value


def _parameter(frame: Frame, info: FunctionInfo, parameter: facts.Parameter) -> Value:
    for library in frame.machine.libraries:
        for handler in library.parameters:
            if (value := handler(frame, info, parameter)) is not None:
                return value
    if parameter.kind in ("plain", "keyword"):
        return types.of_parameter(frame, info.scope, parameter, PARAM)
    return unknown(PARAM)


def any_instance(frame: Frame, cls: ClassInfo, method: FunctionInfo | None = None) -> Value:
    """An object of the class, with the objects that its `__init__` gives it."""
    value = types.instance_of(frame, cls, PARAM)
    initialiser = frame.index.member(cls, "__init__")
    if not isinstance(value, Instance) or not isinstance(initialiser, FunctionInfo):
        return value
    if initialiser is method:
        return value

    def build() -> Value:
        inner = Frame(frame.machine, cls.module, depth=2)
        made = calls.call(inner, cls, Call(cls.site(cls.node), open=True))
        if not isinstance(made, Instance):
            return value
        # Numbers, flags and collections may have changed by the time a method runs.
        lasting = tuple(
            (name, UNKNOWN if _changeable(held) else held) for name, held in made.attributes
        )
        return flagged(replace(made, attributes=lasting), PARAM)

    return frame.index.memo.get(("instance", cls), build, value)


def _changeable(value: Value) -> bool:
    return any(isinstance(one, (Const, Items, Mapping)) for one in options(value))


def _loops_over_hooks(frame: Frame, cls: ClassInfo) -> list[FunctionInfo]:
    """The inherited methods that call, in a loop, a method which this class defines."""
    return [
        info
        for base in frame.index.ancestors(cls)[1:]
        for info, called in _called_in_loops(frame, base)
        if not called.isdisjoint(cls.names)
    ]


def _called_in_loops(frame: Frame, cls: ClassInfo) -> list[tuple[FunctionInfo, set[str]]]:
    def gather() -> list[tuple[FunctionInfo, set[str]]]:
        frame.index.memo.read(cls.path)
        found = []
        for info in cls.names.values():
            if isinstance(info, FunctionInfo):
                looping = facts.For | facts.While | facts.Comprehension
                called = {
                    node.func.name
                    for node in walk(
                        n for n in walk(info.node.body.get()) if isinstance(n, looping)
                    )
                    if isinstance(node, facts.Call)
                    and isinstance(node.func, facts.Attribute)
                    and isinstance(node.func.value, facts.Name)
                    and [node.func.value.id] == [p.name for p in info.node.parameters[:1]]
                    and node.args
                }
                if called:
                    found.append((info, called))
        return found

    return frame.index.memo.get(("hooks", cls), gather, [])


def _definitions(body: tuple[facts.Node, ...]) -> list[facts.Function | facts.Class]:
    found = [n for n in flatten(body) if isinstance(n, (facts.Function, facts.Class))]
    return sorted(found, key=lambda node: node.start)


def _is_migration(path: str) -> bool:
    return not {"migrations", "alembic"}.isdisjoint(path.split("/")[:-1])
