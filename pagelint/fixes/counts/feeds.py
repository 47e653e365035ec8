"""Finds what feeds a loop its rows, and whether anything else can reach the code in it."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pagelint.fixes import references, tracing
from pagelint.fixes.counts import escapes
from pagelint.fixes.counts.anchors import Tracer
from pagelint.fixes.counts.cases import Case, is_untouchable
from pagelint.fixes.draft import require
from pagelint.flow.events.trace import Loop
from pagelint.judge import per_row
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable, around, find, find_in_template
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence, Occurrence

_LIST_NAMES = ("object_list", "page_obj")
_WRITING_VIEWS = ("Create", "Update", ".ModelViewSet")
# The methods of a view through which the rows go after `get_queryset`.
_PASSING_ROWS = ("filter_queryset", "paginate_queryset", "get_search_results")


class Feeds:
    """The queries behind a finding's loops. Raises `Unfixable` if one can't be added to."""

    def __init__(self, dialect: CountDialect, case: Case[Any], others: bool = False) -> None:
        self.case = case
        # Lists from other queries may reach the site too, and are left to count for themselves.
        self.others = others
        self.evidence = evidence = case.evidence
        self.loops = [seen.event.loop for seen in case.group if seen.event.loop]
        self.queries = [loop.query for loop in self.loops if loop.query]
        require(len(self.queries) == len(case.group))
        self.model = self.queries[0].model
        for query in self.queries:
            require(query.model == self.model and self.model in evidence.schema.models)
            require(not (is_untouchable(query) or query.combined or query.inner))
            # Adding to a relation's query would pass by its prefetched rows.
            if query.bare and query.parent:
                require(not query.loaded and not per_row.is_ever_preloaded(evidence, query.parent))
        self.tracer = Tracer(dialect, evidence, case.group, self.queries)
        # The views whose `get_queryset` is the library's own.
        self.views: list[ClassInfo] = []
        # All the views whose `get_queryset` yields the rows.
        self.traced: list[ClassInfo] = []
        self._started: list[NodeRef] = []
        for seen, loop in zip(case.group, self.loops, strict=True):
            self._add(seen, loop)
        self.anchors = self.tracer.all(self._started)
        require(self.anchors or self.views)
        self._check_subclasses(self.traced)

    def _add(self, seen: Occurrence[Any], loop: Loop) -> None:
        if not loop.site.path.endswith(".py"):
            self._add_template(seen, loop)
            return
        require(loop.kind in ("loop", "serializer", "admin", "table"))
        ref = find(self.evidence.index, loop.site)
        if ref.functions or loop.kind == "loop":
            self._started.append(ref)
        else:
            cls = _root_class(self.evidence, seen)
            # Any other declaration is that of a nested serializer.
            owner = class_of(self.evidence.index, ref)
            require(owner in self.evidence.index.mro(cls) and not cls.names.get("table_data"))
            self._add_view(cls)

    def _add_view(self, cls: ClassInfo) -> None:
        if cls in self.traced:
            return
        self.traced.append(cls)
        index = self.evidence.index
        for node in walk([base.node for base in index.ancestors(cls)], bodies=True):
            if isinstance(node, facts.Attribute) and node.name in escapes.RESHAPING:
                require("queryset" not in {_word(inner) for inner in walk([node.value])})
            # The view may list something else than what its `get_queryset` gives.
            targets = [last_name(target) for target in getattr(node, "targets", ())]
            is_given = isinstance(node, facts.Keyword) and node.name == "object_list"
            require(not is_given and "object_list" not in targets)
        require(not any(index.member(cls, name) for name in ("get_changelist", "get_table_data")))
        for base in index.ancestors(cls):
            for hook in (base.names.get(name) for name in _PASSING_ROWS):
                require(not isinstance(hook, FunctionInfo) or not _has_own_rows(hook))
            for name in _list_names(self.evidence, cls, self.model):
                self.tracer.check_uses(list(_taken(place_of(self.evidence, base), str(name))))
        own = cls.names.get("get_queryset")
        if isinstance(own, FunctionInfo):
            self._started += tracing.returned(self.evidence, own)
        else:
            self.views.append(cls)

    def _add_template(self, seen: Occurrence[Any], loop: Loop) -> None:
        index = self.evidence.index
        *links, first = find_in_template(index, loop.site).links()
        require(all(last_name(link.node) in ("object_list", "items", "all") for link in links))
        require(
            isinstance(first.node, facts.Name) and not variables.is_bound(first.module, first.text)
        )
        name, before = last_name(first.node), seen.event.chain[: -seen.event.in_loop]
        require(all(site.path.endswith(".py") for site in before))
        tops = (NodeRef(first.module, first.source, node, None) for node in first.module.body)
        named = (one for top in tops for one in variables.below(top) if path_of(one.node) == name)
        require(not any(map(escapes.is_reshaped, named)))
        place = around(index, before[-1] if before else seen.root.site)
        if place.functions:
            scopes = self._with_helpers(variables.function_of(place), name)
            values = [value for scope in scopes for value in _given(scope, name)]
            require(values)
        else:
            cls = _root_class(self.evidence, seen)
            scopes = [place_of(self.evidence, base) for base in index.ancestors(cls)]
            values = [value for ref in scopes for value in _given(ref, name)]
            is_list = any("List" in base for base in index.library_bases(cls))
            if not values or (is_list and name in _list_names(self.evidence, cls, self.model)):
                require(name in _list_names(self.evidence, cls, self.model))
                self._add_view(cls)
        self.tracer.check_uses([use for scope in scopes for use in _taken(scope, name)])
        self._started += values

    def _with_helpers(self, view: NodeRef, name: str) -> list[NodeRef]:
        """The view, and the functions that it calls which put that name in a context."""
        scopes = [view]
        for ref in variables.below(view):
            if isinstance(ref.node, facts.Call):
                function = tracing.callee(self.evidence, ref, self.model)
                helper = function and find(self.evidence.index, function.site)
                if helper and any(_given(helper, name)):
                    scopes.append(helper)
                    self.tracer.is_private, self.tracer.is_shared = False, True
        return scopes

    # Whether these are all

    def check_callers(self) -> None:
        for name in sorted(self.tracer.entered):
            require(references.are_all_callers_seen(self.evidence, name, self.case.group))

    def check_template(self) -> None:
        """Each place that names the template must be one that was followed."""
        evidence, path = self.evidence, self.case.site.path
        require(all(loop.site.path == path for loop in self.loops))
        steps = {site for seen in self.case.group for site in seen.event.chain}
        for site in self._namings(path):
            ref = around(evidence.index, site)
            if not any(step.holds(site) for step in steps):
                require(class_of(evidence.index, ref) in self._roots())
        self._check_subclasses(self._roots())

    def check_partials(self, paths: list[str]) -> None:
        """No other template or view may use one that the loop includes."""
        steps = {site for seen in self.case.group for site in seen.event.chain}
        for site in (site for path in paths for site in self._namings(path)):
            require(not site.path.endswith(".py") and any(step.holds(site) for step in steps))

    def _namings(self, template: str) -> Iterator[Span]:
        index = self.evidence.index
        for site in references.occurrences(self.evidence, posixpath.basename(template)):
            text = index.sources.text(site.path).text
            start = max(text.rfind(quote, 0, site.start) for quote in "\"'") + 1
            if index.layout.template(text[start : site.end], site.path) == template:
                yield site

    @property
    def serves_writers(self) -> bool:
        """Whether code that is out of sight may get these rows and then write."""
        is_admin = any(loop.kind == "admin" for loop in self.loops)
        views = any(_may_write(self.evidence, view) for view in self.traced)
        return self.tracer.is_shared or is_admin or views

    def has_single_rows(self, cls: ClassInfo) -> bool:
        """Whether a serializer, table or admin is also given rows that these queries don't yield.

        Raises `Unfixable` if it may be given a list of such rows.
        """
        evidence, roots, found = self.evidence, self._roots(), False
        self._check_subclasses([cls, *roots])
        if all(loop.kind == "admin" for loop in self.loops):
            require(roots == [cls])
            return False
        # The loops that go over this class's own rows, and not over an outer serializer's.
        direct: set[Span] = set()
        for use in references.uses(evidence, cls.name):
            if not references.means(evidence, use, cls):
                continue
            holder, owner = use.parent, class_of(evidence.index, use)
            if holder and isinstance(holder.node, facts.Call) and holder.node.func is use.node:
                own = {loop.site for loop in self.loops if holder.site.holds(loop.site)}
                is_single = keyword(holder.node, "many") is None
                require(own or self.others or (is_single and self.loops[0].kind == "serializer"))
                direct |= own
                found |= not own
            else:
                require(owner and _names_serializer(use))
                assert owner is not None
                lists = any("List" in name for name in evidence.index.library_bases(owner))
                require(
                    owner in roots or self.others or not (lists or _is_viewset(evidence, owner))
                )
                pairs = zip(self.case.group, self.loops, strict=True)
                direct |= {loop.site for seen, loop in pairs if _class_key(seen) == owner.key}
                found |= owner not in self.traced or _may_write(evidence, owner)
        require(direct.issuperset(loop.site for loop in self.loops))
        return found

    def _roots(self) -> list[ClassInfo]:
        keys = dict.fromkeys(_class_key(seen) for seen in self.case.group)
        return [cls for key in keys if (cls := self.evidence.index.find_class(key))]

    def _check_subclasses(self, classes: list[ClassInfo]) -> None:
        """A subclass may have a query of its own."""
        for cls in classes:
            for use in references.subclasses(self.evidence, cls):
                require(class_of(self.evidence.index, use) in self.traced)


def _has_own_rows(hook: FunctionInfo) -> bool:
    """Whether it may give rows that it was not given: it begins a query, or builds a list."""
    for node in walk(hook.node.body.get(), bodies=True):
        is_list = getattr(node, "kind", "") == "list"
        if is_list or last_name(node) in ("objects", "_default_manager", "list", "chain"):
            return True
    return False


def _word(node: facts.Node) -> str:
    return last_name(node).removeprefix("get_").removeprefix("filter_")


def _class_key(seen: Occurrence[Any]) -> str:
    """That of the class whose code the root is."""
    path, _, name = seen.root.key.partition("::")
    return f"{path}::{name.partition('.')[0]}"


def _root_class(evidence: Evidence, seen: Occurrence[Any]) -> ClassInfo:
    cls = evidence.index.find_class(_class_key(seen))
    if cls is None or seen.root.kind == "fallback":
        raise Unfixable
    return cls


def _given(scope: NodeRef, name: str) -> Iterator[NodeRef]:
    """The values that code puts in a template's context under the name."""
    for ref in variables.below(scope):
        node = ref.node
        if isinstance(node, facts.Dictionary):
            pairs = zip(node.keys, node.values, strict=True)
            yield from (ref.child(value) for key, value in pairs if _is_text(key, name))
        elif isinstance(node, facts.Keyword) and node.name == name and ref.parent:
            called = last_name(ref.parent.node).lower()
            if any(word in called for word in ("render", "template", "dict", "update", "context")):
                yield ref.child(node.value)
        elif isinstance(node, facts.Assign) and node.value:
            target = node.targets[0]
            if isinstance(target, facts.Subscript) and _is_text(target.index, name):
                yield ref.child(node.value)


def _taken(scope: NodeRef, name: str) -> Iterator[NodeRef]:
    """Where code takes the rows back from a template's context, or from the view."""
    for ref in variables.below(scope):
        is_item = isinstance(ref.node, facts.Subscript) and _is_text(ref.node.index, name)
        if is_item or path_of(ref.node) == f"self.{name}":
            yield ref


def _is_text(node: facts.Node | None, text: str) -> bool:
    return isinstance(node, facts.Constant) and node.value == text


def _list_names(evidence: Evidence, view: ClassInfo, model: str) -> tuple[object, ...]:
    named = evidence.index.member(view, "context_object_name")
    own = evidence.index.constant(named.scope, named.value) if isinstance(named, Variable) else None
    return *_LIST_NAMES, own or f"{evidence.schema[model].name.lower()}_list"


def _names_serializer(use: NodeRef) -> bool:
    statement = use.statement.node
    if isinstance(statement, facts.Assign):
        return last_name(statement.targets[0]) in ("serializer_class", "table_class")
    return [function.name for function in use.functions] == ["get_serializer_class"]


def _is_viewset(evidence: Evidence, view: ClassInfo) -> bool:
    return any(name.endswith("ModelViewSet") for name in evidence.index.library_bases(view))


def _may_write(evidence: Evidence, view: ClassInfo) -> bool:
    """Whether the view may serialize an object that its `get_queryset` did not yield."""
    index = evidence.index
    bases = index.library_bases(view)
    if any(word in name for name in bases for word in _WRITING_VIEWS):
        return True
    nodes = walk([base.node for base in index.ancestors(view)], bodies=True)
    said = {last_name(node) for node in nodes if isinstance(node, facts.Attribute)}
    own = said & {"get_serializer", "get_serializer_class", "serializer_class"}
    return bool(own or index.member(view, "get_object"))


def place_of(evidence: Evidence, view: ClassInfo) -> NodeRef:
    return find(evidence.index, view.site(view.node))
