"""Whether code picks a database of its own, so that a moved query would run on another."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.fixes.steps import KINDS
from pagelint.flow.values.query import Query
from pagelint.orms.declared import inherited
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_CHOOSING = ("using", "db_manager", "using_db")
# These only hand on a choice that was made elsewhere.
_HANDED_ON = ("self._db", "self.db", "._state.db", "DEFAULT_DB_ALIAS")
_WRITING = ("save", "asave", "delete", "adelete", "create")


def choice(evidence: Evidence, query: Query) -> str:
    """What picks a database for the query: a step, or its model's managers. "" if nothing does."""
    said = {step.rstrip(")").rpartition("(")[2] for step in query.steps}
    if step := next((name for name in (*_CHOOSING, "with_session") if name in said), ""):
        return f"`{step}`"
    model = evidence.schema[query.model]
    for cls in filter(None, map(evidence.index.find_class, model.query_classes)):
        if any(map(_chooses, walk([cls.node], bodies=True))):
            return f"`{cls.name}`"
    owner = evidence.index.find_class(model.key)
    for name in model.managers:
        made = getattr(evidence.index.member(owner, name), "value", None) if owner else None
        if made and any(map(_chooses, walk([made]))):
            return f"`{model.name}.{name}`"
    return ""


def _chooses(node: facts.Node) -> bool:
    if isinstance(node, facts.Keyword) and node.name in _CHOOSING:
        given: Sequence[facts.Node] = [node.value]
    elif isinstance(node, facts.Call) and last_name(node) in _CHOOSING:
        given = node.args
    elif isinstance(node, facts.Assign) and node.value and last_name(node.targets[0]) == "_db":
        given = [node.value]
    else:
        return False
    return not all(map(_is_usual, given))


def _is_usual(alias: facts.Node) -> bool:
    if isinstance(alias, facts.Constant):
        return alias.value in (None, "default")
    return path_of(alias) == "using" or path_of(alias).endswith(_HANDED_ON)


def apart(evidence: Evidence, inner: Sequence[Query], outer: Sequence[Query]) -> str:
    """Why the `inner` queries may run on another database as subqueries of the `outer` ones."""
    # A relation is read from the database that its row came from.
    is_related = all(query.parent for query in inner)
    for query in (*inner, *(() if is_related else outer)):
        if chooser := choice(evidence, query):
            return f"{chooser} may put the count and the rows in two databases"
    if len({_declared(evidence, query) for query in (*inner, *outer)}) > 1:
        return "the two models name different databases"
    return ""


def _declared(evidence: Evidence, query: Query) -> str:
    """The database in a Peewee model's `Meta`, as it is written."""
    cls = evidence.index.find_class(query.model) if query.orm == "peewee" else None
    option = inherited(evidence.index, cls, "database") if cls else None
    return last_name(option.value) if option else ""


def chosen_for(evidence: Evidence, models: Collection[str]) -> Iterator[NodeRef]:
    """Where routine code picks a database from which rows of these models may be written."""
    for ref in references.in_routine_code(evidence, *_CHOOSING):
        call = ref.parent
        if call is None or not isinstance(call.node, facts.Call):
            continue
        is_option = isinstance(ref.node, facts.Keyword)
        if is_option and last_name(call.node) not in (*_WRITING, *_CHOOSING, *KINDS):
            continue  # such as a transaction, or an index's method
        is_choice = _chooses(ref.node if is_option else call.node)
        if is_choice and _may_reach(evidence, call, models):
            yield call


def _may_reach(evidence: Evidence, call: NodeRef, models: Collection[str]) -> bool:
    """False only for a chain that begins at a model from which no relation leads to them."""
    found = (evidence.index.resolve(call.module, link.node) for link in call.links())
    start = next((one.key for one in found if isinstance(one, ClassInfo)), "")
    if start not in evidence.schema.models:
        return True
    reached = [start]
    for key in reached:
        model = evidence.schema[key]
        reached += {*model.bases, *(one.target for one in model.relations.values())} - {*reached}
    return any(key in models for key in reached)
