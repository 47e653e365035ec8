"""Whether Python pairs rows by their keys as the database does. A prefetch rests on that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pagelint.project.schema import Field, Model, Relation
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# Collations, and the types that ignore case or pad with spaces.
_LOOSE = re.compile(r"(?i:collat|citext)|\bCI[A-Z]\w+Field|\bN?CHAR\b|FixedChar")
# With these a class has a column type of its own, or stores another value than it is given.
_STORING = {"db_type", "db_parameters", "get_prep_value", "get_db_prep_value", "db_value"}
_STORING |= {"field_type", "SQL_TYPE", "to_db_value", "get_col_spec", "process_bind_param"}
_STORING |= {"bind_expression", "comparator_factory", "load_dialect_impl"}


def doubt(evidence: Evidence, model: str, path: Sequence[Relation]) -> str:
    """Why the database may match other rows along the path than `==` on their keys does."""
    for step in path:
        for owner, key in _keys(evidence, evidence.schema[model], step):
            if _is_loose(evidence, key):
                return f"the database may compare `{owner.name}.{key.name}` otherwise than Python"
        model = step.target
    return ""


def _keys(evidence: Evidence, model: Model, step: Relation) -> Iterator[tuple[Model, Field]]:
    """The columns at both ends of the relation, and those that they take their types from."""
    target = evidence.schema[step.target]
    holder = target if step.remote else model
    if step.through is None and step.key in holder.fields:
        pending = [(holder, holder.fields[step.key])]
    else:
        pending = [(end, end.fields[name]) for end in (model, target) for name in end.primary_key]
    for owner, key in pending:
        yield owner, key
        parent = evidence.schema[key.target or ""]
        said = re.findall(r"\w+", evidence.text(key.site).partition("=")[2]) if key.site else []
        named = (name for name in said if getattr(parent.fields.get(name), "unique", False))
        ends = [(parent, parent.fields[name]) for name in (*parent.primary_key, *named)]
        pending += [end for end in ends if end not in pending]


def _is_loose(evidence: Evidence, key: Field) -> bool:
    if key.kind == "integer" or "uuid" in key.type_name:
        return False
    # MySQL's default collations ignore case.
    if key.kind == "text" and evidence.knowledge.dialect == "mysql":
        return True
    if _LOOSE.search(" ".join((key.declared_as, *key.options))):
        return True
    return key.site is not None and _declares_loosely(evidence, key.site)


def _declares_loosely(evidence: Evidence, site: Span) -> bool:
    """For a declaration, and the project's variables, factories and classes that it is made of."""
    index, pending = evidence.index, [site]
    for place in pending:
        if _LOOSE.search(evidence.text(place)):
            return True
        if (ref := nodes.at(index, place)) is None:
            continue
        for node in walk([ref.node], bodies=True):
            is_named = isinstance(node, facts.Name | facts.Attribute)
            found = index.resolve(ref.module, node) if is_named else None
            more: list[Span] = []
            if isinstance(found, ClassInfo) and found.key not in evidence.schema.models:
                family = index.ancestors(found)
                if any(_STORING & cls.names.keys() for cls in family):
                    return True
                more = [cls.site(cls.node) for cls in family]
            elif isinstance(found, Variable | FunctionInfo):
                more = [found.site]
            pending += [one for one in more if one not in pending]
    return False
