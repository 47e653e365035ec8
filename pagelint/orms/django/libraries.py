"""Fields that declare a counter, a library's or the project's own, and django-pgtrigger."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pagelint.flow.database import changes as numeric
from pagelint.flow.database import rows, writing
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import ALWAYS, Change, Declared, Hook, HookKind, Write
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, expressions
from pagelint.flow.values.domain import AggregateResult, Function, Mapping, Row, string
from pagelint.flow.values.query import Annotation, Condition, Query
from pagelint.orms import lookups
from pagelint.orms.common import declarations, model_key
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

_PACKAGES = ("djblets", "denorm", "denormalized", "computedfields", "pgtrigger")
_SET = re.compile(r'\bUPDATE\s+"?([\w.{}]+)"?(?:\s+\w+){0,2}?\s+SET\s+([^;]*)', re.IGNORECASE)
_ASSIGNED = re.compile(r'(?:^|,)\s*"?(\w+)"?\s*=([^,]*)')
_UNREAD = Condition("other")
_FIELD_OPTIONS = frozenset(
    ("verbose_name", "help_text", "default", "db_default", "null", "blank", "editable")
) | {"db_index", "db_column", "db_comment", "validators", "serialize"}


def register(library: Library) -> None:
    library.watches += _PACKAGES
    library.entries.append(_declarations)
    library.entries.append(_own_fields)
    library.function("*.connect_counter")(_connect_counter)
    library.function("computedfields.update_dependent")(_update_dependent)


def _update_dependent(frame: Frame, call: Call) -> None:
    """It does for these rows what the library's signal receivers would have done."""
    model = getattr(call.get(0, "instance"), "model", "")
    frame.emit(Write("django", model, "update", "send", ("signal",), bulk=False), call.site)


def _own_fields(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    """Numeric fields of the project's own classes whose arguments name the rows of a child."""
    model = frame.schema.models.get(subject.key)
    if model is None or model.abstract or model.orm != "django":
        return
    assert isinstance(subject, ClassInfo)
    found: list[tuple[Declared, Span]] = []
    for name, variable in declarations(frame.index, subject).items():
        call, field = variable.value, model.fields.get(name)
        if field is None or not numeric.is_numeric(field) or not isinstance(call, facts.Call):
            continue
        cls = frame.index.resolve(variable.scope.module, call.func)
        if isinstance(cls, ClassInfo) and (query := _named_rows(frame, model, variable, call)):
            classes = tuple(base.key for base in frame.index.ancestors(cls))
            declared = Declared(model.key, name, query, f"`{cls.name}`", "signal")
            found.append((replace(declared, field_classes=classes), variable.site))

    def run(frame: Frame) -> None:
        for declared, site in found:
            frame.emit(declared, site)

    if found:
        root = Root("framework", f"{subject.key}:fields", subject.site(subject.node))
        yield Entry(root, run)


def _named_rows(frame: Frame, model: Model, variable: Variable, call: facts.Call) -> Query | None:
    """For `("app.Child", "parent")`, `(Child)` or `("children")`. Any more may be a condition."""
    scope, site = variable.scope, variable.site
    nodes = [*call.args, *(k.value for k in call.keywords if k.name not in _FIELD_OPTIONS)]
    words = [frame.index.constant(scope, node) or last_name(node) for node in nodes]
    named = [frame.schema.named(str(word), site.path) for word in words]
    child = next(filter(None, named), None)
    if child is None:
        relations = [w for w in words if getattr(model.find_relation(str(w)), "many", False)]
        query, used = _children(frame, model, relations[0], site) if relations else None, 1
    else:
        keys = [f.name for f in child.fields.values() if f.target in (model.key, *model.bases)]
        given = [key for key in keys if key in words]
        found = _through_key(frame, child.key, "".join(given or keys), site)
        query, used = found and found[1], 1 + len(given)
    return query.but(filters=(*query.filters, _UNREAD)) if query and len(words) > used else query


def _children(frame: Frame, model: Model, name: object, site: Span) -> Query | None:
    relation = model.find_relation(str(name))
    if relation is None:
        return None
    return rows.related_query(frame, Row(model.key, model.orm), relation, None, site)


def _through_key(frame: Frame, child: str, key: str, site: Span) -> tuple[str, Query] | None:
    """The parent that a foreign key leads to, and the query for its children."""
    field = frame.schema[child].fields.get(key)
    if field is None or field.target is None:
        return None
    return field.target, Query("django", child, site, site, filters=(Condition("=", key),))


def _connect_counter(frame: Frame, call: Call) -> None:
    node, name = call.node(1, "foreign_field"), string(call.get(0, "counter_name"))
    if not isinstance(node, facts.Attribute) or name is None:
        return
    child = model_key(frame, expressions.evaluate(frame, node.value))
    if found := _through_key(frame, child or "", node.name, call.site):
        parent, query = found
        query.filters += _tested(frame, query.model, call.node(2, "is_in_counter"))
        library = "django-counter-cache-field"
        frame.emit(Declared(parent, name, query, library, "signal", moves=False), call.site)


def _tested(frame: Frame, child: str, callback: facts.Node | None) -> tuple[Condition, ...]:
    """The conditions of a callback, of which only the fields that it reads are known."""
    if callback is None:
        return ()
    function = expressions.evaluate(frame, callback)
    body = function.info.node.body.get() if isinstance(function, Function) else ()
    names = {node.name for node in walk(body) if isinstance(node, facts.Attribute)}
    read = sorted(names & frame.schema[child].fields.keys())
    return (_UNREAD, *(Condition("other", name) for name in read))


def _declarations(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    model = frame.schema.models.get(subject.key)
    if model is None or model.abstract or frame.machine.packages.isdisjoint(_PACKAGES):
        return
    assert isinstance(subject, ClassInfo)

    def run(frame: Frame) -> None:
        for name, variable in declarations(frame.index, subject).items():
            if isinstance(variable.value, facts.Call):
                _field(frame, model, name, variable, variable.value)
        for base in frame.index.ancestors(subject):
            for member in base.names.values():
                if isinstance(member, FunctionInfo) and "computed" in member.decorators:
                    _computed(frame, model, member)
        _triggers(frame, model, subject)

    yield Entry(Root("framework", f"{subject.key}:counters", subject.site(subject.node)), run)


def _field(frame: Frame, model: Model, name: str, variable: Variable, call: facts.Call) -> None:
    scope, site = variable.scope, variable.site
    kind = frame.index.library_name(scope.module, call.func)
    inner = Frame(frame.machine, scope.module)
    if kind == "denormalized.DenormalizedForeignKey":
        for node in getattr(keyword(call, "trackers"), "items", ()):
            if isinstance(node, facts.Call) and (
                found := _through_key(frame, model.key, name, site)
            ):
                _tracker(frame, inner, *found, node)
    elif kind == "djblets.RelationCounterField":
        relation = frame.index.constant(scope, argument(call, 0, "rel_field_name"))
        if query := _children(frame, model, relation, site):
            linked = getattr(model.find_relation(str(relation)), "through", None) is not None
            hook: HookKind = "link" if linked else "signal"
            frame.emit(Declared(model.key, name, query, "djblets", hook, moves=False), site)
    elif kind == "denorm.CountField":
        relation = frame.index.constant(scope, argument(call, 0, "manager_name"))
        if query := _children(frame, model, relation, site):
            given = keyword(call, "filter")
            wanted = expressions.evaluate(inner, given) if given else Mapping()
            if isinstance(wanted, Mapping) and not keyword(call, "exclude"):
                query.filters += lookups.call_filters(
                    frame, query.model, Call(site, keywords=wanted.entries)
                )
            else:
                query.filters += (_UNREAD,)
            frame.emit(Declared(model.key, name, query, "django-denorm", "trigger"), site)


def _tracker(frame: Frame, inner: Frame, parent: str, query: Query, node: facts.Call) -> None:
    name = frame.index.constant(inner.scope, argument(node, 0, "field"))
    aggregate, wanted = argument(node, 1, "aggregate"), argument(node, 2, "query")
    function = last_name(aggregate).lower() or "count"
    if wanted is not None:
        query.filters += lookups.filters(frame, query.model, expressions.evaluate(inner, wanted))
    else:
        query.filters += _tested(inner, query.model, argument(node, 3, "callback"))
    if function == "sum" and isinstance(aggregate, facts.Call) and aggregate.args:
        path = str(frame.index.constant(inner.scope, aggregate.args[0]))
        query.annotations = (Annotation("", "sum", path),)
    if isinstance(name, str) and function in ("count", "sum"):
        declared = Declared(parent, name, query, "django-denormalized", "signal", function)
        frame.emit(declared, query.site)


def _computed(frame: Frame, model: Model, info: FunctionInfo) -> None:
    call = Call(info.site, (Row(model.key, model.orm),), by_framework=True)
    result = calls.call(Frame(frame.machine, frame.scope), Function(info), call)
    if isinstance(result, AggregateResult) and result.function in ("count", "len"):
        name, library = info.node.name, "django-computedfields"
        frame.emit(Declared(model.key, name, result.query, library, "signal"), info.site)


def _triggers(frame: Frame, model: Model, cls: ClassInfo) -> None:
    meta = frame.index.member(cls, "Meta")
    listed = frame.index.member(meta, "triggers") if isinstance(meta, ClassInfo) else None
    places = [(cls.module, node) for node in cls.node.decorators]
    if isinstance(listed, Variable) and listed.value:
        places.append((listed.scope.module, listed.value))
    for scope, top in places:
        for node in walk((top,)):
            called = isinstance(node, facts.Call) and frame.index.library_name(scope, node.func)
            if isinstance(node, facts.Call) and called == "pgtrigger.Trigger":
                body = keyword(node, "func")
                body = body.args[0] if isinstance(body, facts.Call) and body.args else body
                _trigger(frame, model, node, frame.index.constant(scope, body), scope.site(node))


def _trigger(frame: Frame, model: Model, node: facts.Call, body: object, site: Span) -> None:
    operation = keyword(node, "operation")
    words = " ".join(last_name(part).lower() for part in walk((operation,) if operation else ()))
    on = tuple(occasion for occasion in ALWAYS if occasion in words) or ALWAYS
    changes = list(_trigger_changes(frame, body)) if isinstance(body, str) else []

    def run(inner: Frame) -> None:
        for change in changes:
            inner.emit(change, site)

    if changes or not isinstance(body, str):
        name = frame.index.constant(frame.scope, keyword(node, "name"))
        writing.recorded(frame, Hook(model.key, "trigger", on, f"{model.key}:{name}"), site, run)


def _trigger_changes(frame: Frame, body: str) -> Iterator[Change]:
    for table, assignments in _SET.findall(body):
        for name, value in _ASSIGNED.findall(assignments):
            parent = frame.schema.by_table(table) or numeric.model_with(frame, name, "")
            if parent and (field := parent.find_field(name)) and numeric.is_numeric(field):
                step = re.search(rf'{name}"?\s*([+-])\s*1\b', value)
                change = Change("django", parent.key, field.name, "add", atomic=True)
                if step:
                    change.sign, change.step = int(f"{step[1]}1"), "one"
                yield change
