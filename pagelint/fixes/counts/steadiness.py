"""Whether a query is the same when it is built once, ahead of the loop, as it was for each row.

Each function yields the reasons why that is not known.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from pagelint.fixes import effects, references
from pagelint.fixes.counts import numbers
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.lineage import passed_for
from pagelint.fixes.steps import KINDS
from pagelint.project.symbols import FunctionInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# What these give can be gone over twice, and nobody else holds it.
_COLLECTING = {"list", "tuple", "set", "frozenset", "sorted", "range", "dict", "split", "getlist"}
_COLLECTING |= {"objects", "select", "query", "Q"}
_MEMBERSHIP = ("in_", "not_in", "notin_")
# These leave a collection with no second name.
_LOOKING = (facts.Attribute, facts.Subscript, facts.Compare, facts.Branch, facts.Unary, facts.For)


def of_managers(evidence: Evidence, model: str, is_prefetched: bool = False) -> Iterator[str]:
    """For the project's own managers and query classes of the model."""
    index, schema = evidence.index, evidence.schema
    for own in filter(None, map(index.find_class, schema[model].query_classes)):
        for name in sorted((own.names.keys() & KINDS.keys()) - {"get_queryset"}):
            yield f"`{own.name}` has its own `{name}`"
        method = own.names.get("get_queryset")
        for node in walk(method.node.body.get()) if isinstance(method, FunctionInfo) else ():
            found = index.resolve(own.module, node) if path_of(node) else None
            is_constant = isinstance(node, facts.Name) and node.id.isupper()
            if isinstance(found, FunctionInfo | Variable) and not is_constant:
                yield f"`{own.name}` may give other rows when it runs earlier"
            if is_prefetched and isinstance(node, facts.Keyword):
                passed = schema.follow(model, (node.name or "").replace("__", "."))
                if any(step.many for step in passed):
                    yield f"a prefetch may share the join that `{own.name}` makes"


def _parts(reader: Reader) -> list[NodeRef]:
    count = reader.count
    return [count, *numbers.builders(count)] if count and count.functions else []


def _variables(ref: NodeRef, reader: Reader) -> Iterator[NodeRef]:
    for one in variables.below(ref):
        if type(one.node) is facts.Name and one.text not in reader.bound:
            yield one


def has_variables(reader: Reader) -> bool:
    """Whether the count takes a value from anything but its row, constants and classes."""
    names = (name for ref in _parts(reader) for name in _variables(ref, reader))
    return any(_is_argument(name) and not _is_class_name(name.text) for name in names)


def _is_class_name(name: str) -> bool:
    return name[0].isupper() and (len(name) == 1 or not name.isupper())


def _is_argument(ref: NodeRef) -> bool:
    """Whether it is inside the brackets of a filter, and not what the query is begun on."""
    for one in ref.upwards():
        is_given = one.node is not getattr(one.holder, "func", None)
        if (
            is_given
            and type(one.holder) is facts.Call
            and KINDS.get(last_name(one.holder)) == "filter"
        ):
            return True
    return False


def of_arguments(evidence: Evidence, reader: Reader, is_request: bool) -> Iterator[str]:
    """For the values in the count's filters."""
    for ref in (one for part in _parts(reader) for one in variables.below(part)):
        if _is_collection(ref) and not _is_own_collection(evidence, ref, 0):
            yield f"{evidence.quote(ref.site)} may be an iterator, or change with another name"
        is_value = path_of(ref.node) and _is_argument(ref)
        if is_value and isinstance(ref.node, facts.Attribute):
            for method in references.definitions(evidence, ref.node.name):
                inside = list(variables.below(method))[1:] * _is_property(method)
                if effects.disturbance(evidence, (one for one in inside if one.functions)):
                    yield f"`{ref.node.name}` may be another value each time"
        is_global = is_value and isinstance(evidence.index.resolve(ref.module, ref.node), Variable)
        if is_global and references.is_rebound(evidence, last_name(ref.node)):
            yield f"other code gives `{ref.text}` another value"
    if not is_request:
        yield from _of_callers(evidence, reader)


def _is_property(method: NodeRef) -> bool:
    return "property" in map(last_name, getattr(method.node, "decorators", ()))


def _is_collection(ref: NodeRef) -> bool:
    """Whether the query goes over it, as for `id__in=ids` and `**conditions`."""
    holder = ref.holder
    if isinstance(holder, facts.Keyword):
        return holder.name is None or holder.name.endswith(("__in", "__range"))
    is_member = last_name(holder) in _MEMBERSHIP and ref.node in getattr(holder, "args", ())
    is_shifted = (
        getattr(holder, "op", "") == "<<" and ref.node in getattr(holder, "operands", ())[1:]
    )
    return is_member or is_shifted or isinstance(holder, facts.Starred)


def _is_own_collection(evidence: Evidence, ref: NodeRef, depth: int) -> bool:
    node = ref.node
    if isinstance(node, facts.Display | facts.Dictionary | facts.Comprehension | facts.Constant):
        return getattr(node, "kind", "") != "generator"
    if isinstance(node, facts.Call):
        return any(last_name(link.node) in _COLLECTING for link in ref.links())
    binders = variables.reaching(ref, ref.text) if ref.functions else []
    if not binders:
        found = evidence.index.resolve(ref.module, node)
        value = found.value if isinstance(found, Variable) else None
        place = value and isinstance(found, Variable) and found.scope.site(value)
        declared = nodes.at(evidence.index, place) if place else None
        return bool(declared and depth < 4 and _is_own_collection(evidence, declared, depth + 1))
    for read in variables.mentions(ref, ref.text)[0]:
        is_pure = last_name(read.holder) in (*_COLLECTING, "len")
        if not (
            read == ref or is_pure or _is_collection(read) or isinstance(read.holder, _LOOKING)
        ):
            return False
    try:
        given = [
            value
            for bound in binders
            for value in (
                passed_for(evidence, bound, bound.node)
                if isinstance(bound.node, facts.Parameter)
                else [variables.assigned(bound)]
            )
        ]
    except Unfixable:
        return False
    return depth < 4 and all(_is_own_collection(evidence, one, depth + 1) for one in given)


def _may_be_none(evidence: Evidence, name: NodeRef) -> bool:
    given: list[facts.Node | None] = []
    for bound in variables.reaching(name, name.text):
        given += getattr(bound.node, "value", None), getattr(bound.node, "default", None)
        if isinstance(bound.node, facts.Parameter):
            with suppress(Unfixable):
                given += [one.node for one in passed_for(evidence, bound, bound.node)]
    return any(isinstance(one, facts.Constant) and one.value is None for one in given)


def _of_callers(evidence: Evidence, reader: Reader) -> Iterator[str]:
    """A caller out of sight may pass None, an iterator or a column, and not a plain value."""
    pending = _parts(reader)
    for ref in pending:
        for name in _variables(ref, reader):
            if isinstance(name.holder, facts.Attribute):
                # With no rows, the attribute was never read.
                yield from [f"`{name.text}` may be None"] * _may_be_none(evidence, name)
                continue
            for bound in variables.reaching(name, name.text):
                node = bound.node
                try:
                    if not isinstance(node, facts.Parameter):
                        given = [bound.child(v) for v in [getattr(node, "value", None)] if v]
                    elif node.annotation and "None" not in bound.text and "Opt" not in bound.text:
                        given = []
                    else:
                        given = list(passed_for(evidence, bound, node))
                    pending += [one for one in given if one.functions and one not in pending]
                except Unfixable:
                    yield f"a caller out of sight may pass anything for `{name.text}`"
