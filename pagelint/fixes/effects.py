"""Which code is known to leave the database, and the objects of a session, as they are.

A fix that reads earlier or later than the code did rests on this. It is an allow-list: a call
passes if it is listed, or if it runs only code of the project that passes in turn.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.fixes.steps import KINDS
from pagelint.judge.counters.writes import WriteLog, same_table
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These give much the same whenever they run.
_PURE = _words(
    "abs bool dict divmod float frozenset int isinstance len list max min range round set sorted"
    " str sum tuple"
)
_PURE_MODULES = ("datetime.", "decimal.", "math.", "uuid.UUID", "django.utils.timezone.")
# These at least write no row.
_QUIET = _PURE | _words(
    "all any chr enumerate format hasattr hash id ord pow print repr reversed super type zip"
    " getattr map filter"
)
_QUIET_MODULES = (
    *_PURE_MODULES,
    *("collections.", "csv.", "html.", "itertools.", "json.", "logging.", "operator.", "re."),
    *("statistics.", "string.", "textwrap.", "time.", "typing.", "urllib.parse.", "uuid."),
    *("django.conf.", "django.core.paginator.", "django.db.models.", "django.http."),
    *("django.db.transaction.atomic", "django.shortcuts.", "django.urls.", "django.utils."),
    *("django.template.", "django.contrib.messages.", "flask.", "fastapi.", "rest_framework."),
    *("sqlalchemy.", "sqlmodel.", "peewee.", "tortoise."),
)
_PLAIN_DECORATORS = _words(
    "property cached_property classmethod staticmethod hybrid_property hybrid_method expression"
    " setter override lru_cache cache display abstractmethod dataclass"
)
# Methods of text, numbers, dates, containers and loggers; then those of queries and their results.
_READING = frozenset(KINDS) | _words(
    "capitalize casefold copy decode encode endswith find format get index isdigit items keys"
    " lower lstrip partition removeprefix removesuffix replace rpartition rsplit rstrip split"
    " splitlines startswith strip title upper zfill quantize astimezone date isoformat strftime"
    " timestamp total_seconds weekday getlist debug info warning error exception"
    " aggregate exists fetchall fetchone first_or_404 get_by_id get_or_404 get_or_none in_bulk"
    " iterator last latest one_or_none scalar_one scalar_one_or_none unique page get_page"
    " aaggregate acount aexists afirst aget asc desc label in_ not_in is_ is_not isnot is_null"
    " like ilike contains between any has correlate scalar_subquery has_next has_previous"
    " has_perm build_absolute_uri"
)
_RUNNING = ("execute", "exec", "scalar", "scalars")
# No ORM writes by these, though a session takes in what is appended to a relationship.
_GROWING = _words("append appendleft extend setdefault sort write writerow")
_MUTATING = _GROWING | _words("add update insert pop popleft remove discard clear reverse")
_CONTAINERS = _words("list dict set sorted defaultdict OrderedDict Counter deque")
# A library's method of such a name may write, whatever the project's own of that name does.
_WRITING = re.compile(
    r"a?(save|create|delete|update|add|remove|clear|set|bulk|move|merge|commit|get_or_create)"
    r"(_(?!columns)|$)"
)
_SESSION = _words(
    "flush rollback refresh refresh_from_db expire expunge close insert execute"
    " prefetch_related_objects"
)
_MAKING = ("__new__", "__init__", "__post_init__")
# These call their first argument later on.
_LAZY = ("defaultdict", "map", "filter", "starmap")
_LOOPS = (facts.For, facts.While, facts.Comprehension)
_MOST_FUNCTIONS = 40


@dataclass(frozen=True)
class Watch:
    """What must stay as it is. With no `models`, that is every row and attribute."""

    models: frozenset[str] = frozenset()
    # Variables and attributes.
    words: frozenset[str] = frozenset()
    # The variables that are known to hold a row, each with its model.
    rows: dict[str, str] = field(default_factory=dict)
    # Whether a session may take in new objects, and store what it holds.
    may_flush: bool = False
    # Whether only those variables may be given attributes: other objects are shared.
    is_sealed: bool = False


def is_writing(node: facts.Node) -> bool:
    """Whether it calls something that is named like a write."""
    return isinstance(node, facts.Call) and _WRITING.match(last_name(node)) is not None


def is_pure(evidence: Evidence, call: NodeRef) -> bool:
    """Whether the call changes nothing, and gives much the same whenever it runs."""
    first = list(call.links())[-1]
    found = _meaning(evidence, first)
    if not isinstance(found, External):
        return False
    rest = [link.node.name for link in call.links() if isinstance(link.node, facts.Attribute)]
    dotted = ".".join([found.dotted, *reversed(rest)])
    return dotted.removeprefix("builtins.") in _PURE or dotted.startswith(_PURE_MODULES)


def between(first: NodeRef | None, last: NodeRef | None) -> list[NodeRef]:
    """The nodes of a function that may run after `first` and before `last` has run its last.

    None stands for the function's start, or for its end.
    """
    inside = last or first
    if inside is None or not inside.functions:
        raise Unfixable
    scope = variables.function_of(inside)
    assert isinstance(scope.node, facts.Function)
    start, end = first.node.end if first else 0, len(inside.source)
    around = list(last.upwards()) if last else []
    loops = [one.site for one in around if isinstance(one.node, _LOOPS)]
    loops = [loop for loop in loops if not (first and _is_begun_anew(loop, first))]
    if last:
        # Within one statement, the text is not in the order in which it runs.
        whole = [one for one in around if one.block is None and type(one.node) is not facts.Branch]
        end = max(one.node.end for one in (last, *whole) if last.statement.site.holds(one.site))
    # A block that ends on the way runs its managers' last step.
    blocks = (one for one in (first.upwards() if first else ()) if one not in around)
    found = [one.child(made) for one in blocks for made in getattr(one.node, "managers", ())]
    for ref in (one for top in scope.node.body.get() for one in variables.below(scope.child(top))):
        is_repeated = any(loop.holds(ref.site) for loop in loops)
        is_earlier = start <= ref.node.start and ref.node.end <= end and ref not in around
        if (is_repeated or is_earlier) and not (last and _leaves_before(ref, last)):
            found.append(ref)
    return found


def _is_begun_anew(loop: Span, first: NodeRef) -> bool:
    """Whether each turn of the loop runs `first` again, which its own iterable is not."""
    own = next((one.node for one in first.upwards() if one.site == loop), None)
    iterable = getattr(getattr(own, "clauses", (own,))[0], "iterable", None)
    return own is not None and not (iterable and first.module.site(iterable).holds(first.site))


def _leaves_before(ref: NodeRef, last: NodeRef) -> bool:
    """Whether it is in a block that ends the function, and so never comes to `last`."""
    if any(isinstance(one.node, facts.Try) for one in ref.upwards()):
        return False
    for one in ref.upwards():
        if one.site.holds(last.site) or one.functions != last.functions:
            return False
        block = one.block or ()
        if block and getattr(block[-1], "kind", "") in ("return", "raise"):
            jumps = (n for top in block for n in variables.below(one.child(top)))
            is_apart = not block[0].start <= last.node.start <= block[-1].end
            return is_apart and not any(
                getattr(n.node, "kind", "") in ("break", "continue") for n in jumps
            )
    return False


def disturbance(evidence: Evidence, refs: Iterable[NodeRef], watch: Watch | None = None) -> str:
    """Why these nodes are not known to leave what is watched alone; "" if they are."""
    check = _Check(evidence, watch or Watch())
    for ref in refs:
        # While a generator waits, its consumer runs.
        if isinstance(ref.node, facts.Yield) or not check.passes(ref):
            return f"{evidence.quote(ref.site)} runs in between, and may change the rows"
    return ""


def _meaning(evidence: Evidence, ref: NodeRef) -> object:
    """What a name or dotted name stands for; for a function's own variable, what binds it."""
    first = list(ref.links())[-1]
    if not path_of(ref.node) or not isinstance(first.node, facts.Name):
        return None
    binders = variables.mentions(first, first.node.id)[1] if first.functions else []
    if len(binders) == 1 and isinstance(binders[0].node, facts.Import):
        found = evidence.index.imported(ref.module.path, binders[0].node)
        rest = path_of(ref.node)[len(first.node.id) :]
        if isinstance(found, External):
            return External(found.dotted + rest)
        return None if rest else found
    if binders:
        return binders if first is ref else None
    return evidence.index.resolve(ref.module, ref.node)


class _Check:
    def __init__(self, evidence: Evidence, watch: Watch) -> None:
        self.evidence = evidence
        self.watch = watch
        self._entered: set[facts.Node] = set()
        self._judged: set[tuple[facts.Function, str]] = set()

    def passes(self, ref: NodeRef) -> bool:
        """The node itself, and not those inside it."""
        node = ref.node
        if isinstance(node, facts.Call):
            return self._call(ref, node)
        if isinstance(node, facts.Attribute):
            is_kept = not variables.binder(ref) or self._may_set(ref, node)
            return is_kept and all(map(self._function, self._properties(node.name)))
        if isinstance(node, facts.Subscript) and variables.binder(ref):
            return self._is_own_container(ref) or self._is_unwatched(ref.child(node.value))
        if isinstance(node, facts.Name) and ref.functions:
            return all(map(self._is_inert, self._values(ref, node.id)))
        if isinstance(node, facts.With):
            return all(isinstance(one, facts.Call) for one in node.managers)
        if isinstance(node, facts.Await):  # and not a task, which was begun elsewhere
            return not isinstance(node.value, facts.Name | facts.Subscript)
        return not (isinstance(node, facts.Other) and node.children)

    def _values(self, ref: NodeRef, name: str) -> Iterator[NodeRef]:
        """What is assigned to a variable, unless that has been given already."""
        if (variable := (ref.functions[-1], name)) in self._judged:
            return
        self._judged.add(variable)
        for bound in variables.mentions(ref, name)[1]:
            if isinstance(bound.node, facts.Assign) and (value := bound.node.value):
                whole = bound.child(value)
                yield from (
                    map(whole.child, value.items) if type(value) is facts.Display else [whole]
                )

    def _is_inert(self, made: NodeRef) -> bool:
        """Whether using the value later, as in a loop or with an operator, runs only such code."""
        value = made.node
        if getattr(value, "kind", "") == "generator":
            return all(map(self.passes, variables.below(made)))
        if not isinstance(value, facts.Call) or (made.method_call and last_name(value) in KINDS):
            return True
        if last_name(value) in _LAZY:
            return all(self._callable(made.child(one)) for one in value.args[:1])
        found = _meaning(self.evidence, made.child(value.func))
        if isinstance(found, FunctionInfo):
            found = [nodes.find(self.evidence.index, found.site)]
        if isinstance(found, list):
            inside = ((one, variables.below(one)) for one in found)
            lazy = [one for one, refs in inside if any(type(r.node) is facts.Yield for r in refs)]
            return all(map(self._function, lazy))
        return not isinstance(found, ClassInfo) or self._special_methods(found)

    def _special_methods(self, cls: ClassInfo) -> bool:
        index = self.evidence.index
        members = (one for base in index.ancestors(cls) for one in base.names.items())
        return cls.key in self.evidence.schema.models or all(
            self._function(nodes.find(index, member.site))
            for name, member in members
            if isinstance(member, FunctionInfo) and name.endswith("__") and name not in _MAKING
        )

    def _may_set(self, ref: NodeRef, node: facts.Attribute) -> bool:
        is_new = path_of(node.value) == "self" and ref.functions[0].name.endswith("init__")
        names = {node.name, node.name.removesuffix("_id")}
        if self.watch.is_sealed and not is_new and path_of(node.value) not in self.watch.rows:
            cls = class_of(self.evidence.index, ref)
            if path_of(node.value) != "self" or not cls or cls.key in self.evidence.schema.models:
                return False
        return is_new or bool(self.watch.models and self.watch.words.isdisjoint(names))

    def _properties(self, name: str) -> Iterator[NodeRef]:
        for ref in references.definitions(self.evidence, name):
            said = map(last_name, getattr(ref.node, "decorators", ()))
            if any(word.endswith(("property", "setter", "reify")) for word in said):
                yield ref

    def _function(self, definition: NodeRef) -> bool:
        node = definition.node
        if node in self._entered:
            return True
        self._entered.add(node)
        if not isinstance(node, facts.Function) or len(self._entered) > _MOST_FUNCTIONS:
            return False
        body = node.body.get()
        # These statements leave no trace in the facts.
        text = definition.source[node.end : body[-1].end] if body else ""
        shared = " ".join(re.findall(r"(?m)^\s*(?:global|nonlocal)\b(.*)", text))
        return (
            _PLAIN_DECORATORS.issuperset(map(last_name, node.decorators))
            and self.watch.words.isdisjoint(re.findall(r"\w+", shared))
            and all(
                self.passes(ref) for top in body for ref in variables.below(definition.child(top))
            )
        )

    def _call(self, ref: NodeRef, node: facts.Call) -> bool:
        called = [keyword(node, "key")]
        called += node.args[:1] if path_of(node.func) in ("map", "filter") else ()
        if not all(self._callable(ref.child(one)) for one in called if one):
            return False
        if (method := ref.method_call) is None:
            return self._callable(ref.child(node.func))
        found = _meaning(self.evidence, ref.child(node.func))
        owner = _meaning(self.evidence, list(ref.links())[-1])
        # An object that a library has made, such as a session, is no module of functions.
        if isinstance(found, FunctionInfo | ClassInfo) or (
            isinstance(found, External) and isinstance(owner, External) and _is_quiet(found)
        ):
            return self._callable(ref.child(node.func))
        return self._method(ref, node, *method)

    def _callable(self, ref: NodeRef) -> bool:
        index, found = self.evidence.index, _meaning(self.evidence, ref)
        if isinstance(found, External):
            return _is_quiet(found)
        if isinstance(found, FunctionInfo):
            return self._function(nodes.find(index, found.site))
        if isinstance(found, ClassInfo):
            made = (index.member(found, name) for name in _MAKING)
            sites = [one.site for one in made if isinstance(one, FunctionInfo)]
            # A session takes in an object that is given one of its own.
            is_mapped = self.evidence.schema[found.key].orm == "sqlalchemy"
            is_mapped &= not self.watch.may_flush
            is_quiet = all(self._function(nodes.find(index, one)) for one in sites)
            return not is_mapped and is_quiet and self._special_methods(found)
        if isinstance(found, list):
            return all(map(self._function, found))
        is_getter = last_name(ref.node) in ("attrgetter", "itemgetter")
        is_literal = isinstance(ref.node, facts.Function | facts.Constant)
        return is_literal or (is_getter and isinstance(ref.node, facts.Call))

    def _method(self, ref: NodeRef, node: facts.Call, receiver: NodeRef, name: str) -> bool:
        if name in _MUTATING and self._is_own_container(receiver):
            return True
        if name in ("add", "commit", "flush") and self.watch.may_flush:
            return name != "add" or not self.evidence.schema.with_relation(last_name(receiver.node))
        if is_writing(node):
            return self._writes_elsewhere(receiver, name)
        if name in _RUNNING:
            return _is_select(ref.child(node.args[0]) if node.args else receiver, name, node)
        is_listed = (
            name in _READING
            or bool(re.fullmatch(r"get_\w+_display", name))
            or (name in _GROWING and self._is_unwatched(receiver))
        )
        own = list(references.definitions(self.evidence, name))
        if is_listed:  # a view's `get` is not what a dictionary or a query runs
            own = [one for one in own if self._may_serve(one, receiver)]
        if len(own) > _MOST_FUNCTIONS:
            return False
        return (is_listed or bool(own and name not in _SESSION)) and all(map(self._function, own))

    def _may_serve(self, definition: NodeRef, receiver: NodeRef) -> bool:
        cls, schema = class_of(self.evidence.index, definition), self.evidence.schema
        if cls is None or self._is_own_container(receiver):
            return False
        bases = self.evidence.index.library_bases(cls)
        is_query = any(base.endswith(("QuerySet", "Manager", "Query")) for base in bases)
        return not bases or is_query or cls.key in schema.models or receiver.text == "self"

    def _writes_elsewhere(self, receiver: NodeRef, name: str) -> bool:
        """`row.save()` or `Model.objects.create()`, on another table that has no hooks."""
        schema, log = self.evidence.schema, self.evidence.derived(WriteLog)
        key = self.watch.rows.get(receiver.text, "") if name in ("save", "asave") else ""
        if name in ("create", "acreate") and re.fullmatch(r"\w+(\.objects)?", receiver.text):
            key = getattr(_meaning(self.evidence, list(receiver.links())[-1]), "key", "")
        if key not in schema.models or not self.watch.models or not schema[key].complete:
            return False
        is_own = name in (*schema[key].members, *schema[key].query_methods)
        is_hooked = (
            log.hooks_of(key) or log.general or self.evidence.index.sources.saying("TRIGGER")
        )
        is_watched = any(same_table(schema, key, one) for one in self.watch.models)
        return not (is_own or is_hooked or is_watched)

    def _is_own_container(self, ref: NodeRef) -> bool:
        """Whether it is a list, set or dictionary that the function has made, or an item of one."""
        *links, first = ref.links()
        for link in links:
            if isinstance(link.node, facts.Attribute) and link.node.name != "setdefault":
                return False
        binders = _meaning(self.evidence, first)
        if not isinstance(binders, list) or first.text in self.watch.words:
            return False
        given = [
            getattr(b.node, "value", None) for b in binders if type(b.node) is not facts.AugAssign
        ]
        targets = [getattr(b.node, "targets", ()) for b in binders]
        is_unpacked = any(isinstance(one, facts.Display) for each in targets for one in each)
        if is_unpacked:
            given = [item for value in given for item in getattr(value, "items", (None,))]
        return all(_is_container(one) or isinstance(one, facts.Constant) for one in given)

    def _is_unwatched(self, ref: NodeRef) -> bool:
        """Whether changing it in place changes neither a watched value nor a relationship."""
        said = set(path_of(variables.value_of(ref).node).split(".")) | {ref.text}
        is_relation = any(map(self.evidence.schema.with_relation, said))
        found = _meaning(self.evidence, ref)
        is_named = "" not in said or isinstance(found, Variable)
        return is_named and not is_relation and self.watch.words.isdisjoint(said - {"self"})


def _is_quiet(found: External) -> bool:
    module, _, name = found.dotted.rpartition(".")
    if module == "builtins" or module == "builtins.str":
        return name in _QUIET or name in _READING or name.endswith(("Error", "Exception"))
    return found.dotted.startswith(_QUIET_MODULES) and not (
        _WRITING.match(name) or name in _SESSION
    )


def _is_container(node: facts.Node | None) -> bool:
    is_made = isinstance(node, facts.Call) and last_name(node) in _CONTAINERS
    return is_made or isinstance(node, facts.Display | facts.Dictionary | facts.Comprehension)


def _is_select(statement: NodeRef, method: str, call: facts.Call) -> bool:
    """Whether what the call runs begins as a `select`, on every path."""
    if not call.args and method.startswith("scalar"):
        return True
    pending = [statement]
    for ref in pending:
        *links, first = ref.links()
        if any(last_name(link.node) == "select" for link in links):
            continue
        binders = variables.reaching(first, first.text) if first.functions else []
        if not binders or not all(type(one.node) is facts.Assign for one in binders):
            return False
        values = (b.child(v) for b in binders if (v := getattr(b.node, "value", None)))
        pending += [one for one in values if one not in pending]
    return True
