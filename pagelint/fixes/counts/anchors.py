"""Follows rows back to the expressions at which their query can still be added to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from pagelint.fixes import references, tracing
from pagelint.fixes.counts import escapes
from pagelint.fixes.draft import require
from pagelint.flow.values.query import Query
from pagelint.project.symbols import argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence, Occurrence

_MOST_STEPS = 60
# Functions whose first argument gives the rows, and methods and attributes whose owner does.
_OF_ARGUMENT = {"list", "tuple", "sorted", "reversed", "iter", "enumerate", "paginate"}
_OF_ARGUMENT |= {"paginate_queryset", "filter_queryset", "execute", "scalars", "exec"}
_OF_OWNER = {"page", "get_page", "object_list", "items", "paginate", "iterator", "aiterator"}


class Tracer:
    def __init__(
        self,
        dialect: CountDialect,
        evidence: Evidence,
        group: list[Occurrence[Any]],
        queries: list[Query],
    ) -> None:
        self.dialect = dialect
        self.evidence = evidence
        self.group = group
        self.queries = queries
        # What the rows pass through on their way, such as `list(...)` and paginators.
        self.passed: list[NodeRef] = []
        # The functions whose parameters bring the rows.
        self.entered: set[str] = set()
        # Whether the rows, and their query, serve nothing but the place where the search began.
        self.is_private = True
        # Whether an anchor is in a function that gives such rows to other callers too.
        self.is_shared = False
        # The reads of the variables that hold the rows or their query.
        self.reads: set[NodeRef] = set()
        self._steps = 0

    def anchors(self, ref: NodeRef) -> list[NodeRef]:
        """Raises `Unfixable` unless the rows always come from one of them."""
        self._steps += 1
        require(self._steps < _MOST_STEPS)
        node = ref.node
        if isinstance(node, facts.Conditional):
            return self.all([ref.child(node.then), ref.child(node.otherwise)])
        if isinstance(node, facts.Display) and not node.items:
            return []
        if isinstance(node, facts.Name):
            return self.all(self._values(ref, node.id))
        if (inner := self._under(ref)) is not None:
            self.passed.append(ref)
            return self.anchors(inner)
        if (given := self._passed_in(ref)) is not None:
            return self.anchors(given)
        if tracing.is_query(self.dialect, self.evidence, ref, self.queries):
            self._check_model(ref)
            return [ref]
        require(isinstance(node, facts.Call))
        function = tracing.callee(self.evidence, ref, self.queries[0].model)
        if function is None:
            raise Unfixable
        self.is_private, self.is_shared = False, True
        return self.all(tracing.returned(self.evidence, function))

    def all(self, starts: list[NodeRef]) -> list[NodeRef]:
        found = (anchor for start in starts for anchor in self.anchors(start))
        return list({anchor.site: anchor for anchor in found}.values())

    def _passed_in(self, ref: NodeRef) -> NodeRef | None:
        """The variable that a chain starts from, if a caller gives it: others give other models."""
        first = ref
        while (call := first.method_call) and call[1] in self.dialect.deriving:
            require(call[1] not in escapes.RESHAPING)
            first = call[0]
        if first is ref or not isinstance(first.node, facts.Name) or not first.functions:
            return None
        self._steps += 1
        require(self._steps < _MOST_STEPS)
        for bound in variables.reaching(first, first.node.id):
            if isinstance(bound.node, facts.Parameter):
                return first
            value = variables.assigned(bound)
            if isinstance(value.node, facts.Name) or self._passed_in(value):
                return first
        return None

    def _check_model(self, anchor: NodeRef) -> None:
        """Code that is given its model, by a caller or a subclass, serves other models too."""
        if not anchor.functions:
            return
        evidence, function = self.evidence, anchor.functions[-1]
        last = function.body.get()[-1]
        body = Span(anchor.site.path, function.start, last.end)
        cls = class_of(evidence.index, anchor)
        is_shared = (
            cls and cls.key not in evidence.schema.models and references.subclasses(evidence, cls)
        )
        for query in self.queries:
            if body.holds(query.origin) and query.parent is None:
                said = set(re.findall(r"\w+", evidence.text(query.origin)))
                if evidence.schema[query.model].name not in said:
                    given = {parameter.name for parameter in function.parameters}
                    require(not is_shared and not said & given - {"self", "session"})
            elif not body.holds(query.origin):
                require(not is_shared)

    def _under(self, ref: NodeRef) -> NodeRef | None:
        """What gives the rows that this expression only passes on."""
        node, call, name = ref.node, ref.method_call, last_name(ref.node)
        if isinstance(node, facts.Await) or (
            isinstance(node, facts.Subscript) and isinstance(node.index, facts.Slice)
        ):
            return ref.child(node.value)
        if isinstance(node, facts.Attribute):
            return ref.child(node.value) if name in _OF_OWNER else None
        if not isinstance(node, facts.Call):
            return None
        if tracing.callee(self.evidence, ref, self.queries[0].model) is not None:
            return None
        is_query_method = name == "paginate" and call is not None and call[0].text != "db"
        takes_rows = name in _OF_ARGUMENT or name.endswith("Paginator")
        if takes_rows and node.args and not is_query_method:
            return ref.child(node.args[0])
        return call[0] if call and (name in _OF_OWNER or name in self.dialect.loading) else None

    def check_uses(self, reads: list[NodeRef]) -> None:
        """No other use of the rows may mind the new column, or bring in a row without it."""
        model, deriving = self.queries[0].model, self.dialect.deriving
        for use in escapes.users(self.evidence, reads, model, deriving):
            require(not escapes.is_reshaped(use) and not escapes.is_added_to(use))

    def _values(self, ref: NodeRef, name: str) -> list[NodeRef]:
        reads = variables.mentions(ref, name)[0]
        self.check_uses(reads)
        self.reads.update(reads)
        values: list[NodeRef] = []
        for number, bound in enumerate(variables.reaching(ref, name)):
            if isinstance(bound.node, facts.Parameter):
                values += self._arguments(bound)
            elif not (number and self._is_made_from(variables.assigned(bound), name)):
                values.append(variables.assigned(bound))
        require(values)
        for read in reads:
            statement = read.statement.node
            again = isinstance(statement, facts.Assign) and last_name(statement.targets[0]) == name
            self.is_private &= read.node is ref.node or again
        return values

    def _is_made_from(self, value: NodeRef, name: str) -> bool:
        """Whether it is `name.filter(...)` or the like, which keeps what `name` was given."""
        while not isinstance(value.node, facts.Name):
            call, inner = value.method_call, self._under(value)
            if inner is not None:
                self.passed.append(value)
            elif call and call[1] in self.dialect.deriving:
                inner = call[0]
            else:
                return False
            value = inner
        return value.node.id == name

    def _arguments(self, parameter: NodeRef) -> list[NodeRef]:
        """What the calls on the way to the events pass for a parameter."""
        function = parameter.parent.node if parameter.parent else None
        if not isinstance(function, facts.Function) or not isinstance(
            parameter.node, facts.Parameter
        ):
            raise Unfixable
        self.entered.add(function.name)
        self.is_private = False
        named = [one for one in function.parameters if one.name not in ("self", "cls")]
        require(parameter.node in named)
        found = []
        for site in sorted({site for seen in self.group for site in seen.event.chain}):
            if function.name in self.evidence.text(site) and site.path.endswith(".py"):
                call = nodes.around(self.evidence.index, site)
                if isinstance(call.node, facts.Call) and last_name(call.node) == function.name:
                    given = argument(call.node, named.index(parameter.node), parameter.node.name)
                    if given is None:
                        raise Unfixable
                    found.append(call.child(given))
        require(found)
        return found
