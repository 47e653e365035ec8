"""What one analysis of a project shares: the index, the libraries' handlers and the memos."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from pagelint.flow.library import AttributeHandler, FunctionHandler, Library, MethodHandler, Orm
from pagelint.flow.python import callables, records, standard
from pagelint.project.index import Index
from pagelint.project.schema import Schema
from pagelint.source import facts
from pagelint.source.walk import count
from pagelint.syntax.usage import Syntax

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame
    from pagelint.flow.python.summaries import Summary

# The packages that a project imports, and its schema.
Declared = tuple[frozenset[str], Schema]


def declare(index: Index, orms: Sequence[Orm]) -> Declared:
    """All that must be known of the whole project before any of it is followed."""
    schema = Schema()
    for orm in sorted(orms, key=lambda orm: orm.declares_last):
        orm.declare(index, schema)
    schema.finish()
    return frozenset(package for module in index.modules() for package in module.packages), schema


class Machine:
    def __init__(
        self,
        index: Index,
        orms: Sequence[Orm],
        frameworks: Sequence[Library],
        dialect: str,
        detail: bool,
        declared: Declared | None = None,
    ) -> None:
        self.index = index
        self.dialect = dialect
        # Whether to record every query in a loop, and not only the counts.
        self.detail = detail
        self.syntax = Syntax()
        self.caller: Frame | None = None
        self.summaries: dict[Hashable, dict[int, tuple[Summary, int]]] = {}

        imported, self.schema = declared or declare(index, orms)
        every = [
            standard.LIBRARY,
            callables.LIBRARY,
            records.LIBRARY,
            *(own for orm in orms for own in orm.libraries),
            *frameworks,
        ]
        known = {package for orm in orms for package in orm.packages}
        known |= {package for library in every for package in library.packages + library.watches}
        self.packages = frozenset(imported & known)
        self.orms = {orm.name: orm for orm in orms}
        self.libraries = [
            library
            for library in every
            if not library.packages or not self.packages.isdisjoint(library.packages)
        ]

        self.functions: dict[str, list[FunctionHandler]] = defaultdict(list)
        self.methods: dict[str, list[MethodHandler]] = defaultdict(list)
        self.attributes: dict[str, list[tuple[str, AttributeHandler]]] = defaultdict(list)
        for library in self.libraries:
            for name, function in library.functions:
                self.functions[name].append(function)
            for name, method in library.methods:
                self.methods[name].append(method)
            for name, attribute in library.attributes:
                receiver, _, last = name.rpartition(".")
                # One that asks for a particular receiver goes first.
                handlers = self.attributes[last]
                handlers.insert(0 if receiver else len(handlers), (receiver, attribute))
        # The only names that can make anything of an unknown value.
        self.telling = frozenset((*self.methods, *self.attributes, *self.schema.names()))
        self.library_calls: dict[str, tuple[list[FunctionHandler], bool]] = {}
        self.symbolic = tuple(prefix for library in self.libraries for prefix in library.symbolic)
        self._sizes: dict[facts.Node, int] = {}

    def size(self, function: facts.Function) -> int:
        """The number of nodes in its body, which neither comments nor formatting change."""
        body = function.body.get()  # which marks it as read
        return self.size_of(body) if function.body.size is None else function.body.size

    def size_of(self, body: tuple[facts.Node, ...]) -> int:
        if not body:
            return 0
        if body[0] not in self._sizes:
            self._sizes[body[0]] = count(body)
        return self._sizes[body[0]]
