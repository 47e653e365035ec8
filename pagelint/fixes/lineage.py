"""Follows an expression back along every path, to prove that it always gives a query.

Flow says what a value may be, and passes over what it can't follow. A safe fix needs the opposite,
so here whatever is not understood is a doubt.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pagelint.fixes import references, tracing
from pagelint.fixes.steps import KINDS
from pagelint.flow.values.query import Query
from pagelint.project.symbols import (
    ClassInfo,
    External,
    FunctionInfo,
    ModuleInfo,
    Package,
    argument,
    flatten,
    last_name,
)
from pagelint.source import facts
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of, is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of
from pagelint.syntax.values import following

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_MOST_EXPRESSIONS = 200
_COLLECTIONS = (facts.Display, facts.Dictionary, facts.Comprehension)
_NAMESPACES = (ClassInfo, ModuleInfo, Package)
# A query that has a limit refuses these.
_BEFORE_LIMIT = ("filter", "order", "join")
# A framework makes these from what the view declares, which flow has read.
_OF_A_VIEW = ("get_queryset", "filter_queryset")
# In these calls a keyword names a relation, and makes no attribute.
_LOOKUPS = ("filter", "exclude", "get", "Q", "filter_by", "get_object_or_404")


class Lineage:
    """The calls that build the query at `ref`, on any path. `queries` are what flow saw there."""

    def __init__(self, evidence: Evidence, ref: NodeRef, queries: Sequence[Query]) -> None:
        self.evidence = evidence
        self.queries = queries
        self.steps: list[NodeRef] = []
        # Why it is not proved to be a query, and why it is known not always to be one.
        self.doubt = ""
        self.objection = ""
        models = [evidence.schema[query.model] for query in queries]
        keys = dict.fromkeys(key for model in models for key in model.query_classes)
        self._classes = [cls for key in keys if (cls := evidence.index.find_class(key))]
        # Whether on some path no method is called at all, as in `rows = Post.objects`.
        self.is_bare = False
        # Whether on some path it comes from out of sight, and whether it may have a limit then.
        self.is_lost = False
        self.is_given = False
        # Whether that is by way of a variable, such as a parameter.
        self.is_passed = False
        # The variables that hold the very object which the expression gives.
        self.aliases: list[NodeRef] = []
        self._looked_into: set[tuple[facts.Function, str]] = set()
        pending, seen = [(ref, True, True)], {(ref.node, True, True)}
        for current, is_result, is_open in pending:
            known = len(self.steps)
            try:
                if len(pending) > _MOST_EXPRESSIONS:
                    raise Unfixable
                sources = list(self._sources(current))
            except Unfixable:
                quoted = evidence.quote(current.site)
                self.doubt = self.doubt or f"{quoted} is not proved to be a query on every path"
                is_begun = any(q.origin == current.site and not q.guessed for q in queries)
                if not is_begun and last_name(current.node) not in _OF_A_VIEW:
                    self.is_lost = True
                    self.is_passed |= isinstance(current.node, facts.Name)
                    self.is_given |= is_open and not _is_select(current)
                continue
            self.aliases += [current] * (is_result and isinstance(current.node, facts.Name))
            self.is_bare |= is_result and isinstance(current.node, facts.Attribute)
            call = current.method_call
            is_owned = call is None or _is_self(call[0]) or call[0] not in sources
            is_result &= len(self.steps) == known and is_owned
            is_open &= is_owned or KINDS.get(last_name(current.node)) not in _BEFORE_LIMIT
            for source in sources:
                if (source.node, is_result, is_open) not in seen:
                    seen.add((source.node, is_result, is_open))
                    pending.append((source, is_result, is_open))

    def _sources(self, ref: NodeRef) -> Iterator[NodeRef]:
        """The expressions that the value comes from. Raises `Unfixable` if there may be others."""
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Conditional):
            yield from (ref.child(node.then), ref.child(node.otherwise))
        elif self._is_own_query(ref):
            return
        elif self._is_origin(ref):
            self.steps += [ref] if isinstance(node, facts.Call) else []
            yield from self._overrides("get_queryset")
        elif isinstance(node, facts.Name):
            yield from self._values(ref, node.id)
        elif isinstance(node, facts.Subscript) and isinstance(node.index, facts.Slice):
            self.steps.append(ref)
            yield ref.child(node.value)
        elif call and path_of(call[0].node) and isinstance(self._resolved(call[0]), _NAMESPACES):
            yield from tracing.returned(self.evidence, self._function(ref))
        elif call and (self._is_own_query(call[0]) or not _is_self(call[0])):
            own = list(self._overrides(call[1]))
            if not own and call[1] not in KINDS:
                raise Unfixable
            self.steps += [ref] if call[1] in KINDS else []
            yield from (call[0], *own)
        elif isinstance(node, _COLLECTIONS) or self._makes_object(ref):
            self.objection = f"the receiver may also be {self.evidence.quote(ref.site)}"
        else:
            yield from tracing.returned(self.evidence, self._function(ref))

    def _overrides(self, name: str) -> Iterator[NodeRef]:
        """What the project's own query classes return from a method of that name."""
        for cls in self._classes:
            member = cls.names.get(name)
            if isinstance(member, FunctionInfo):
                yield from tracing.returned(self.evidence, member)
            elif member is not None:
                raise Unfixable

    def _is_own_query(self, ref: NodeRef) -> bool:
        """`self`, `super()` or a new queryset, in one of the model's query classes."""
        if class_of(self.evidence.index, ref) not in self._classes or not ref.functions:
            return False
        if isinstance(ref.node, facts.Call) and self._resolved(ref) in self._classes:
            return True
        return _is_self(ref) and len(variables.mentions(ref, "self")[1]) == 1

    def _resolved(self, ref: NodeRef) -> object:
        """What a dotted name, or the one that is called, means if no variable hides it."""
        first = list(ref.links())[-1]
        if not isinstance(first.node, facts.Name):
            return None
        binders = variables.mentions(first, first.node.id)[1] if ref.functions else []
        node = ref.node.func if isinstance(ref.node, facts.Call) else ref.node
        if len(binders) == 1 and isinstance(binders[0].node, facts.Import):
            found = self.evidence.index.imported(ref.module.path, binders[0].node)
            return found if node is first.node else None
        return None if binders else self.evidence.index.resolve(ref.module, node)

    def _makes_object(self, ref: NodeRef) -> bool:
        if not isinstance(ref.node, facts.Call):
            return False
        made = self._resolved(ref)
        is_plain = isinstance(made, ClassInfo) and not self.evidence.index.library_bases(made)
        return is_plain or is_builtin(ref, "list", "tuple", "set", "sorted")

    def _is_origin(self, ref: NodeRef) -> bool:
        """Whether a query begins here whatever the variables hold."""
        begun = [query for query in self.queries if query.origin == ref.site]
        if not begun or any(query.guessed for query in begun):
            return False
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Attribute):
            if all(query.parent and query.parent.relation == node.name for query in begun):
                return is_only_a_relation(self.evidence, node.name)
            return self._is_model(ref.child(node.value), node.name)
        if call and self._is_model(call[0], call[1]):
            return True
        name = last_name(node)
        if not isinstance(node, facts.Call) or name not in ("select", "query"):
            return False
        if call is None:
            return isinstance(self._resolved(ref), External)
        # A session, unless the project has a method of that name.
        return not any(references.definitions(self.evidence, name))

    def _is_model(self, ref: NodeRef, attribute: str) -> bool:
        """Whether it names a model that leaves the attribute to the ORM."""
        index, schema = self.evidence.index, self.evidence.schema
        cls = None if isinstance(ref.node, facts.Call) else self._resolved(ref)
        classes = [cls]
        if ref.text == "cls" and (owner := class_of(self.evidence.index, ref)):
            subclasses = schema.subclasses(owner.key)
            classes = [owner, *(index.find_class(model.key) for model in subclasses)]
        known = {query.model for query in self.queries}
        return all(
            isinstance(one, ClassInfo)
            and (one.key in known or schema[one.key].abstract)
            and not isinstance(index.member(one, attribute), FunctionInfo)
            for one in classes
        )

    def _function(self, ref: NodeRef) -> FunctionInfo:
        """The project's function behind `f()` or `self.f()`."""
        found = None
        if ref.method_call:
            found = tracing.callee(self.evidence, ref, "")
        elif isinstance(ref.node, facts.Call):
            found = self._resolved(ref)  # type: ignore[assignment]
        if not isinstance(found, FunctionInfo) or found.node.is_async:
            raise Unfixable
        # It may be defined twice, under a condition.
        statements = flatten(found.scope.statements())
        if sum(getattr(node, "name", "") == found.node.name for node in statements) > 1:
            raise Unfixable
        return found

    def _values(self, ref: NodeRef, name: str) -> Iterator[NodeRef]:
        if not ref.functions or not ref.site.path.endswith(".py"):
            raise Unfixable
        binders = variables.reaching(ref, name)
        # These ways to bind a name leave no trace in the facts.
        if re.search(rf"\b(global|nonlocal|except|def|class)\b.*\b{name}\b", _body(ref)):
            self.doubt = self.doubt or f"`{name}` is not proved to be a query on every path"
            binders = variables.mentions(ref, name)[1]
        if not binders:
            raise Unfixable
        if (variable := (ref.functions[-1], name)) not in self._looked_into:
            self._looked_into.add(variable)
            if any(map(_reaches_inside, variables.mentions(ref, name)[0])):
                self.objection = f"code changes the inside of `{name}`"
        for bound in binders:
            if isinstance(bound.node, facts.Parameter):
                yield from passed_for(self.evidence, bound, bound.node)
            else:
                yield variables.assigned(bound)


def _reaches_inside(read: NodeRef) -> bool:
    """Whether it sets an attribute of the query, or calls a method of one of its parts."""
    links = list(following(read))
    name = getattr(read.holder, "name", "") if links else ""
    is_inner = name == "query" or name.startswith("_")
    is_called = is_inner and any(isinstance(link.node, facts.Call) for link in links[2:])
    return is_called or bool(name and any(map(variables.binder, links[: 1 + is_inner])))


def _is_select(ref: NodeRef) -> bool:
    """Whether it is a parameter declared as a `Select`, which takes its clauses in any order."""
    binders = variables.reaching(ref, ref.text) if ref.functions else []
    given = [bound for bound in binders if isinstance(bound.node, facts.Parameter)]
    said = (one.text_of(getattr(one.node, "annotation", None) or one.node) for one in given)
    return any(re.match(r"(\w+\.)*Select\b", text) for text in said)


def passed_for(evidence: Evidence, bound: NodeRef, parameter: facts.Parameter) -> Iterator[NodeRef]:
    """What is passed for a parameter. Each mention of the function must be a call."""
    function = bound.parent.node if bound.parent else None
    if not isinstance(function, facts.Function) or function.name.startswith(("__", "<")):
        raise Unfixable
    decorators = {last_name(one) for one in function.decorators}
    named = [one for one in function.parameters if one.name not in ("self", "cls")]
    if parameter not in named or "*" in parameter.kind:
        raise Unfixable
    uses = list(references.uses(evidence, function.name))
    if not uses or decorators - {"staticmethod", "classmethod"}:
        raise Unfixable
    # A library may call the methods of a class that extends one of its own.
    cls = class_of(evidence.index, bound)
    if cls and evidence.index.library_bases(cls) and function.name[0] != "_":
        raise Unfixable
    for use in uses:
        call = use.parent
        if not (call and isinstance(call.node, facts.Call) and call.node.func is use.node):
            raise Unfixable
        spread = any(isinstance(one, facts.Starred) for one in call.node.args)
        given = argument(call.node, named.index(parameter), parameter.name)
        if spread or given is None:
            raise Unfixable
        yield call.child(given)


def _is_self(ref: NodeRef) -> bool:
    is_super = isinstance(ref.node, facts.Call) and last_name(ref.node) == "super"
    return is_super or (isinstance(ref.node, facts.Name) and ref.node.id in ("self", "cls"))


def _body(ref: NodeRef) -> str:
    body = ref.functions[-1].body.get()
    return ref.source[ref.source.find("\n", ref.functions[-1].end) : body[-1].end]


def is_only_a_relation(evidence: Evidence, name: str, keys: bool = False) -> bool:
    """Whether the project gives no object an attribute of that name, other than the relation.

    A template also reads a dictionary's `keys` as attributes.
    """
    schema = evidence.schema
    declared = [model.relations[name].site for model in schema.with_relation(name)]
    for site in references.occurrences(evidence, name):
        if not site.path.endswith(".py") or "migrations" in site.path.split("/"):
            continue
        try:
            ref = nodes.around(evidence.index, site)
        except Unfixable:
            continue
        statement = ref.statement.site
        holder = ref.parent.node if ref.parent else None
        is_key = ref.node in (*getattr(holder, "keys", ()), getattr(holder, "index", None))
        if keys and is_key:
            return False
        if _makes_attribute(ref, name) and not any(d and statement.holds(d) for d in declared):
            return False
    # Another model's relation of that name may lead to a manager that flow has not looked at.
    targets = {model.relations[name].target for model in schema.with_relation(name)}
    return len(targets) == 1 or (
        bool(targets) and not any(schema[k].query_classes for k in targets)
    )


def _makes_attribute(ref: NodeRef, name: str) -> bool:
    node, holder = ref.node, ref.parent.node if ref.parent else None
    if isinstance(node, facts.Function):
        return node.name == name and isinstance(holder, facts.Class)
    if isinstance(node, facts.Keyword):
        return node.name == name and last_name(holder) not in _LOOKUPS
    if isinstance(node, facts.Constant):
        callers = {last_name(one.node) for one in ref.upwards() if type(one.node) is facts.Call}
        return not callers.isdisjoint(("setattr", "namedtuple", "make_dataclass", "type"))
    if variables.binder(ref) is None:
        return False
    is_in_class = ref.statement.parent and isinstance(ref.statement.parent.node, facts.Class)
    return isinstance(node, facts.Attribute) or bool(is_in_class)
