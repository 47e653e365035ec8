"""Sorts the steps that build a query into kinds, which are the same for every ORM."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.flow.values.domain import WIDENED_STEP
from pagelint.flow.values.query import UNSEEN_STEP, Condition, Query
from pagelint.project.symbols import ClassInfo, External, Variable, argument, last_name
from pagelint.source import facts
from pagelint.source.walk import children, walk
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_METHODS = {
    "copy": "all clone _clone none using using_db db_manager get_queryset select query statement"
    " subquery with_session scalar scalars execute first one count uncalled",
    "filter": "filter exclude where filter_by with_parent",
    "order": "order_by order_by_extend reverse",
    "eager": "select_related prefetch_related only defer options fetch_mode",
    "columns": "values values_list with_entities with_only_columns columns dicts tuples"
    " namedtuples",
    "annotate": "annotate alias add_columns add_column add_entity select_extend",
    "join": "join outerjoin join_from outerjoin_from left_outer_join switch select_from"
    " implicit-join",
    "distinct": "distinct dates datetimes",
    "group": "group_by having",
    "lock": "select_for_update with_for_update for_update",
    "limit": "[:] limit offset slice fetch paginate",
    "combine": "| & union union_all intersection intersect difference except_ except_all orwhere",
}
KINDS = {method: kind for kind, methods in _METHODS.items() for method in methods.split()}
# Options that leave the number of rows alone.
_LOADERS = {"selectinload", "joinedload", "subqueryload", "lazyload", "load_only", "defer"}
_LOADERS |= {"undefer", "undefer_group", "raiseload", "noload", "defaultload", "immediateload"}
_PLAIN_OPTIONS = {*_LOADERS, "flat", "named", "isouter"}
_DIRECTIONS = {"asc", "desc", "nulls_first", "nulls_last", "nullsfirst", "nullslast"}
# Django's and Tortoise's expressions that are sure to give one value for each row.
_ROW_WISE = {"F", "Q", "Value", "Case", "When", "Coalesce", "Concat", "Lower", "Upper", "Length"}
_ROW_WISE |= {"Cast", "ExpressionWrapper", "Abs", "Greatest", "Least", "Now", "Exists", "Subquery"}
_ROW_WISE |= {"Count", "Sum", "Avg", "Min", "Max"}  # these are seen as a grouping
_RUNNING = {"first", "one", "one_or_none", "get", "scalar", "scalars", "all", "first_or_404"}
_TABLE_MAKERS = {"aliased", "alias", "subquery", "cte", "Table", "table", "text", "c", "columns"}
_TABLE_MAKERS |= {"literal_column", "column", "getattr", "with_polymorphic", "SQL"}

# A kind, and words for the user that finish "the query has ...".
Step = tuple[str, str]


def of_query(evidence: Evidence, query: Query) -> Iterator[Step]:
    """What flow saw of the query, on any branch. A step that is not listed has the kind ""."""
    # The steps inside the project's own methods are among the others.
    own = evidence.schema[query.model].query_methods
    for step in query.steps:
        method, _, option = step.rstrip(")").partition("(")
        if step == UNSEEN_STEP:
            yield "unseen", "been through code out of sight"
        elif step == WIDENED_STEP:
            yield "variants", "more variants than pagelint keeps apart"
        elif option and method in ("options", "execution_options") and option not in _LOADERS:
            yield "", f"the option `{option}`"
        elif method == "distinct":
            continue
        elif not step.startswith("own:") and (method in KINDS or method not in own):
            yield KINDS.get(method, ""), "a slice" if step == "[:]" else f"`{method}`"
    is_distinct = "distinct" in query.steps and query.distinct != "on"
    conditions = list(conditions_in((*query.filters, *query.optional)))
    columns = [column for column in query.columns if column != query.model]
    for kind, words, present in (
        ("unseen", "been through code out of sight", query.opaque and not query.parent),
        ("join", "a join", query.joins or any(_joins(evidence, query, c) for c in conditions)),
        ("join", "columns of another table", any(_is_far(evidence, query, c) for c in columns)),
        ("distinct", "`distinct`", query.distinct == "rows" or is_distinct),
        ("distinct_on", "`distinct` on columns", "distinct(on)" in query.steps),
        ("group", "an aggregate", query.group or _aggregates(query)),
        ("", "an aggregate as its only row", query.shape == "aggregate"),
        ("limit", "a limit", query.sliced),
        ("combine", "a subquery or union as its source", query.combined or query.inner),
        ("prefetched", "rows that a `Prefetch` may have narrowed", _is_narrowed(evidence, query)),
        ("related_order", "an order by related rows", not is_plain_order(evidence, query)),
    ):
        if present:
            yield kind, words


def _is_narrowed(evidence: Evidence, query: Query) -> bool:
    """Whether it is a relation as it stands, which answers from memory until it is built on."""
    if query.orm != "django" or not query.parent or not set(query.steps) <= {"all", "uncalled"}:
        return False
    sources = evidence.index.sources
    pattern = re.compile(rf"""Prefetch\(\s*(lookup=)?['"](\w+__)?{query.parent.relation}['"]""")
    return any(pattern.search(sources.text(path).text) for path in sources.saying("Prefetch("))


def _aggregates(query: Query) -> bool:
    """A query that only counts has no groups."""
    return query.shape != "count" and any(one.function for one in query.annotations)


def conditions_in(conditions: tuple[Condition, ...]) -> Iterator[Condition]:
    for condition in conditions:
        yield condition
        yield from conditions_in(condition.parts)


def _has_lookups(query: Query) -> bool:
    """Whether the ORM joins by itself along a path such as "author__name"."""
    return query.orm in ("django", "tortoise")


def _joins(evidence: Evidence, query: Query, condition: Condition) -> bool:
    """Whether it brings in another table, as `filter(Pot.kiln_id == Kiln.id)` does."""
    if _has_lookups(query):
        return query.orm != "django" and "." in condition.column
    other = condition.operand.column if condition.operand else ""
    relation = evidence.schema[query.model].relations.get(condition.column)
    return ":" in condition.column + other or bool(relation and relation.many)


def _is_far(evidence: Evidence, query: Query, column: str) -> bool:
    passed = evidence.schema.follow(query.model, column)
    return "." in column or ":" in column or any(relation.many for relation in passed)


def is_plain_order(evidence: Evidence, query: Query) -> bool:
    """Whether the order is known to join no rows in, as sorting by a to-many relation does."""
    if not _has_lookups(query):
        return True
    if query.order is None:
        return _is_plain_default(evidence, query.model, ())
    return all(_is_plain_key(evidence, query.model, key.column, ()) for key in query.order)


def _is_plain_default(evidence: Evidence, model: str, within: tuple[str, ...]) -> bool:
    keys = (name.lstrip("-").replace("__", ".") for name in evidence.schema[model].ordering)
    return model not in within and all(
        _is_plain_key(evidence, model, key, (*within, model)) for key in keys
    )


def _is_plain_key(evidence: Evidence, model: str, column: str, within: tuple[str, ...]) -> bool:
    passed = evidence.schema.follow(model, column)
    if column in ("", "?") or any(r.many for r in passed) or len(passed) < column.count("."):
        return False
    # Sorting by a relation sorts by the related model's own default order.
    is_relation = len(passed) > column.count(".")
    return not is_relation or _is_plain_default(evidence, passed[-1].target, within)


def of_call(evidence: Evidence, query: Query, ref: NodeRef) -> Iterator[Step]:
    """One step as it is written.

    Arguments that are not plain make it an "expression" as well, or in a filter a "condition".
    A filter that is plain but for a value from out of sight has an "operand".
    """
    node = ref.node
    if not isinstance(node, facts.Call):
        yield "limit", "a slice"
        return
    name = last_name(node)
    kind = "distinct_on" if name == "distinct" and node.args else KINDS.get(name, "")
    yield kind, f"`{name}`"
    given = [*node.args, *(k.value for k in node.keywords if k.name not in _PLAIN_OPTIONS)]
    arguments = [ref.child(one) for one in given]
    if name == "options":
        is_plain = query.shape == "rows" and all(map(_is_loader, arguments))
    elif name in ("select", "query") or kind in ("order", "columns"):
        is_plain = all(_is_column(evidence, query, one) for one in arguments)
    elif name in ("select_related", "prefetch_related", "only", "defer"):
        # A wrong name fails only as the rows are loaded.
        is_plain = all(_is_loadable(evidence, query, name, one.node) for one in arguments)
    elif kind == "annotate":
        is_plain = all(_is_row_wise(evidence, query, one) for one in arguments)
    else:
        is_filter = kind == "filter" and not _has_lookups(query)
        is_plain = not is_filter or (
            all(_is_condition(evidence, query, ref.child(one)) for one in node.args)
            and all(keyword.name for keyword in node.keywords)
        )
        found = {k for one in arguments if is_filter for k in _tables(evidence, query, one, 0)}
        is_plain = is_plain and "condition" not in found
        if is_plain and found:
            yield "operand", f"a value in `{name}` that pagelint can't vouch for"
        if kind == "join" and query.orm == "sqlalchemy" and not _is_by_key(evidence, ref, node):
            yield "condition", f"a condition of its own in `{name}`"
    if not is_plain:
        words = f"an expression in `{name}` that pagelint can't vouch for"
        yield "condition" if kind == "filter" else "expression", words


def _is_loadable(evidence: Evidence, query: Query, method: str, node: facts.Node) -> bool:
    path, model = getattr(node, "value", None), evidence.schema[query.model]
    if not isinstance(node, facts.Constant) or not isinstance(path, str) or not model.complete:
        return True
    name = path.partition("__")[0]
    relation = model.find_relation(name)
    if method == "select_related":
        return relation is not None and not relation.many
    return bool(relation or name == "pk" or name in model.members or model.find_field(name))


def _is_row_wise(evidence: Evidence, query: Query, ref: NodeRef) -> bool:
    """Whether a computed column leaves the number of rows alone, as raw SQL need not."""
    node = ref.node
    if not _has_lookups(query):
        return _is_column(evidence, query, ref)
    if isinstance(node, facts.Call):
        name = last_name(node)
        if name in ("Exists", "Subquery") or name.endswith("Field"):
            return True
        parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        is_listed = name in _ROW_WISE or name.startswith(("Trunc", "Extract"))
        is_value = name in ("Q", "Value")
        return is_listed and (
            is_value or all(_is_row_wise(evidence, query, ref.child(one)) for one in parts)
        )
    if isinstance(node, facts.Binary | facts.Unary):
        return all(_is_row_wise(evidence, query, ref.child(one)) for one in children(node))
    return isinstance(node, facts.Constant)


def _is_by_key(evidence: Evidence, ref: NodeRef, join: facts.Call) -> bool:
    """Whether a join has no condition, or one that only follows a foreign key."""
    on = argument(join, 1, "onclause")
    if not isinstance(on, facts.Compare):
        return on is None or isinstance(on, facts.Attribute)
    ends = []
    for one in on.operands:
        if not isinstance(one, facts.Attribute):
            return False
        cls = evidence.index.resolve(ref.module, one.value)
        if not isinstance(cls, ClassInfo):
            return False
        ends.append((evidence.schema[cls.key], one.name))
    return on.ops == ("==",) and any(
        parent.primary_key == (key,)
        and getattr(child.fields.get(column), "target", None) == parent.key
        for (parent, key), (child, column) in (ends, ends[::-1])
    )


def _is_loader(ref: NodeRef) -> bool:
    calls = [link.node for link in ref.links() if isinstance(link.node, facts.Call)]
    return bool(calls) and all(last_name(c) in _LOADERS and not c.keywords for c in calls)


def _is_own_model(evidence: Evidence, query: Query, ref: NodeRef) -> bool:
    found = evidence.index.resolve(ref.module, ref.node)
    return ref.text == "cls" or (isinstance(found, ClassInfo) and found.key == query.model)


def _is_column(evidence: Evidence, query: Query, ref: NodeRef) -> bool:
    """The model, or one of its columns as a name or an attribute, perhaps with a direction."""
    node, call = ref.node, ref.method_call
    if isinstance(node, facts.Call) and last_name(node) in _DIRECTIONS and not node.keywords:
        inner = [ref.child(one) for one in node.args] or ([call[0]] if call else [])
        return all(_is_column(evidence, query, one) for one in inner)
    if (
        query.shape == "count"
        and isinstance(node, facts.Call)
        and last_name(node).lower() == "count"
    ):
        return all(_is_column(evidence, query, ref.child(one)) for one in node.args)
    if isinstance(node, facts.Attribute) and node.name in evidence.schema[query.model].fields:
        return _is_own_model(evidence, query, ref.child(node.value))
    if isinstance(node, facts.Constant):
        model, name = evidence.schema[query.model], str(node.value).lstrip("-").partition("__")[0]
        computed = ("pk", *(annotation.name for annotation in query.annotations))
        is_known = name in computed or model.find_field(name) or model.find_relation(name)
        return node.value is None or bool(_has_lookups(query) and is_known)
    return _is_own_model(evidence, query, ref)


def _is_condition(evidence: Evidence, query: Query, ref: NodeRef) -> bool:
    """Whether it is written out as a test of the model's own columns and relations."""
    node, call = ref.node, ref.method_call
    if isinstance(node, facts.Binary | facts.Unary) or last_name(node) in ("and_", "or_", "not_"):
        parts = node.args if isinstance(node, facts.Call) else tuple(children(node))
        return bool(parts) and all(_is_condition(evidence, query, ref.child(p)) for p in parts)
    if isinstance(node, facts.Compare):
        return any(_is_condition(evidence, query, ref.child(one)) for one in node.operands)
    if call:
        return _is_condition(evidence, query, call[0])
    return isinstance(node, facts.Attribute) and (
        _is_own_model(evidence, query, ref.child(node.value)) or _is_joined(evidence, query, ref)
    )


def _is_joined(evidence: Evidence, query: Query, ref: NodeRef) -> bool:
    """Whether it is a column of a table that the query has a written join to."""
    if not isinstance(ref.node, facts.Attribute) or "implicit-join" in query.steps:
        return False
    found = evidence.index.resolve(ref.module, ref.node.value)
    if not isinstance(found, ClassInfo) or found.key not in query.joins:
        return False
    return ref.node.name in evidence.schema[found.key].fields


def _has_unseen_callers(evidence: Evidence, parameter: NodeRef) -> bool:
    """Whether its function is handed around or named in a string, and may be given anything."""
    try:
        uses = references.uses(evidence, getattr(parameter.holder, "name", ""))
        return any(getattr(use.holder, "func", None) is not use.node for use in uses)
    except Unfixable:
        return True


def _tables(evidence: Evidence, query: Query, ref: NodeRef, depth: int) -> Iterator[str]:
    """A "condition" for what may be another table's column; an "operand" for an unknown value."""
    node, call, model = ref.node, ref.method_call, evidence.schema[query.model]
    inner: list[NodeRef] = []
    if depth > 20 or last_name(node) in _TABLE_MAKERS:
        yield "condition"
    elif isinstance(node, facts.Call) and last_name(node) in _RUNNING and depth:
        return  # a value from the database
    elif call and call[1] in ("in_", "not_in", "any", "has"):  # these make a subquery
        inner = [call[0]] if call[1] in ("in_", "not_in") else []
    elif isinstance(node, facts.Attribute) and _is_own_model(
        evidence, query, ref.child(node.value)
    ):
        relation = model.relations.get(node.name)
        if node.name not in model.fields and (relation is None or relation.many):
            is_constant = evidence.index.constant(ref.module, node) is not None
            is_own = is_constant or _is_own_hybrid(evidence, query, node.name)
            yield "operand" if is_own else "condition"
    elif _is_joined(evidence, query, ref):
        yield "operand"
    elif not isinstance(node, facts.Name):
        inner = [ref.child(one) for one in children(node)]
    elif ref.functions and (binders := variables.reaching(ref, node.id)):
        values = [getattr(bound.node, "value", None) for bound in binders]
        inner = [bound.child(value) for bound, value in zip(binders, values, strict=True) if value]
        given = (bound for bound in binders if isinstance(bound.node, facts.Parameter))
        yield from ("operand" for bound in given if _has_unseen_callers(evidence, bound))
        depth += 4
    elif isinstance(found := evidence.index.resolve(ref.module, node), ClassInfo):
        yield from ["condition"] * (found.key in evidence.schema.models)
    elif not isinstance(found, External) and evidence.index.constant(ref.module, node) is None:
        value = found.value if isinstance(found, Variable) else None
        said = {last_name(one) for one in walk([value] if value else [])}
        names = {one.name for one in evidence.schema.models.values()} | _TABLE_MAKERS
        yield "condition" if said & names else "operand"
    for one in inner:
        yield from _tables(evidence, query, one, depth + 1)


def _is_own_hybrid(evidence: Evidence, query: Query, name: str) -> bool:
    """Whether it is a property that, in each of its forms, reads only the model's own columns."""
    cls, model = evidence.index.find_class(query.model), evidence.schema[query.model]
    members = (
        (n for base in evidence.index.ancestors(cls) for n in base.node.body.get()) if cls else ()
    )
    forms = [
        node
        for node in members
        if isinstance(node, facts.Function)
        and name in (node.name, *map(last_name, walk(node.decorators)))
    ]
    inside = [node for form in forms for node in walk(form.body.get(), bodies=True)]
    tables = {one.name for one in evidence.schema.models.values()} | _TABLE_MAKERS
    read = {
        n.name
        for n in inside
        if isinstance(n, facts.Attribute) and last_name(n.value) in ("self", "cls")
    }
    return bool(forms) and tables.isdisjoint(map(last_name, inside)) and read <= model.fields.keys()
