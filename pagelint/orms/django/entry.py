"""The ways in which code comes by a model, a queryset or a row."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, loops, targets
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Instance,
    Items,
    Many,
    Row,
    Unknown,
    Value,
    string,
    strings,
)
from pagelint.flow.values.query import (
    ANY_MODEL_STEP,
    PARAM,
    UNKNOWN_ORDER,
    UNSEEN_STEP,
    USER,
    Condition,
    Operand,
    Parent,
    Query,
)
from pagelint.orms import querysets
from pagelint.orms.common import model_key, unseen_relation
from pagelint.orms.django import managers, models
from pagelint.project.schema import FOREIGN, Relation
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span

# A file that only says `Model.objects` need not import Django, so these always apply.
ANYWHERE = Library(
    watches=("mongoengine",), symbolic=("django.db.models", "django.contrib.postgres")
)
LIBRARY = Library(packages=("django", "rest_framework"))
TREES = Library(packages=("mptt", "treebeard"))
_QUERYSET_NAMES = ("queryset", "qs")
_PLAIN: tuple[str, str, tuple[str, ...]] = "", "", ()


def manager(frame: Frame, key: str, site: Span, name: str = "") -> Query:
    """The model's manager of that name, or its default one."""
    memo = frame.index.memo
    cls, custom, steps = memo.get(("manager", key, name), lambda: _kind(frame, key, name), _PLAIN)
    query = Query("django", key, site, site)
    query.style, query.manager, query.custom, query.steps = "manager", cls, custom, steps
    return query


def _kind(frame: Frame, key: str, name: str) -> tuple[str, str, tuple[str, ...]]:
    """The keys of a manager's class and query class, and the steps that its queries start with."""
    cls = frame.index.find_class(key)
    declared = managers.of_model(frame.index, cls) if cls else {}
    found = declared.get(name) or (next(iter(declared.values()), None) if not name else None)
    # A base class out of sight may bring a manager of its own.
    foreign = found.foreign if found else key == FOREIGN or _has_library_base(frame, cls)
    own = found.cls.key if found and found.cls else ""
    custom = found.queryset.key if found and found.queryset else ""
    return own, custom, (UNSEEN_STEP,) if foreign else ()


def _has_library_base(frame: Frame, cls: ClassInfo | None) -> bool:
    known = ("django.", "builtins.", "typing.", "abc.")
    return cls is None or not all(b.startswith(known) for b in frame.index.library_bases(cls))


def any_queryset(key: str, site: Span, flags: int, guessed: bool) -> Query:
    """A queryset that code out of sight has made."""
    return Query(
        "django",
        key,
        site,
        site,
        flags,
        order=UNKNOWN_ORDER,
        style="queryset",
        shared=True,
        guessed=guessed,
        opaque=True,
        maybe_loaded=True,
        steps=(UNSEEN_STEP,),
    )


def queryset_of(frame: Frame, source: Value | None, site: Span) -> Value:
    """The queryset of a model or manager, or the queryset itself."""

    def one(value: Value) -> Value:
        key = model_key(frame, value)
        query = value if key is None else manager(frame, key, site)
        if isinstance(query, Query) and query.style == "manager":
            return calls.hook(frame, query, "all", site)
        return query

    return each(source or UNKNOWN, one)


@ANYWHERE.attribute("objects", "_default_manager", "_base_manager")
def _foreign_manager(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    packages = frame.machine.packages
    if "mongoengine" in packages:
        return None
    if isinstance(owner, External) and (key := model_key(frame, owner)):
        return manager(frame, key, site)
    if isinstance(owner, Unknown) and "django" in packages:
        query = manager(frame, FOREIGN, site).after(ANY_MODEL_STEP)
        return query.but(flags=owner.flags, guessed=True)
    return None


def _class_of(frame: Frame, key: str) -> Value:
    return frame.index.find_class(key) or External(f"unresolved.{key.removeprefix(FOREIGN)}")


@LIBRARY.function("*.get_user_model")
def _user_model(frame: Frame, call: Call) -> Value:
    return _class_of(frame, models.user_model(frame.index, frame.schema))


@LIBRARY.function("*.get_model", "*.load_model")
def _get_model(frame: Frame, call: Call) -> Value | None:
    names = [string(value) for value in (*call.args[:2], call.get(None, "model_name")) if value]
    name = ".".join(filter(None, names))
    if "." not in name or not all(names):
        return None
    model = frame.schema.named(name, frame.scope.path)
    return _class_of(frame, model.key if model else name.rpartition(".")[2].title())


@LIBRARY.method("get_model")
def _registry_model(frame: Frame, owner: Value, call: Call) -> Value | None:
    return _get_model(frame, call)


@LIBRARY.attribute("request.user")
def _request_user(frame: Frame, owner: Value, name: str, site: Span) -> Value:
    return Row(models.user_model(frame.index, frame.schema), "django", USER)


@LIBRARY.function(
    *("django.get_object_or_404", "django.aget_object_or_404", "rest_framework.get_object_or_404"),
    *("django.get_list_or_404", "django.aget_list_or_404"),
)
def _get_or_404(frame: Frame, call: Call) -> Value:
    query = queryset_of(frame, call.get(0, "klass"), call.site)
    rest = replace(call, args=call.args[1:], nodes=call.nodes[1:], receiver=None)
    if "list" not in call.name:
        return calls.send(frame, query, replace(rest, name="get"))
    found = calls.send(frame, query, replace(rest, name="filter"))
    return loops.iterate(frame, found, call.site, None)


@LIBRARY.function("guardian.get_objects_for_user", "guardian.get_objects_for_group")
def _permitted(frame: Frame, call: Call) -> Value:
    """django-guardian narrows the given rows, or those of the model in "app.change_model"."""
    source = call.get(2, "klass")
    if source is None:
        app, _, codename = "".join(strings(call.get(1, "perms"))[:1]).partition(".")
        model = frame.schema.named(f"{app}.{codename.rpartition('_')[2]}", frame.scope.path)
        source = manager(frame, model.key if model else FOREIGN, call.site)

    def narrowed(query: Value) -> Value:
        if not isinstance(query, Query):
            return any_queryset(FOREIGN, call.site, call.flags, False)
        permitted = Condition("in", "id", Operand(kind="subquery"), site=call.site)
        return query.narrow(call.site, (permitted,), call.flags).after(UNSEEN_STEP)

    return each(queryset_of(frame, source, call.site), narrowed)


@LIBRARY.function("django.prefetch_related_objects", "django.aprefetch_related_objects")
def _prefetch_objects(frame: Frame, call: Call) -> Value:
    def load(value: Value) -> Value:
        if isinstance(value, Row | Query):
            eager = querysets.eager_loads(frame, value.eager, call.args[1:], call.site)
            return replace(value, eager=eager)
        if isinstance(value, Many):
            return replace(value, item=each(value.item, load))
        querysets.eager_loads(frame, (), call.args[1:], call.site)
        return UNKNOWN  # no longer a parameter as it came

    first, node = call.get(0) or UNKNOWN, call.node(0)
    if isinstance(first, Items) and isinstance(node, facts.Display):
        for value, item in zip(first.items, node.items, strict=False):
            targets.update(frame, item, each(value, load))
    else:
        targets.update(frame, node, each(first, load))
    return NONE


@LIBRARY.function("type:django.QuerySet", "type:django.Manager", "type:django._QuerySet")
def _annotated(frame: Frame, call: Call) -> Value:
    row = call.args[0]
    return any_queryset(row.model if isinstance(row, Row) else FOREIGN, call.site, 0, False)


@LIBRARY.parameters.append
def _named_queryset(frame: Frame, info: FunctionInfo, parameter: facts.Parameter) -> Value | None:
    if parameter.annotation is None and parameter.name.rpartition("_")[2] in _QUERYSET_NAMES:
        return any_queryset(FOREIGN, info.scope.site(parameter), PARAM, True)
    return None


def models_using(frame: Frame, cls: ClassInfo) -> str:
    """The one model that a query class serves."""
    users = [
        m for m in frame.schema.models.values() if cls.key in m.query_classes and not m.abstract
    ]
    keys = {model.key for model in users}
    first = [model for model in users if keys.isdisjoint(model.bases)]
    return first[0].key if len(first) == 1 else FOREIGN


@LIBRARY.constructors.append
def _own_queryset(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance) or not managers.is_queryset_class(frame.index, made.cls):
        return None
    key = model_key(frame, call.get(0, "model")) or models_using(frame, made.cls)
    return Query("django", key, call.site, call.site, custom=made.cls.key, style="queryset")


@ANYWHERE.method("count", "acount", "all", "filter", "exclude", "exists")
def _unseen_relation(frame: Frame, owner: Value, call: Call) -> Value | None:
    query = (
        None
        if call.name.endswith("count") and call.args
        else unseen_relation(frame, "django", owner, call)
    )
    if query is None or not (frame.imports("django", "rest_framework") or not query.opaque):
        return None
    return calls.send(frame, query.but(style="manager"), call)


@LIBRARY.method(
    "select_related", "prefetch_related", "values_list", "filter", "exclude", "annotate"
)
def _evident_queryset(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Some calls are only ever made on a queryset."""
    lookup = any("__" in name for name, _ in call.keywords)
    named = last_name(call.receiver).rpartition("_")[2] in _QUERYSET_NAMES
    if isinstance(owner, Unknown) and (named or lookup or "_" in call.name):
        query = any_queryset(FOREIGN, call.receiver_site, owner.flags, True)
        return calls.send(frame, query, call)
    return None


@LIBRARY.method("count", "exists", "all", "filter", "exclude", "order_by")
def _reverse_relation(frame: Frame, owner: Value, call: Call) -> Value | None:
    """`row.entry_set`, for a row of an unknown model or a relation that a migration has removed."""
    receiver = call.receiver
    if not isinstance(owner, Unknown) or not isinstance(receiver, facts.Attribute):
        return None
    if not receiver.name.endswith("_set") or (call.name == "count" and call.args):
        return None
    row = Row(FOREIGN, "django", owner.flags, opaque=True, guessed=True)
    target = frame.schema.named(receiver.name.removesuffix("_set"), frame.scope.path)
    relation = Relation(receiver.name, target.key if target else FOREIGN, many=True)
    query = rows.related_query(frame, row, relation, None, call.receiver_site)
    return calls.send(frame, query.but(style="manager"), call)


@ANYWHERE.attribute("count")
def _uncalled_count(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    """`context["n"] = rows.count`, which a template or `lazy` calls later."""
    if not isinstance(owner, Query) or owner.orm != "django" or frame.language != "python":
        return None
    if frame.use_of(site) not in ("value", "returned"):
        return None  # a method is always true, and is no number
    return calls.send(frame, owner.after("uncalled"), Call(site, name=name, by_framework=True))


@LIBRARY.method("get_models")
def _model_classes(frame: Frame, owner: Value, call: Call) -> Value:
    return Many(UNKNOWN, "fixed")


@TREES.method("get_children", "get_descendants", "get_ancestors", "get_siblings")
def _tree(frame: Frame, owner: Value, call: Call) -> Value | None:
    """django-mptt and django-treebeard."""
    if not isinstance(owner, Row | Unknown):
        return None
    key = owner.model if isinstance(owner, Row) else FOREIGN
    cls = frame.index.find_class(key)
    bases = frame.index.library_bases(cls) if cls else frame.machine.packages
    packages = {name.partition(".")[0] for name in bases}
    # django-mptt serves children from memory once a tree is cached, which is hard to see.
    if packages.isdisjoint(TREES.packages) or (call.name == "get_children" and "mptt" in packages):
        return None
    return manager(frame, key, call.site).but(
        style="queryset",
        flags=owner.flags,
        parent=Parent(key, "", call.site, owner.flags),
        filters=(Condition("other"),),
        order=UNKNOWN_ORDER,
        steps=(UNSEEN_STEP,),
        guessed=cls is None or (isinstance(owner, Row) and owner.guessed),
    )
