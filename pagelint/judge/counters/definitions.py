"""Works out which rows a counter stands for, from a recount's query or a bump's row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pagelint.flow.events.writes import HOOK_ROW, link_model
from pagelint.flow.values.query import Annotation, Condition, Operand, Parent, Query
from pagelint.judge.counters.model import Counter, Definition
from pagelint.judge.counters.writes import same_table
from pagelint.project.schema import FOREIGN, Field, Schema

ONLY_BUMPS = "only bumps beside writes show what it counts"
_UNREAD = "a condition of it can't be read from the code"


def keys_to(schema: Schema, child: str, parent: str) -> list[str]:
    """The child's foreign keys to the parent."""
    fields = schema[child].fields.values()
    return [f.name for f in fields if f.target and same_table(schema, f.target, parent)]


def by_key(schema: Schema, parent: str, child: str, key: str) -> Definition:
    back = [
        relation.name
        for relation in schema[parent].relations.values()
        if relation.many and not relation.conditional and relation.key == key
        if same_table(schema, relation.target, child)
    ]
    return Definition(child, "key", key, back[0] if back else "")


def of_query(schema: Schema, parent: str, query: Query, function: str) -> Definition | None:
    """None if the query is not about one row of `parent`."""
    query = _annotated_children(schema, parent, query) or query
    found, rest = _link(schema, parent, query)
    if found is None:
        return None
    found.function, found.conditions = function, plain(rest)
    if function == "sum":
        paths = [a.path for a in query.annotations if a.function == "sum"]
        found.summed = paths[0].rpartition(":")[2] if len(paths) == 1 else ""
    else:
        found.distinct = _distinct(schema, query)
    unseen = query.opaque and query.parent is None
    varied = query.distinct and not found.distinct and (query.columns or query.distinct == "on")
    if query.optional or unseen or not all(map(is_constant, rest)):
        found.doubt = found.doubt or _UNREAD
    elif _is_joined(schema, query) or varied or query.sliced or query.inner or query.combined:
        found.doubt = found.doubt or "it is counted over a join, a subquery or several columns"
    elif found.distinct:
        column = schema[found.child].fields.get(found.distinct)
        # SELECT DISTINCT has a row for NULL, which COUNT(DISTINCT) leaves out.
        filtered = any(one.filtered for one in query.annotations)
        if column is None or filtered or (column.null and query.distinct):
            found.doubt = found.doubt or "the code does not show which values it tells apart"
    elif any(_is_partial(schema, query, one) for one in query.annotations if one.function):
        found.doubt = found.doubt or "its aggregate takes only some of the rows"
    elif function == "sum" and found.summed not in schema[found.child].fields:
        found.doubt = found.doubt or "it sums an expression"
    return found


def _is_joined(schema: Schema, query: Query) -> bool:
    """Whether a join may add or drop rows. One that a lookup makes to a single row does neither."""
    passed = [schema.follow(query.model, name) for name in query.joins]
    return any(not steps or any(step.many for step in steps) for steps in passed)


def _distinct(schema: Schema, query: Query) -> str:
    """The column whose different values are counted, if that is not the same as counting rows."""
    names = [one.path for one in query.annotations if one.function == "count" and one.distinct]
    names = names or list(query.columns if query.distinct == "rows" else ())
    if len(names) != 1 or names[0] in ("", "*", "pk") or names[0] in schema.models:
        return ""
    field = schema[query.model].find_field(names[0].rpartition(":")[2])
    return names[0] if field is None else "" if field.primary else field.name


def _annotated_children(schema: Schema, parent: str, query: Query) -> Query | None:
    """For `Topic.objects.filter(pk=OuterRef("pk")).annotate(n=Count("posts"))`: the posts."""
    counts = [one for one in query.annotations if one.function == "count"]
    keys = ("pk", *schema[query.model].primary_key)
    if len(counts) != 1 or not same_table(schema, query.model, parent):
        return None
    by_key_alone = all(one.column in keys for one in query.filters)
    return counted_relation(schema, query, counts[0]) if by_key_alone else None


def counted_relation(schema: Schema, query: Query, count: Annotation) -> Query | None:
    """The rows that `Count("posts")` counts for one row of the query, if it is all of them."""
    relation = schema[query.model].find_relation(count.path)
    if count.function != "count" or count.filtered or relation is None or not relation.many:
        return None
    filters = (Condition("=", relation.key),) if relation.key else ()
    origin = Parent(query.model, relation.name)
    return Query(query.orm, relation.target, query.site, query.site, 0, filters, parent=origin)


def _is_partial(schema: Schema, query: Query, aggregate: Annotation) -> bool:
    """As with `filter=`, `distinct` or the count of a column that may be NULL."""
    column = schema[query.model].find_field(aggregate.path.rpartition(":")[2])
    every = aggregate.path in ("", "*", "pk") or (column is not None and not column.null)
    every = every or (column is not None and column.primary)
    return aggregate.filtered or (
        not every if aggregate.function == "count" else aggregate.distinct
    )


def _link(
    schema: Schema, parent: str, query: Query
) -> tuple[Definition | None, tuple[Condition, ...]]:
    child, origin = query.model, query.parent
    relation = origin and schema[origin.model].relations.get(origin.relation)
    if origin and relation and same_table(schema, origin.model, parent):
        if relation.through is not None:
            links = link_model(schema, origin.model, relation)
            doubt = "it counts only some of the linked rows" if query.filters else ""
            key = "".join(keys_to(schema, links, parent)[:1])
            return Definition(links, "many", key, relation.name, doubt=doubt), ()
        if relation.generic:
            return Definition(child, "generic", "object_id", relation.name), query.filters
    for condition in query.filters:
        if condition.op in ("=", "in") and not is_constant(condition):
            found = _by_column(schema, parent, child, condition.column)
            if found is not None:
                if relation and relation.conditional:
                    found.doubt = "its relation has a join condition of its own"
                return found, tuple(other for other in query.filters if other is not condition)
    return None, ()


def _by_column(schema: Schema, parent: str, child: str, column: str) -> Definition | None:
    if column in keys_to(schema, child, parent):
        return by_key(schema, parent, child, column)
    if child not in schema.models and child != FOREIGN:
        return Definition(child, "", column, doubt="its model is not in sight")
    joined, _, name = column.rpartition(":")
    steps = schema.follow(child, column)
    if joined and name in keys_to(schema, joined, parent):
        return _by_path("".join(keys_to(schema, child, joined)[:1]), child)
    if len(steps) > 1 and same_table(schema, steps[-1].target, parent):
        return by_path(schema, parent, child, column) or _by_path(steps[0].key or "", child)
    field = schema[child].fields.get(column)
    if column == "object_id" and any(r.generic for r in schema[child].relations.values()):
        return Definition(child, "generic", column)
    # A profile stands for its user.
    for own in schema[parent].fields.values():
        if own.unique and own.target and field and field.target == own.target:
            back = getattr(schema[parent].relations.get(own.name), "back", None)
            return by_path(schema, parent, child, f"{column}.{back}") or _by_path(column, child)
    return None


def by_path(schema: Schema, parent: str, child: str, path: str) -> Definition | None:
    """The rows of `child` from which that path of to-one relations leads to the parent."""
    steps = schema.follow(child, path)
    if len(steps) <= path.count(".") or any(step.many or step.generic for step in steps):
        return None
    if not same_table(schema, steps[-1].target, parent):
        return None
    lookup = ".".join(step.query_name or step.name for step in steps)
    return Definition(child, "path", steps[0].key or "", path=lookup)


def _by_path(key: str, child: str) -> Definition:
    return Definition(child, "path", key, doubt="the rows are more than one relation away")


def of_path(schema: Schema, parent: str, child: str, path: str) -> Definition | None:
    """The rows of `child`, from whose hook the code reaches the parent by that access path."""
    head, _, rest = path.partition(".")
    first, _, further = rest.partition(".")
    model = schema[child]
    relation, field = model.relations.get(first), model.find_field(first)
    key = field.name if field else (relation and relation.key) or ""
    direct = keys_to(schema, child, parent)
    if head == HOOK_ROW and key and further:
        return by_path(schema, parent, child, rest.removesuffix("_id")) or _by_path(key, child)
    if key in direct or len(direct) == 1:
        return by_key(schema, parent, child, key if key in direct else direct[0])
    for own in schema[parent].relations.values():
        if own.through is not None and link_model(schema, parent, own) == child:
            return Definition(child, "many", relation=own.name)
        if own.generic and own.many and same_table(schema, own.target, child):
            return Definition(child, "generic", "object_id", own.name)
    if direct:
        return Definition(child, doubt="several foreign keys lead to the parent")
    if any(one.generic and not one.many for one in model.relations.values()):
        return Definition(child, "generic", "object_id")
    if child.startswith(FOREIGN) and head == HOOK_ROW and first:
        return Definition(child, "", first, doubt="its model is not in sight")
    return None


def is_constant(condition: Condition) -> bool:
    if condition.parts:
        return all(map(is_constant, condition.parts))
    operand = condition.operand
    return bool(operand and operand.is_constant and condition.column) and condition.op != "other"


def plain(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions without their places, in one order, so that equal ones compare equal."""

    def strip(one: Condition) -> Condition:
        operand = one.operand and Operand(one.operand.constant, one.operand.is_constant)
        one = Condition(one.op, one.column, operand, plain(one.parts))
        if one.op == "not" and (inner := one.parts[0]).op in ("=", "null") and inner.operand:
            value = inner.operand.constant
            if isinstance(value, bool):
                return replace(inner, operand=Operand(not value, True))
        return one

    return tuple(sorted(set(map(strip, conditions)), key=repr))


def columns_of(conditions: Iterable[Condition]) -> Iterator[str]:
    for condition in conditions:
        yield from columns_of(condition.parts)
        if condition.column.isidentifier():
            yield condition.column


def doubt(counter: Counter, definition: Definition) -> str:
    """Why the definition may be wrong; "" if all the code that writes the counter bears it out."""
    if definition.doubt:
        return definition.doubt
    known = {definition.key, definition.summed, definition.distinct}
    known |= set(columns_of(definition.conditions))
    if others := sorted(counter.watched - known - {"content_type"}):
        return f"the code does not show what `{others[0]}` has to do with it"
    return ""


def holds(condition: Condition, known: Iterable[Condition]) -> bool | None:
    """Whether a counter's condition holds for rows of which that is known, if that decides it."""
    known = plain(known)
    if condition.parts:
        parts = [holds(part, known) for part in condition.parts]
        if condition.op == "not":
            return None if None in parts else not all(parts)
        decisive = condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    if not is_constant(condition) or condition.operand is None:
        return None
    wanted = condition.operand.constant
    for fact in known:
        if fact == condition:
            return True
        if fact == Condition("not", parts=(condition,)):
            return False
        if fact.column != condition.column or fact.operand is None or not is_constant(fact):
            continue
        value = fact.operand.constant
        if condition.op == "null" and fact.op in ("null", "="):
            return (fact.op == "null" and bool(value)) == wanted
        if fact.op == "=" and condition.op in ("=", "!="):
            return (value == wanted) == (condition.op == "=")
        if condition.op == "=" and (fact.op, value) in (("null", True), ("!=", wanted)):
            return False
    return None


def by_default(field: Field) -> tuple[Condition, ...]:
    """What holds for a new row that is given no value for the field."""
    if isinstance(field.default, str | int | float):
        return (Condition("=", field.name, Operand(field.default, True)),)
    is_null = field.null and not field.has_default and not field.filled_by
    return (Condition("null", field.name, Operand(True, True)),) if is_null else ()


def excludes(definition: Definition, known: Iterable[Condition]) -> bool:
    """Whether rows of which that is known are surely not counted."""
    orphan = Condition("null", definition.key, Operand(False, True))
    known = tuple(known)
    return any(holds(one, known) is False for one in (orphan, *definition.conditions))
