"""What an ORM does to rows as it loads them, which a count of the same query does not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from pagelint.fixes import references
from pagelint.fixes.counts import escapes
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.safety import Safety
from pagelint.fixes.steps import KINDS
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# In a model's class: what has a part in loading its rows.
_LOADING = {
    "django": ("db_constraint", "__init__"),
    "sqlalchemy": ("innerjoin", "column_property", "__mapper_args__", "__table__"),
    "peewee": ("__init__",),
}
# Anywhere in the project: the hooks that run for each row.
_LOAD_HOOKS = {
    "django": ("post_init", "pre_init"),
    "sqlalchemy": ("loaded_as_persistent", ', "load"', ", 'load'"),
    "peewee": ("pre_init",),
}
# These leave a query without its rows.
_IDLE = {"exists", "aggregate", "model", "ordered", "acount", "aexists"}
_RELEASING = ("close", "remove", "expunge", "expunge_all")
_CONVERTING = ("from_db_value", "python_value", "to_python_value", "process_result_value")
# The mapper's settings that neither merge nor drop rows.
_PLAIN_MAPPING = {"polymorphic_on", "polymorphic_identity", "polymorphic_abstract", "order_by"}
_PLAIN_MAPPING |= {"eager_defaults", "version_id_col", "version_id_generator", "batch"}
_PLAIN_MAPPING |= {"confirm_deleted_rows", "passive_deletes", "passive_updates"}


def bearing(evidence: Evidence, query: Query, safety: Safety) -> Safety:
    """No code if loading may give another number of rows; shown if it may run code that acts."""
    safety = safety.refuted(next(_other_numbers(evidence, query), ""))
    said = set(map(_word, _declared(evidence, query.model)))
    part = next((word for word in _LOADING.get(query.orm, ()) if word in said), "")
    safety = safety.at_most("unsafe", part and f"`{part}` has a part in loading the rows")
    return safety.at_most("shown", side_effect(evidence, query))


def other_holder(case: Case[Any], query: NodeRef, deriving: Collection[str]) -> str:
    """Why other code may be counting on the rows that this very query object keeps."""
    if case.orm in ("sqlalchemy", "tortoise"):
        return ""
    aliases = Lineage(case.evidence, query, [seen.action.query for seen in case.group]).aliases
    for alias in (one for one in aliases if one != query and one.functions):
        for read in variables.mentions(alias, alias.text)[0]:
            if read not in aliases and getattr(read.holder, "name", "") not in deriving:
                return f"`{alias.text}` holds the same rows"
    return ""


def refreshed(case: Case[Any]) -> str:
    """A load also fills the expired objects of a session, which can't be done once it is closed."""
    fields = case.evidence.schema[case.query.model].fields
    sites = {site for seen in case.group for site in seen.event.chain if site.path.endswith(".py")}
    steps = (nodes.around(case.evidence.index, site) for site in sorted(sites))
    for step in (one for one in steps if one.functions and case.orm == "sqlalchemy"):
        later = [
            r for r in variables.below(variables.function_of(step)) if r.node.start >= step.node.end
        ]
        ends = [one.node.end for one in later if last_name(one.node) in _RELEASING]
        ends += [one.node.end for one in step.upwards() if isinstance(one.node, facts.With)]
        for ref in (one for one in later if ends and one.node.start >= min(ends)):
            owner, _, name = path_of(ref.node).partition(".")
            if name in fields and variables.mentions(ref, owner)[1]:
                return f"the load may be what fills `{ref.text}` before the session lets go of it"
    return ""


def may_be_loaded(evidence: Evidence, rows: NodeRef, queries: list[Query]) -> str:
    """Why Django may answer from rows in memory, which one more step on the query would drop."""
    return other_use(evidence, rows, queries) if queries[0].orm == "django" else ""


def other_use(evidence: Evidence, rows: NodeRef, queries: list[Query], later: bool = False) -> str:
    """What else may load the rows that this very query keeps; with `later`, or rest on them."""
    aliases = Lineage(evidence, rows, queries).aliases
    idle = KINDS.keys() - {"count", "first"} if later else KINDS.keys() | _IDLE
    for alias in (one for one in aliases if one.functions):
        pending = [
            read
            for read in variables.mentions(alias, alias.text)[0]
            if read not in aliases and read != rows
            if later or read.node.start < alias.node.start
            # What it is made into is on the way here, and is followed in turn.
            if alias.text not in map(path_of, getattr(read.statement.node, "targets", ()))
        ]
        for read in pending:
            if inner := escapes.parameters_given(evidence, read):
                pending += [one for one in inner if one not in pending]
            elif not isinstance(read.holder, facts.Attribute) or read.holder.name not in idle:
                return f"`{alias.text}` may keep rows that other code uses"
    return ""


def _declared(evidence: Evidence, model: str) -> list[facts.Node]:
    cls = evidence.index.find_class(model)
    bodies = [base.node for base in evidence.index.ancestors(cls)] if cls else []
    return list(walk(bodies, bodies=True))


def _word(node: facts.Node) -> str:
    return getattr(node, "name", "") or last_name(node)


def _other_numbers(evidence: Evidence, query: Query) -> Iterator[str]:
    if query.orm == "django" and _may_lose_rows(evidence, query):
        yield "a join drops the rows whose key leads nowhere, and no constraint rules them out"
    if query.orm != "sqlalchemy" or query.shape != "rows":
        return
    relation = query.parent and evidence.schema[query.parent.model].relations.get(
        query.parent.relation
    )
    if relation and relation.through is not None:
        link = evidence.schema[relation.through]
        unique = (link.primary_key, *(index.fields for index in link.indexes if index.unique))
        if not any(len(key) == 2 for key in unique):
            yield "a row that is linked twice loads once"
    # A backref is declared at the relationship's other end.
    others = {relation.target for relation in evidence.schema[query.model].relations.values()}
    backrefs = (n for key in others for n in _declared(evidence, key) if _word(n) == "backref")
    own = _declared(evidence, query.model)
    if any(_word(node) == "innerjoin" for node in (*own, *walk(list(backrefs)))):
        yield "an eager inner join drops rows as they are loaded"
    for node in own:
        name = last_name(node.targets[0]) if isinstance(node, facts.Assign) else ""
        value = getattr(node, "value", None)
        if name == "__mapper_args__" and not _is_plain_mapping(value):
            yield "`__mapper_args__` may merge rows as they are loaded"
        elif name == "__table__" and last_name(value) != "Table":
            yield "`__table__` may have several rows for one object"
        elif isinstance(node, facts.Function) and node.name == "__mapper_args__":
            keys = (n for n in walk([node], bodies=True) if isinstance(n, facts.Dictionary))
            if not all(map(_is_plain_mapping, keys)):
                yield "`__mapper_args__` may merge rows as they are loaded"
        elif isinstance(node, facts.Call) and last_name(node) == "column_property":
            said = {last_name(one) for one in walk(node.args)}
            names = {model.name for model in evidence.schema.models.values()} | {"func", "c"}
            if said & names and said.isdisjoint(("select", "exists")):
                yield "a `column_property` may bring in another table, or an aggregate"


def _is_plain_mapping(node: facts.Node | None) -> bool:
    keys = node.keys if isinstance(node, facts.Dictionary) else (None,)
    return all(getattr(key, "value", None) in _PLAIN_MAPPING for key in keys)


def _may_lose_rows(evidence: Evidence, query: Query) -> bool:
    """Whether a join that the count leaves out may follow a key that the database doesn't check."""
    schema = evidence.schema
    default = (name.lstrip("-").replace("__", ".") for name in schema[query.model].ordering)
    order = default if query.order is None else (key.column for key in query.order)
    if "select_related" not in query.steps and not any(
        schema.follow(query.model, column) for column in order
    ):
        return False
    return has_loose_keys(evidence, query.model)


def has_loose_keys(evidence: Evidence, model: str) -> bool:
    """Whether a foreign key of the model, or of one that it leads to, may name no row."""
    schema, reached = evidence.schema, [model]
    for key in reached:
        parents = {one.target for one in schema[key].relations.values() if not one.many}
        reached += parents.difference(reached)
    said = {_word(node) for key in reached for node in _declared(evidence, key)}
    return not said.isdisjoint(("db_constraint", "managed", "ForeignObject"))


def side_effect(evidence: Evidence, query: Query) -> str:
    """Why loading a row may do more than to fill it with its columns."""
    if "select_related" in query.steps and not {"only", "defer"}.isdisjoint(query.steps):
        return "a join to a deferred field fails only as the rows are loaded"
    hooks = _LOAD_HOOKS.get(query.orm, ())
    found = [word.strip(", \"'") for word in hooks if evidence.index.sources.saying(word)]
    cls = evidence.index.find_class(query.model)
    # A session makes its objects without `__init__`.
    names = () if query.orm == "sqlalchemy" else ("__init__", "__new__", "from_db", "_init_from_db")
    for base in evidence.index.ancestors(cls) if cls else ():
        for name, member in base.names.items():
            is_run = isinstance(member, FunctionInfo) and (
                name in names or "reconstructor" in member.decorators
            )
            if is_run and isinstance(member, FunctionInfo) and not _only_fills(member.node):
                found.append(name)
    found += own_field_hooks(evidence, query.model, _CONVERTING)
    return f"`{found[0]}` may act on the rows as they are loaded" if found else ""


def own_field_hooks(evidence: Evidence, model: str, names: tuple[str, ...]) -> list[str]:
    """Which of these methods the project defines for a class that declares one of the columns."""
    sites = (field.site for field in evidence.schema[model].fields.values() if field.site)
    said = {word for site in sites for word in re.findall(r"\w+", evidence.text(site))}
    found = []
    for name in names:
        for method in references.definitions(evidence, name):
            cls = class_of(evidence.index, method)
            if cls and _may_declare(evidence, cls, said):
                found.append(f"{cls.name}.{name}")
    return found


def _may_declare(evidence: Evidence, cls: ClassInfo, said: set[str]) -> bool:
    try:
        heirs = references.subclasses(evidence, cls)
    except Unfixable:
        return True  # it goes by another name somewhere
    return not said.isdisjoint((cls.name, *(getattr(one.holder, "name", "") for one in heirs)))


def _only_fills(function: facts.Function) -> bool:
    """Whether it only calls the method that it overrides, and copies values within the row."""
    for node in function.body.get():
        targets = node.targets if isinstance(node, facts.Assign) else ()
        is_copy = targets and all(path_of(one).rpartition(".")[0] == "self" for one in targets)
        calls = {last_name(one) for one in walk([node]) if isinstance(one, facts.Call)}
        if not (is_copy or isinstance(node, facts.Call)) or calls - {"super", function.name}:
            return False
    return True


def is_plain(methods: tuple[str, ...], rows: NodeRef, query: NodeRef) -> bool:
    """Whether `rows` does nothing but run the query in it, so that nothing is lost with it."""
    running = (*methods, "list", "tuple", "execute", "exec", "scalars")
    around = (one.node for one in query.upwards() if rows.site.holds(one.site) and one != query)
    return all(
        isinstance(node, facts.Await)
        or (isinstance(node, facts.Call | facts.Attribute) and last_name(node) in running)
        for node in around
    )
